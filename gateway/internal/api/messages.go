package api

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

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
	return respond(w, http.StatusOK, object{"seq": answer.Seq, "status": answer.Status, "text": answer.Text,
		"files": orEmpty(answer.Files), "error": answer.Error, "usage": answer.Usage})
}

func (s *Server) withdrawMessage(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	seq, err := strconv.ParseInt(r.PathValue("seq"), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: a message is named by its seq", session.ErrInvalid)
	}
	return done(w, s.Loop.Withdraw(r.Context(), key, seq))
}

func (s *Server) stopSession(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	keepTasks, err := flag(r.URL.Query(), "keep_tasks")
	body := struct {
		ID        string `json:"id"`
		KeepTasks bool   `json:"keep_tasks"`
	}{r.URL.Query().Get("id"), keepTasks}
	if err := cmp.Or(err, readOptionalJSON(w, r, &body)); err != nil {
		return err
	}
	receipt, err := s.Loop.Post(r.Context(), stopInput(key, body.ID, body.KeepTasks))
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"notice": receipt.Notice})
}

func (s *Server) cancelTask(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	return done(w, s.Loop.CancelTask(r.Context(), key, r.PathValue("id")))
}

func (s *Server) postApproval(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	var body struct {
		question
		verdict
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	return done(w, s.approve(r.Context(), key, body.question, body.verdict))
}

func (s *Server) postAnswer(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	var body struct {
		question
		result
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	return done(w, s.answer(r.Context(), key, body.question, body.result))
}
