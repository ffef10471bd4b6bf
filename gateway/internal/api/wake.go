package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func onAgent(do func(context.Context, string) error) handler {
	return func(w http.ResponseWriter, r *http.Request, _ caller) error {
		return done(w, do(r.Context(), r.PathValue("agent")))
	}
}

func (s *Server) putHeartbeat(w http.ResponseWriter, r *http.Request, who caller) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	settings := heartbeat.NewConfig(r.PathValue("agent"))
	if err := config.Decode(body, &settings); err != nil {
		return fmt.Errorf("%w: %w", session.ErrInvalid, err)
	}
	if _, known := who.policy.Config.Models[settings.Model]; settings.Model != "" && !known {
		return fmt.Errorf("%w: model %q is not among the config's models", session.ErrInvalid, settings.Model)
	}
	return done(w, s.Wake.Put(r.Context(), r.PathValue("agent"), settings))
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request, _ caller) error {
	runs, err := s.Wake.Runs(r.Context(), r.PathValue("agent"))
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"runs": orEmpty(runs)})
}

func (s *Server) listSchedules(w http.ResponseWriter, r *http.Request, who caller) error {
	jobs, err := s.Wake.Schedules(r.Context(), who.User)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"schedules": orEmpty(jobs)})
}

func (s *Server) cancelSchedule(w http.ResponseWriter, r *http.Request, who caller) error {
	return done(w, s.Wake.CancelSchedule(r.Context(), who.User, r.PathValue("id")))
}

func (s *Server) changeSchedule(w http.ResponseWriter, r *http.Request, who caller) error {
	var body struct {
		Prompt string `json:"prompt"`
		Notify string `json:"notify"`
		Paused *bool  `json:"paused"`
		schedule.Times
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	change := schedule.Change{Prompt: body.Prompt, Notify: body.Notify, Paused: body.Paused}
	job, err := s.Wake.ChangeSchedule(r.Context(), who.User, r.PathValue("id"), change, body.Times)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, job)
}

func (s *Server) runSchedule(w http.ResponseWriter, r *http.Request, who caller) error {
	return done(w, s.Wake.RunSchedule(r.Context(), who.User, r.PathValue("id")))
}
