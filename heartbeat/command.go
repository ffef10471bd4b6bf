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
	o := order{Verb: strings.ToLower(verb), Agent: cmp.Or(strings.TrimSpace(agent), in.State.Agent)}
	done := map[string]string{verbWake: "Woke", verbPause: "Paused", verbResume: "Resumed"}[o.Verb]
	switch {
	case in.State.Key.User != session.Owner:
		return "Only the owner can use /heartbeat.", nil
	case verb == "":
		return describe(s.States(ctx)), nil
	case done == "":
		return "Usage: /heartbeat " + commandArgs, nil
	}
	err := s.submit(ctx, o)
	if errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrInvalid) {
		return err.Error(), nil
	}
	return fmt.Sprintf("%s the heartbeat of %s.", done, o.Agent), err
}

func describe(states []Status) string {
	var lines []string
	for _, s := range states {
		status := "running"
		if !s.Enabled {
			status = "disabled"
		} else if !s.Running {
			status = "paused"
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
