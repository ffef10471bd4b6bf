package agentloop

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

const (
	sweepWidth = 32   // sessions at a time
	headsPage  = 1000 // heads in one query
)

func (l *Loop) sweepUntilShutdown() {
	ctx, asked := l.chores.Context(), make(chan struct{}, 1)
	defer l.cfg.Bus.Subscribe(everyNode, func(Signal) { nudge(asked) })()
	ticker := time.NewTicker(l.cfg.Sweep)
	defer ticker.Stop()
	for failing := false; ; {
		err := l.sweep(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.cfg.Log.Error("cannot look for unfinished work; retrying", "error", err)
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-asked:
		case <-ctx.Done():
			return
		}
	}
}

// sweep takes up the work that a dead node has left, ends the waits that have
// expired, and reads what the bus has lost. At start-up the dead node is this gateway's previous run.
func (l *Loop) sweep(ctx context.Context) error {
	orphans, err := l.cfg.Store.Orphans(ctx)
	if err != nil {
		return err
	}
	if l.Draining() {
		orphans = nil // they are for the nodes that stay
	}
	var sessions errgroup.Group
	sessions.SetLimit(sweepWidth)
	for _, key := range slices.Concat(orphans, l.rechecks.take()) {
		sessions.Go(func() error {
			err := l.recover(ctx, key)
			if errors.Is(err, ErrUnavailable) {
				l.Recheck(key)
			}
			return err
		})
	}
	missed, err := l.missed(ctx)
	for _, key := range missed {
		sessions.Go(func() error {
			o := l.owners.Use(key)
			defer o.release()
			return o.Sync(ctx, nil)
		})
	}
	return errors.Join(sessions.Wait(), err)
}

// missed lists the sessions that have moved on with no signal. It checks all that are in use and a
// random page of those that are only watched, so that idle connections cost the same however many there are.
func (l *Loop) missed(ctx context.Context) (missed []session.Key, err error) {
	if !l.cfg.Bus.Lossy() {
		return nil, nil
	}
	for keys := range slices.Chunk(l.owners.Active(headsPage), headsPage) {
		heads, err := l.cfg.Store.Heads(ctx, keys...)
		if err != nil {
			return missed, err
		}
		for _, head := range heads {
			if o, ok := l.owners.Peek(head.Key); ok && o.Behind(head.Generation, head.Seq) {
				missed = append(missed, head.Key)
			}
		}
	}
	return missed, nil
}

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

// closeLost ends the turn, tasks and waits that are a dead node's, or this node's although it does not run them.
func closeLost(c *change, here *work, dead map[session.Node]bool) (found bool) {
	before := c.Seq
	for _, wait := range c.Waits {
		if dead[wait.Node] {
			c.CloseWait(wait)
		}
	}
	if c.Running && (dead[c.Turn.Node] || c.Turn.Node == c.Node && !c.Turn.Suspended && !here.hasTurn()) {
		c.CloseTurn(session.Closing{Status: session.StatusInterrupted})
	}
	for _, task := range c.Tasks {
		if dead[task.Node] || task.Node == c.Node && here.task(task.ID) == nil {
			c.CloseTask(task, session.StatusInterrupted, "")
		}
	}
	return c.Seq > before
}

// Recheck has the next sweep read sessions that may have changed behind the loop's back, as by an import.
func (l *Loop) Recheck(keys ...session.Key) { l.rechecks.add(keys) }

// maxRechecks bounds what an outage of the store leaves to do. Past it, a write
// that was stored although it failed is noticed when its session is next used.
const maxRechecks = 100_000

type rechecks struct {
	mu   sync.Mutex
	keys map[session.Key]struct{}
}

func (r *rechecks) add(keys []session.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		r.keys = map[session.Key]struct{}{}
	}
	for _, key := range keys[:min(len(keys), maxRechecks-len(r.keys))] {
		r.keys[key] = struct{}{}
	}
}

func (r *rechecks) take() []session.Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := slices.Collect(maps.Keys(r.keys))
	r.keys = nil
	return keys
}
