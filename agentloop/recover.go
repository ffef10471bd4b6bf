package agentloop

import (
	"context"
	"slices"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// recover closes the work of a session that nobody is doing. The update then starts what is due.
func (l *Loop) recover(ctx context.Context, key session.Key) error {
	o := l.owners.Use(key)
	defer o.release()
	state, err := o.Current(ctx)
	if err != nil {
		return err
	}
	dead := map[session.Node]bool{}
	for _, node := range state.Holders() {
		if dead[node], err = l.cfg.Store.Dead(ctx, node); err != nil {
			return replica.Unavailable(err)
		}
	}
	delete(dead, session.Nobody)

	for _, task := range state.Tasks {
		if task.Source == session.SourceAgent && dead[task.Node] {
			if err := l.stopLostChild(ctx, childKey(key, task.ID)); err != nil {
				return err
			}
		}
	}

	var leftOver bool // a temporary session that its caller has failed to delete
	err = o.update(ctx, func(c *change) error {
		lost := closeLost(c, &o.work, dead)
		// The caller died with the node, so the work ends here, unless a person has written to the session.
		orphaned := c.HasCaller() && (lost || c.Ready()) &&
			!slices.ContainsFunc(c.Waiting, func(m *session.Event) bool { return m.Source == session.SourceUser })
		if orphaned && c.Stoppable(false) {
			c.Add(session.Event{Type: session.TypeStop})
		}
		leftOver = c.Temporary() && (orphaned || !c.Busy() && l.owners.Users(key) == 1)
		return nil
	})
	if err == nil && leftOver {
		return l.Delete(ctx, key)
	}
	return err
}

// stopLostChild ends a sub-agent whose parent's node has died. An answer may have moved it to a node that lives.
func (l *Loop) stopLostChild(ctx context.Context, child session.Key) error {
	state, err := l.State(ctx, child)
	if err != nil {
		return err
	}
	if dead, err := l.cfg.Store.Dead(ctx, state.Turn.Node); err != nil || dead && state.Running {
		return replica.Unavailable(err) // its own recovery ends it
	}
	return l.Send(ctx, Input{Key: child, Text: "/stop"}, func(Receipt) {})
}

// closeLost ends the turn, tasks and waits that are a dead node's, or this node's although it does not run them.
func closeLost(c *change, here *work, dead map[session.Node]bool) (found bool) {
	before := c.Seq
	for _, wait := range c.Waits {
		if dead[wait.Node] {
			c.CloseWait(wait)
		}
	}
	ours := c.Running && !c.Turn.Suspended && c.Turn.Node == c.Node
	if ours {
		here.adopt(c.Turn)
	}
	if c.Running && dead[c.Turn.Node] || ours && !here.hasTurn() {
		c.CloseTurn(session.Closing{Status: session.StatusInterrupted})
	}
	for _, task := range c.Tasks {
		if dead[task.Node] || task.Node == c.Node && here.task(task.ID) == nil {
			c.CloseTask(task, session.StatusInterrupted, "")
		}
	}
	return c.Seq > before
}
