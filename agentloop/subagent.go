package agentloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// MaxDepth is how many levels of sub-agents a session can have below it.
const MaxDepth = 2

type spawnArgs struct {
	Task string `json:"task" jsonschema:"all that it needs to know"`
}

// SpawnAgent returns the spawn_agent tool, which works in the turns of any [Loop].
func SpawnAgent() tools.Tool {
	const description = "Hand a self-contained task to a sub-agent with your tools and workspace but not this conversation. " +
		"Returns at once; its answer arrives as a message."
	return tools.New("spawn_agent", description, func(_ context.Context, call tools.Call, args spawnArgs) (string, error) {
		t, ok := call.Host.(host)
		switch {
		case !ok:
			return "", errors.New("sub-agents need an agent loop")
		case strings.TrimSpace(args.Task) == "":
			return "", errors.New("the task is empty")
		case t.opened.Origin.Depth >= MaxDepth:
			return "", fmt.Errorf("sub-agents go only %d levels deep; do the task yourself", MaxDepth)
		}
		id, origin := newTaskID(), t.opened.Origin
		in := Input{Key: call.Session.SubAgent(id), Agent: call.Agent, Text: args.Task, Source: session.SourceAgent, Options: &session.Options{
			Attached: true,
			Depth:    origin.Depth + 1,
			For:      origin.Root(),
			Timeout:  origin.Timeout,
			Notify:   cmp.Or(origin.Notify, &call.Session),
			Scratch:  origin.Unasked(), // or a frequent beat would fill the disk with them
		}}
		err := t.startTask(id, tools.Task{Source: session.SourceAgent, Title: args.Task, Run: func(ctx context.Context) (string, error) {
			answer, err := t.owner.loop.runChild(ctx, in)
			return call.Bound(answer), err
		}})
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Started as task %s in session %s.", id, in.Key.Name), nil
	})
}

// runChild returns a child session's last answer once that session has nothing
// left to do, and stops it when ctx ends. It holds no slot meanwhile.
func (l *Loop) runChild(ctx context.Context, in Input) (string, error) {
	child := l.use(in.Key)
	defer child.release()
	defer l.dismiss(in)
	if _, err := l.Post(ctx, in); err != nil {
		return "", err
	}
	state, err := child.await(ctx, func(s *session.State) bool { return !s.Busy() })
	if err != nil {
		return "", err
	}
	if state.Outcome != session.StatusDone {
		return "", fmt.Errorf("the sub-agent's turn ended as %s %s", state.Outcome, state.Error)
	}
	for _, m := range slices.Backward(state.History) {
		if m.Role == session.RoleAssistant {
			return m.Text, nil
		}
	}
	return "", nil
}

// dismiss leaves nothing of a child running. If that cannot be stored, the sweep sees to it.
func (l *Loop) dismiss(child Input) {
	_ = l.persist(l.tasks.ctx, child.Key, func(ctx context.Context) (err error) {
		if child.Options.Scratch {
			return l.Delete(ctx, child.Key)
		}
		_, err = l.Stop(ctx, child.Key, "")
		return err
	})
}
