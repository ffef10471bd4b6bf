package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/pulsegate/pulsegate/tools/egress"
)

func (s *Server) listHosts(w http.ResponseWriter, r *http.Request, who caller) error {
	hosts, err := egress.Approvals{Records: s.Store}.List(r.Context(), who.User)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"hosts": orEmpty(hosts)})
}

func (s *Server) withdrawHost(w http.ResponseWriter, r *http.Request, who caller) error {
	err := egress.Approvals{Records: s.Store}.Withdraw(r.Context(), who.User, r.PathValue("host"))
	if errors.Is(err, egress.ErrNotApproved) {
		err = fmt.Errorf("%w: %w", errNotFound, err)
	}
	return done(w, err)
}
