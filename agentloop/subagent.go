package agentloop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxDepth is how many levels of sub-agents a session can have below it.
const maxDepth = 2

// Spawn implements [tools.Host].
func (h *host) Spawn(ctx context.Context, text string) (id string, child session.Key, err error) {
	parent, origin := h.owner.key, h.opened.Origin
	if origin.Depth >= maxDepth {
		return "", child, fmt.Errorf("sub-agents go only %d levels deep; do the task yourself", maxDepth)
	}
	id = newTaskID()
	child = childKey(parent, id)
	in := Input{
		Key: child, Kind: session.KindAgent, Parent: parent.Name, Agent: h.opened.Agent, Text: text, Source: session.SourceAgent,
		Options: &session.Options{Depth: origin.Depth + 1, RootSource: origin.Root(), Timeout: origin.Timeout, Notify: cmp.Or(origin.Notify, &parent)},
	}
	l, call := h.owner.loop, tools.Call{Session: parent, Workspace: h.workspace}
	return id, child, h.startTask(ctx, id, tools.Task{Source: session.SourceAgent, Title: text, Run: func(ctx context.Context) (string, error) {
		answer, err := l.runChild(ctx, in)
		return call.Bound(answer), err
	}})
}

func childKey(parent session.Key, task string) session.Key {
	return session.Key{User: parent.User, Name: "agent:" + task}
}

// runChild returns a child session's last answer once that session has nothing
// left to do, and stops it when ctx ends. It holds no slot meanwhile.
func (l *Loop) runChild(ctx context.Context, in Input) (answer string, err error) {
	child := l.owners.Use(in.Key)
	defer child.release()
	defer func() { err = cmp.Or(l.dismiss(child), err) }()
	if _, err := l.Post(ctx, in); err != nil {
		return "", err
	}
	state, err := child.Await(ctx, func(s *session.State) bool { return !s.Busy() })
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

// dismiss stops a child, and returns [tools.ErrStillRunning] if some of its work
// did not end. If the stop cannot be stored, the sweep sees to it.
func (l *Loop) dismiss(child *owner) (left error) {
	_ = l.persist(l.tasks.Context(), child.key, func(ctx context.Context) error {
		if _, err := l.Stop(ctx, child.key, ""); err != nil {
			return err
		}
		state := child.State()
		if len(state.Abandoned) > 0 {
			left = tools.ErrStillRunning
		}
		if state.Temporary() {
			return l.Delete(ctx, child.key)
		}
		return nil
	})
	return left
}
