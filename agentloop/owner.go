package agentloop

import (
	"context"
	"errors"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/group"
	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// change is a write in the making.
type change = replica.Change

// owner writes to one session, and runs what its log gives to this node. It has no goroutine of its own.
type owner struct {
	*replica.Replica
	loop *Loop
	key  session.Key
	work work
}

func (l *Loop) newOwner(key session.Key) *owner {
	o := &owner{loop: l, key: key}
	o.Replica = replica.New(l.cfg.Store, key, o.dispatch)
	return o
}

// update is how a session changes. It lets decide add events
// to the present state, starts a turn if one is then due, and stores all of that
// in one write. If the log has moved on in the meantime, decide runs again.
func (o *owner) update(ctx context.Context, decide func(*change) error) error {
	err := o.Write(ctx, func(c *change) error {
		o.work.addStops(c)
		if err := decide(c); err != nil {
			return err
		}
		c.CloseOverdue(time.Now())
		if c.Ready() && !o.loop.Draining() {
			c.StartTurn(c.Node)
			o.work.expectTurn()
		}
		c.OnStored(func() { o.loop.announce(c) })
		return nil
	})
	if errors.Is(err, ErrUnavailable) {
		o.loop.Recheck(o.key) // the write may have been stored all the same
	}
	return err
}

// dispatch makes what runs on this node match the log. It is called after every change.
func (o *owner) dispatch(s *session.State) {
	w, lease := &o.work, o.loop.cfg.Store.Lease()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turn == nil && w.expected && s.Running && !s.Turn.Suspended && s.Turn.Node == lease.Node {
		w.turn, w.expected, w.lastRun = o.startTurn(s, lease), false, s.Turn.Run
	}
	if w.turn != nil && (!w.turn.isOpen(s) || s.Turn.Stopped) {
		w.turn.cancel(errStopped) // the next turn starts when this one has returned
	}
	for id, t := range w.tasks {
		if stored, ok := s.Task(id); !ok || stored.Ending {
			t.cancel(errStopped)
		}
	}
	for _, stop := range w.stops {
		w.cancel(stop.KeepTasks) // what started after the stop came, by a write that was already under way
	}
}

// start runs f in a group, and keeps the owner in use until f has returned.
func (o *owner) start(g *group.Group, f func()) (started bool) {
	o.loop.owners.Use(o.key)
	started = g.Go(func() {
		defer o.release()
		f()
	})
	if !started {
		o.release()
	}
	return started
}

func (o *owner) release() { o.loop.owners.Release(o.key) }

// update is owner.update for a caller who has no owner.
func (l *Loop) update(ctx context.Context, key session.Key, decide func(*change) error) error {
	o := l.owners.Use(key)
	defer o.release()
	return o.update(ctx, decide)
}
