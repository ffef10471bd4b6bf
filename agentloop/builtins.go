package agentloop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

func (l *Loop) builtinCommands() []Command {
	return []Command{
		{Name: "stop", Help: "end the turn, its tools and all background work", stops: session.TypeStop},
		{Name: "new", Help: "stop, and start with an empty context", stops: session.TypeNew},
		{Name: "retry", Help: "answer the last question again", Run: l.retry},
		{Name: "withdraw", Help: "take back the newest message that still waits", Run: l.withdrawNewest},
		{Name: "status", Help: "show what this session is doing and has cost", Run: l.status},
		{Name: "tasks", Args: "[cancel <id>]", Help: "list background tasks and sub-agents, or end one", Run: l.tasksCommand},
		{Name: "approve", Args: "[session] [always]", Help: "allow the call that waits; always: its host from now on", Run: l.decisionCommand(true, "Approved.")},
		{Name: "deny", Args: "[session]", Help: "refuse the call that waits", Run: l.decisionCommand(false, "Denied.")},
		{Name: "compact", Help: "summarise the conversation to free the context", Run: l.compact},
		{Name: "help", Help: "show this list", Run: l.help},
	}
}

// SetModel serves a command that switches the session's model; "" is the agent's own.
func (l *Loop) SetModel(ctx context.Context, in Invocation, name string) error {
	e := session.Event{Type: session.TypeModel, ID: in.ID, Name: name}
	_, err := l.once(ctx, in.State.Key, e, func(c *change) (string, error) {
		c.Agent = agentOf(&c.State, in.State.Agent)
		c.Add(e)
		return "", nil
	})
	return err
}

func (l *Loop) retry(ctx context.Context, in Invocation) (string, error) {
	e := session.Event{Type: session.TypeRetry, ID: in.ID}
	return l.once(ctx, in.State.Key, e, func(c *change) (string, error) {
		switch {
		case c.Running || c.Ready():
			return "A turn is running; /stop it first.", nil
		case c.Question == nil:
			return "There is no question to answer again.", nil
		}
		c.Add(e)
		return "Answering again.", nil
	})
}

func (l *Loop) withdrawNewest(ctx context.Context, in Invocation) (string, error) {
	e := session.Event{Type: session.TypeWithdrawn, ID: in.ID}
	return l.once(ctx, in.State.Key, e, func(c *change) (string, error) {
		for _, m := range slices.Backward(slices.Concat(c.Held, c.Waiting)) {
			if m.Source == session.SourceUser {
				e.Messages = []int64{m.Seq}
				c.Add(e)
				return fmt.Sprintf("Withdrawn: %s", session.Excerpt(m.Text, 80)), nil
			}
		}
		return "No message of yours is waiting.", nil
	})
}

func (l *Loop) compact(ctx context.Context, in Invocation) (string, error) {
	e := session.Event{Type: session.TypeCompact, ID: in.ID}
	return l.once(ctx, in.State.Key, e, func(c *change) (string, error) {
		if len(c.History) == 0 {
			return "There is nothing to compact.", nil
		}
		c.Add(e)
		if c.Running {
			return "The conversation will be compacted after this turn.", nil
		}
		return "Compacting the conversation.", nil
	})
}

func (l *Loop) help(context.Context, Invocation) (string, error) {
	var lines []string
	for _, c := range l.commands {
		lines = append(lines, strings.TrimSpace("/"+c.Name+" "+c.Args)+": "+c.Help)
	}
	return strings.Join(lines, "\n"), nil
}

func (l *Loop) status(ctx context.Context, in Invocation) (string, error) {
	s := in.State
	text := fmt.Sprintf("Session %s, agent %s: %s.\nMessages: %d waiting, %d held. Tasks: %d running.\n"+
		"Context: about %d tokens in %s.\nTokens so far: %d in (%d cached), %d out.",
		s.Key.Name, s.Agent, activity(s), len(s.Waiting), len(s.Held), len(s.Tasks),
		runner.Tokens(s.History...), count(len(s.History), "message", "messages"), s.Usage.Input, s.Usage.Cached, s.Usage.Output)
	if abandoned := l.abandonedEarlier(s); abandoned != "" {
		text += "\n" + abandoned + "."
	}
	return strings.TrimSpace(text + "\n" + l.cfg.Status(ctx, s.Key)), nil
}

func activity(s *session.State) string {
	if len(s.Waits) > 0 {
		switch wait := s.Waits[0]; {
		case wait.Type == session.TypeRequest:
			return wait.Name + " waits for an answer"
		case wait.Host != "":
			return wait.Name + " waits for /approve or /deny to reach " + wait.Host
		default:
			return wait.Name + " waits for /approve or /deny"
		}
	}
	if s.Running {
		return "a turn is running"
	}
	return "idle"
}

func (l *Loop) tasksCommand(ctx context.Context, in Invocation) (string, error) {
	switch words := strings.Fields(in.Args); {
	case len(words) == 0:
		return listTasks(in.State), nil
	case len(words) != 2 || !strings.EqualFold(words[0], "cancel"):
		return "Use /tasks to list them, or /tasks cancel <id> to end one.", nil
	default:
		e := session.Event{Type: session.TypeTaskCancel, ID: in.ID, Task: words[1]}
		return l.once(ctx, in.State.Key, e, func(c *change) (string, error) {
			return "Task " + e.Task + " is being ended.", addCancel(c, e)
		})
	}
}

func listTasks(s *session.State) string {
	var lines []string
	for _, t := range s.Tasks {
		lines = append(lines, fmt.Sprintf("%s running for %v: %s", t.ID, time.Since(t.Started).Round(time.Second), t.Title))
	}
	for _, t := range s.Ended {
		lines = append(lines, fmt.Sprintf("%s %s: %s", t.ID, t.Status, t.Title))
	}
	if len(lines) == 0 {
		return "No tasks."
	}
	return strings.Join(lines, "\n")
}
