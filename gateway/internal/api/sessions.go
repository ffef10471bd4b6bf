package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

// sessionHandler serves a route that names a session of the caller's.
type sessionHandler func(http.ResponseWriter, *http.Request, caller, session.Key) error

func withKey(h sessionHandler) handler {
	return func(w http.ResponseWriter, r *http.Request, who caller) error {
		key := session.Key{User: who.User, Name: r.PathValue("key")}
		if err := key.Validate(); err != nil {
			return err
		}
		return h(w, r, who, key)
	}
}

type sessionInfo struct {
	Key        string       `json:"key"`
	Kind       session.Kind `json:"kind"`
	Parent     string       `json:"parent,omitempty"`
	Agent      string       `json:"agent"`
	Title      string       `json:"title"`
	Seq        int64        `json:"seq"`
	Running    bool         `json:"running"`
	Updated    time.Time    `json:"updated,omitzero"`
	Generation int64        `json:"generation"`
}

func infoOf(h session.Head) sessionInfo {
	return sessionInfo{h.Key.Name, h.Kind, h.Parent, h.Agent, h.Title, h.Seq, h.Running, h.Updated, h.Generation}
}

func pageSize(r *http.Request) (int, error) {
	limit, err := number(r.URL.Query(), "limit", defaultPage)
	return int(max(1, min(limit, maxPage))), err
}

func (s *Server) listSessions(w http.ResponseWriter, r *http.Request, who caller) error {
	limit, err := pageSize(r)
	if err != nil {
		return err
	}
	query := session.Query{User: who.User, Cursor: r.URL.Query().Get("cursor"), Limit: limit}
	for _, name := range r.URL.Query()["kind"] {
		kind, err := session.ParseKind(name)
		if err != nil {
			return err
		}
		query.Kinds = append(query.Kinds, kind)
	}
	heads, next, err := s.Store.List(r.Context(), query)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"sessions": each(heads, infoOf), "next": next})
}

// showSession gives what a client cannot tell from the newest events alone.
func (s *Server) showSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	state, err := s.Loop.State(r.Context(), key)
	if err != nil {
		return err
	}
	if state.Seq == 0 {
		return missing(key)
	}
	seqOf := func(e *session.Event) int64 { return e.Seq }
	return respond(w, http.StatusOK, struct {
		sessionInfo
		Waiting []int64       `json:"waiting"`
		Held    []int64       `json:"held"`
		Waits   []object      `json:"waits"`
		Tasks   []object      `json:"tasks"`
		Usage   session.Usage `json:"usage"`
		Model   string        `json:"model"`
	}{infoOf(state.Head), each(state.Waiting, seqOf), each(state.Held, seqOf), each(state.Waits, describeWait), each(state.Tasks, describeTask), state.Usage, state.Model})
}

func describeWait(w session.Wait) object {
	return object{"type": w.Type, "seq": w.Seq, "call": w.Call, "name": w.Name, "host": w.Host, "expires": w.Expires}
}

func describeTask(t session.Task) object {
	return object{"task": t.ID, "source": t.Source, "text": t.Title, "time": t.Started}
}

func missing(key session.Key) error {
	return fmt.Errorf("%w: there is no session %q", errNotFound, key.Name)
}

func (s *Server) editSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	var body struct {
		Title string `json:"title"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	if err := s.Loop.Rename(r.Context(), key, body.Title); err != nil {
		return err
	}
	return s.respondWithHead(w, r, http.StatusOK, key)
}

func (s *Server) forkSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	var body struct {
		At  int64  `json:"at"`
		Key string `json:"key"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	if err := s.Loop.Fork(r.Context(), key, body.At, body.Key); err != nil {
		return err
	}
	return s.respondWithHead(w, r, http.StatusCreated, session.Key{User: key.User, Name: body.Key})
}

func (s *Server) respondWithHead(w http.ResponseWriter, r *http.Request, status int, key session.Key) error {
	head, err := session.HeadOf(r.Context(), s.Store, key)
	if err != nil {
		return err
	}
	return respond(w, status, infoOf(head))
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	return done(w, s.Loop.Delete(r.Context(), key))
}
