package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

const commandArgs = "[wake|pause|resume [agent]]"

// Command returns /heartbeat.
func (s *Service) Command() agentloop.Command {
	return agentloop.Command{Name: "heartbeat", Args: commandArgs, Help: "show or control the heartbeats", Run: s.command}
}

func (s *Service) command(ctx context.Context, in agentloop.Invocation) (string, error) {
	verb, agent, _ := strings.Cut(in.Args, " ")
	agent = cmp.Or(strings.TrimSpace(agent), in.State.Agent)
	action, known := map[string]struct {
		do   func(context.Context, string) error
		done string
	}{verbWake: {s.Wake, "Woke"}, verbPause: {s.Pause, "Paused"}, verbResume: {s.Resume, "Resumed"}}[strings.ToLower(verb)]
	switch {
	case in.State.Key.User != session.Owner:
		return "Only the owner can use /heartbeat.", nil
	case verb == "":
		return describe(s.States(ctx)), nil
	case !known:
		return "Usage: /heartbeat " + commandArgs, nil
	}
	err := action.do(ctx, agent)
	for _, refusal := range []error{session.ErrNotFound, session.ErrInvalid} {
		if errors.Is(err, refusal) {
			return "Nothing was done: " + strings.TrimPrefix(err.Error(), refusal.Error()+": ") + ".", nil
		}
	}
	return fmt.Sprintf("%s the heartbeat of %s.", action.done, agent), err
}

func describe(states []Status) string {
	var lines []string
	for _, s := range states {
		status := "running"
		switch {
		case !s.Enabled:
			status = "disabled"
		case !s.Running:
			status = "paused"
		case s.Problem != "":
			status = s.ProblemDetail
		}
		line := fmt.Sprintf("%s: %s. Ticks: %d. Actions: %d", s.Name, status, s.Ticks, s.Actions)
		if s.LastAction != nil {
			line += fmt.Sprintf(", the last %v ago", time.Since(*s.LastAction).Round(time.Second))
		}
		if s.ConsecutiveErrors > 0 {
			line += fmt.Sprintf(". Errors in a row: %d, the last: %s", s.ConsecutiveErrors, s.LastError)
		}
		lines = append(lines, line+".")
	}
	return cmp.Or(strings.Join(lines, "\n"), "No agent has a heartbeat.")
}
