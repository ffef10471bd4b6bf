package api

import (
	"fmt"
	"net/http"

	"github.com/pulsegate/pulsegate/session"
)

func (s *Server) search(w http.ResponseWriter, r *http.Request, who caller) error {
	limit, err := pageSize(r)
	if err != nil {
		return err
	}
	words := r.URL.Query().Get("q")
	if session.Excerpt(words, 1) == "" {
		return fmt.Errorf("%w: q holds the words to look for", session.ErrInvalid)
	}
	matches, err := s.Store.Search(r.Context(), who.User, words, limit)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"matches": each(matches, func(m session.Match) object {
		return object{"key": m.Key.Name, "title": m.Title, "seq": m.Event.Seq, "time": m.Event.Time, "text": session.Excerpt(m.Event.Text, 200)}
	})})
}
