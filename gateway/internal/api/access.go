package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/session"
)

// Policy is the part of the config that says who may do what. It is replaced whole on a reload.
type Policy struct {
	Config *config.Config
	Keys   *auth.Keyring
	Files  attach.Service
	Demo   bool // the demo stands in for a model
}

// caller is a request's user. The zero value is a stranger.
type caller struct {
	auth.Identity
	token  string
	policy *Policy // under which the token was checked
}

func (c caller) owner() bool { return c.policy != nil && c.User == session.Owner }

func (s *Server) identify(tokens ...string) (caller, error) {
	policy := s.Policy()
	id, i, err := policy.Keys.Identify(tokens...)
	if err != nil {
		return caller{}, fmt.Errorf("%w: %w", errUnauthorized, err)
	}
	return caller{id, tokens[i], policy}, nil
}

// renew checks a long-lived caller's token again if it has expired or the config has changed.
func (s *Server) renew(c caller) (caller, error) {
	if c.policy == s.Policy() && !c.Expired() {
		return c, nil
	}
	now, err := s.identify(c.token)
	if err == nil && now.User != c.User {
		err = fmt.Errorf("%w: the token is now another user's", errUnauthorized)
	}
	return now, err
}

// agents lists the agents that a caller may talk to.
func (c caller) agents() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.policy.Config.Agents)), func(agent string) bool {
		return !c.policy.Config.MayUse(c.User, agent)
	})
}

func (c caller) checkAgent(agent string) error {
	if agent != "" && !c.policy.Config.MayUse(c.User, agent) {
		return fmt.Errorf("%w: there is no agent %q; choose from %s", session.ErrInvalid, session.Excerpt(agent, 64), strings.Join(c.agents(), ", "))
	}
	return nil
}

// checkOrigin refuses a page that is neither the gateway's own nor allowed in the config.
func (s *Server) checkOrigin(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" || s.listed(origin) || s.own(origin, r) {
		return nil
	}
	return fmt.Errorf("%w: the origin %q is not in allowed_origins", errForbidden, session.Excerpt(origin, 200))
}

func (s *Server) listed(origin string) bool { return s.Policy().Config.AllowsOrigin(origin) }

// own requires more than a match with the Host header, which any site can
// bring about by pointing its name at this address: the name must be one that
// no site controls, the one that the gateway listens on, or proven by TLS.
func (s *Server) own(origin string, r *http.Request) bool {
	u, err := url.Parse(origin)
	if err != nil || !strings.EqualFold(u.Host, r.Host) {
		return false
	}
	_, notAnAddress := netip.ParseAddr(u.Hostname())
	return notAnAddress == nil || u.Hostname() == "localhost" || r.TLS != nil || strings.EqualFold(u.Host, s.Policy().Config.Listen)
}
