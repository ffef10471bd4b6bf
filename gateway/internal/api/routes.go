package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

// handler serves a request whose caller is known. It returns an error only if it has not answered.
type handler func(http.ResponseWriter, *http.Request, caller) error

// audience says who may use a route.
type audience int

const (
	anyone audience = iota
	users
	ownerOnly
)

// takes is what a route accepts: the names of its query parameters, and maybe body or anything.
type takes []string

const (
	body     = "(body)"
	anything = "(anything)" // as OpenAI's clients expect
)

type route struct {
	pattern string
	audience
	handler
	takes
}

func (s *Server) routes() []route {
	return []route{
		{"GET /health", anyone, s.health, nil},
		{"GET /ready", anyone, s.ready, nil},
		{"GET /metrics", ownerOnly, s.metrics(), nil},
		{"GET /ws", users, s.openWebSocket, takes{"session", "agent", "since"}},
		{"GET /api/openapi.yaml", users, serveOpenAPI, nil},
		{"GET /api/me", users, s.me, nil},
		{"GET /api/status", ownerOnly, s.status, nil},
		{"POST /api/render", users, s.render, takes{body}},
		{"GET /api/search", users, s.search, takes{"q", "order", "after", "before", "limit", "offset"}},
		{"GET /api/sessions", users, s.listSessions, takes{"kind", "cursor", "limit"}},
		{"GET /api/sessions/{key}", users, withKey(s.showSession), nil},
		{"PATCH /api/sessions/{key}", users, withKey(s.editSession), takes{body}},
		{"DELETE /api/sessions/{key}", users, withKey(s.deleteSession), nil},
		{"POST /api/sessions/{key}/fork", users, withKey(s.forkSession), takes{body}},
		{"GET /api/sessions/{key}/events", users, withKey(s.listEvents), takes{"since", "until"}},
		{"POST /api/sessions/{key}/messages", users, withKey(s.postMessage), takes{body}},
		{"DELETE /api/sessions/{key}/messages/{seq}", users, withKey(s.withdrawMessage), nil},
		{"POST /api/sessions/{key}/stop", users, withKey(s.stopSession), takes{"id", "keep_tasks", body}},
		{"DELETE /api/sessions/{key}/tasks/{id}", users, withKey(s.cancelTask), nil},
		{"POST /api/sessions/{key}/approve", users, withKey(s.postApproval), takes{body}},
		{"POST /api/sessions/{key}/answer", users, withKey(s.postAnswer), takes{body}},
		{"POST /api/files", users, s.upload, takes{"name", body}},
		{"GET /api/files/{id}", users, s.download, nil},
		{"GET /api/export", ownerOnly, s.export, takes{"session"}},
		{"POST /api/import", ownerOnly, s.importArchive, takes{body}},
		{"PUT /api/heartbeats/{agent}", ownerOnly, s.putHeartbeat, takes{body}},
		{"GET /api/heartbeats/{agent}/runs", ownerOnly, s.listRuns, nil},
		{"POST /api/heartbeats/{agent}/wake", ownerOnly, onAgent(s.Wake.Wake), nil},
		{"POST /api/heartbeats/{agent}/pause", ownerOnly, onAgent(s.Wake.Pause), nil},
		{"POST /api/heartbeats/{agent}/resume", ownerOnly, onAgent(s.Wake.Resume), nil},
		{"GET /api/schedules", users, s.listSchedules, nil},
		{"PATCH /api/schedules/{id}", users, s.changeSchedule, takes{body}},
		{"POST /api/schedules/{id}/run", users, s.runSchedule, nil},
		{"DELETE /api/schedules/{id}", users, s.cancelSchedule, nil},
		{"GET /api/hosts", users, s.listHosts, nil},
		{"DELETE /api/hosts/{host}", users, s.withdrawHost, nil},
		{"POST /v1/chat/completions", users, s.complete, takes{anything}},
		{"GET /v1/models", users, s.listModels, takes{anything}},
	}
}

// check refuses what a route would otherwise ignore in silence.
func (t takes) check(w http.ResponseWriter, r *http.Request) error {
	if slices.Contains(t, anything) {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("%w: cannot read the query: %w", session.ErrInvalid, err)
	}
	known := slices.DeleteFunc(slices.Clone(t), func(name string) bool { return name == body })
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%w: unknown parameter %q; this route takes %s",
				session.ErrInvalid, session.Excerpt(name, 64), cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	if slices.Contains(t, body) {
		return nil
	}
	return readOptionalJSON(w, r, &struct{}{})
}
