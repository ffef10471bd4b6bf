package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat"
)

// probeTime bounds what a health or readiness probe asks of the store.
const probeTime = 2 * time.Second

func (s *Server) health(w http.ResponseWriter, r *http.Request, who caller) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTime)
	defer cancel()
	states := s.Wake.States(ctx)
	body := object{"status": "healthy"}
	if slices.ContainsFunc(states, func(s heartbeat.Status) bool { return s.Degraded }) {
		body["status"] = "degraded"
	}
	if who.owner() {
		body["agents"] = states
	}
	return respond(w, http.StatusOK, body)
}

// ready tells a load balancer whether to send work here.
func (s *Server) ready(w http.ResponseWriter, r *http.Request, _ caller) error {
	if s.Loop.Draining() {
		return agentloop.ErrShutdown
	}
	ctx, cancel := context.WithTimeout(r.Context(), probeTime)
	defer cancel()
	if _, err := s.Store.Get(ctx, "ready"); err != nil || s.Store.Lease().Context.Err() != nil {
		return fmt.Errorf("%w: the store cannot be reached", agentloop.ErrUnavailable) // no details for strangers
	}
	return respond(w, http.StatusOK, object{"status": "ready"})
}

func (s *Server) me(w http.ResponseWriter, _ *http.Request, who caller) error {
	return respond(w, http.StatusOK, object{"user": who.User, "owner": who.owner(), "agents": who.agents(), "demo": who.policy.Demo})
}

func (s *Server) status(w http.ResponseWriter, r *http.Request, _ caller) error {
	return respond(w, http.StatusOK, object{"heartbeats": s.Wake.States(r.Context()), "mcp": orEmpty(s.MCP.Status()),
		"channels": orEmpty(s.Channels.Status()), "connections": s.conns.count()})
}
