package agentloop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// MaxDepth is how many levels of sub-agents a session can have below it.
const MaxDepth = 2

// SpawnAgent returns the spawn_agent tool.
func SpawnAgent() tools.Tool { return tools.SpawnAgent() }

func (t host) Spawn(_ context.Context, task string) (string, session.Key, error) {
	id, origin := newTaskID(), t.opened.Origin
	if origin.Depth >= MaxDepth {
		return "", session.Key{}, fmt.Errorf("sub-agents go only %d levels deep; do the task yourself", MaxDepth)
	}
	in := Input{Key: t.owner.key.SubAgent(id), Agent: t.opened.Agent, Text: task, Source: session.SourceAgent, Options: &session.Options{
		Attached: true,
		Depth:    origin.Depth + 1,
		For:      origin.Root(),
		Timeout:  origin.Timeout,
		Notify:   cmp.Or(origin.Notify, &t.owner.key),
		Scratch:  origin.Unasked(), // or a frequent beat would fill the disk with them
	}}
	return id, in.Key, t.startTask(id, tools.Task{Source: session.SourceAgent, Title: task, Run: func(ctx context.Context) (string, error) {
		answer, err := t.owner.loop.runChild(ctx, in)
		return tools.Call{Workspace: t.workspace, Session: t.owner.key}.Bound(answer), err
	}})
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
