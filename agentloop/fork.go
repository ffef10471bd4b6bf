package agentloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// Fork makes a new session of the same user with a session's events up to seq
// at. It runs nothing: whatever was open at that point is closed as by a stop.
// It returns [session.ErrConflict] if a session of that name exists.
func (l *Loop) Fork(ctx context.Context, from session.Key, at int64, name string) error {
	to := session.Key{User: from.User, Name: name}
	if err := cmp.Or(to.Validate(), l.cfg.Admit(from.User)); err != nil {
		return err
	}
	heads, err := l.cfg.Store.Heads(ctx, from, to)
	if err != nil {
		return replica.Unavailable(err)
	}
	source, target := heads[0], heads[1]
	switch {
	case source.Seq == 0:
		return fmt.Errorf("%w: there is no session %q", session.ErrNotFound, from.Name)
	case at < 1 || at > source.Seq:
		return fmt.Errorf("%w: at is a seq of the session, from 1 to %d", session.ErrInvalid, source.Seq)
	case target.Seq > 0:
		return fmt.Errorf("%w: session %q already exists", session.ErrConflict, name)
	}
	target.Kind, target.Parent, target.Agent = session.KindChat, from.Name, source.Agent

	o := l.owners.Use(to) // or a sweep could take a part of the copy for a leftover
	defer o.release()
	err = l.copyLog(ctx, source, at, target)
	if err != nil {
		return errors.Join(err, l.deletePartialCopy(context.WithoutCancel(ctx), to, from.Name))
	}
	l.cfg.Bus.Publish(to, Signal{Generation: target.Generation, Seq: at + 1})
	return o.Sync(ctx, nil)
}

// deletePartialCopy removes what a failed fork has written. If it cannot, the sweep does.
func (l *Loop) deletePartialCopy(ctx context.Context, key session.Key, parent string) error {
	l.Recheck(key)
	head, err := session.HeadOf(ctx, l.cfg.Store, key)
	if err != nil || head.Kind != session.KindRequest || head.Parent != parent {
		return err
	}
	return l.Delete(ctx, key)
}

// copyLog writes in parts, so that a long log delays no other write. Each part
// ends between turns and leaves the session temporary, so a crash leaves nothing behind.
func (l *Loop) copyLog(ctx context.Context, source session.Head, at int64, target session.Head) error {
	c, size := (&session.Log{State: session.State{Head: target}}).Change(), 0
	for e, err := range session.Events(ctx, l.cfg.Store, source.Key, 0, at) {
		if err != nil {
			return replica.Unavailable(err)
		}
		c.Restore(e)
		size += len(e.JSON)
		if size >= session.PageBytes && !c.Running && !c.Ready() {
			if err := l.appendCopy(ctx, c, false); err != nil {
				return err
			}
			c, size = c.Change(), 0
		}
	}
	now, err := session.HeadOf(ctx, l.cfg.Store, source.Key)
	switch {
	case err != nil:
		return replica.Unavailable(err)
	case now.Generation != source.Generation || c.Seq != at:
		return fmt.Errorf("%w: event %d is no longer in the session's log", session.ErrNotFound, at)
	}
	if c.Stoppable(false) {
		c.Add(session.Event{Type: session.TypeStop})
	}
	c.CloseWork()
	c.Add(session.Event{Type: session.TypeFork, Name: source.Key.Name})
	return l.appendCopy(ctx, c, true)
}

func (l *Loop) appendCopy(ctx context.Context, c *session.Change, last bool) error {
	node := l.cfg.Store.Lease().Node
	batch, err := c.Batch(node)
	if err != nil {
		return err
	}
	batch.IDs = nil // they were used in the original
	if !last {
		batch.Head.Kind, batch.Holders, batch.Due = session.KindRequest, []session.Node{node}, time.Time{}
	}
	err = l.cfg.Store.Append(context.WithoutCancel(ctx), batch)
	if errors.Is(err, session.ErrConflict) {
		return fmt.Errorf("%w: session %q was written to during the fork", err, c.Key.Name)
	}
	return replica.Unavailable(err)
}
