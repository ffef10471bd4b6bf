package api

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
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
	Key        string    `json:"key"`
	Agent      string    `json:"agent"`
	Title      string    `json:"title"`
	Seq        int64     `json:"seq"`
	Running    bool      `json:"running"`
	Updated    time.Time `json:"updated,omitzero"`
	Generation int64     `json:"generation"`
}

func infoOf(h session.Head) sessionInfo {
	return sessionInfo{h.Key.Name, h.Agent, h.Title, h.Seq, h.Running, h.Updated, h.Generation}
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
	heads, next, err := s.Store.List(r.Context(), session.Query{User: who.User, Cursor: r.URL.Query().Get("cursor"), Limit: limit})
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"sessions": each(heads, infoOf), "next": next})
}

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
		Tasks   []object      `json:"tasks"`
		Usage   session.Usage `json:"usage"`
		Model   string        `json:"model"`
	}{infoOf(state.Head), each(state.Waiting, seqOf), each(state.Held, seqOf), each(state.Tasks, func(t session.Task) object {
		return object{"task": t.ID, "source": t.Source, "text": t.Title, "time": t.Started}
	}), state.Usage, state.Model})
}

func missing(key session.Key) error {
	return fmt.Errorf("%w: there is no session %q", errNotFound, key.Name)
}

func (s *Server) listEvents(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	since, badSince := number(r.URL.Query(), "since", 0)
	until, badUntil := number(r.URL.Query(), "until", math.MaxInt64)
	head, err := session.HeadOf(r.Context(), s.Store, key)
	if err := cmp.Or(badSince, badUntil, err); err != nil {
		return err
	}
	if head.Seq == 0 {
		return missing(key)
	}
	return streamLines(w, func(out io.Writer) error {
		for entry, err := range session.Entries(r.Context(), s.Store, key, since, min(until, head.Seq)) {
			if err == nil {
				_, err = out.Write(append(entry.JSON, '\n'))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// streamLines sends JSON Lines. A failure in mid-body breaks the connection, so that no client takes a part for the whole.
func streamLines(w http.ResponseWriter, write func(io.Writer) error) error {
	w.Header().Set("Content-Type", "application/jsonl")
	sent := &counter{Writer: patient(w)}
	out := bufio.NewWriterSize(sent, 64<<10)
	err := write(out)
	if err == nil {
		err = out.Flush()
	}
	if err != nil && sent.bytes > 0 {
		panic(http.ErrAbortHandler)
	}
	return err
}

type counter struct {
	io.Writer
	bytes int
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return c.Writer.Write(p)
}

func (s *Server) postMessage(w http.ResponseWriter, r *http.Request, who caller, key session.Key) error {
	var body struct {
		message
		Agent string `json:"agent"`
		Wait  bool   `json:"wait"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	in := body.input(key, body.Agent)
	if err := who.checkAgent(body.Agent); err != nil {
		return err
	}
	if body.Wait {
		return s.awaitAnswer(w, r, in)
	}
	receipt, err := s.Loop.Post(r.Context(), in)
	switch {
	case err != nil:
		return err
	case receipt.Seq == 0:
		return respond(w, http.StatusOK, object{"notice": receipt.Notice})
	}
	return respond(w, http.StatusAccepted, object{"seq": receipt.Seq, "duplicate": receipt.Duplicate})
}

func (s *Server) awaitAnswer(w http.ResponseWriter, r *http.Request, in agentloop.Input) error {
	answer, err := s.Loop.Ask(r.Context(), in, nil)
	switch {
	case err != nil && answer.Seq == 0:
		return err
	case err != nil: // the message is stored, and its answer will be in the log
		return respond(w, http.StatusAccepted, object{"seq": answer.Seq})
	case answer.Seq == 0:
		return respond(w, http.StatusOK, object{"notice": answer.Text})
	}
	return respond(w, http.StatusOK, object{"seq": answer.Seq, "status": answer.Status, "text": answer.Text, "error": answer.Error, "usage": answer.Usage})
}

func (s *Server) stopSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	notice, err := s.Loop.Stop(r.Context(), key, r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"notice": notice})
}

func (s *Server) postApproval(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	var body decision
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	return done(w, s.decide(r.Context(), key, body))
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	return done(w, s.Loop.Delete(r.Context(), key))
}
