package heartbeat

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	leaderRole = "heartbeats"

	tickSaveInterval = 15 * time.Minute      // ticks that changed nothing else are stored this often
	saveGap          = 20 * time.Millisecond // changes that come closer together share a write
	saveRetry        = time.Second
)

var (
	registryChanges = session.Filter{Records: true, Prefix: registryRecord}
	errUnchanged    = errors.New("nothing to write")
)

// leader is one term of the node that runs the heartbeats. One machine is always that node.
type leader struct {
	*Service
	lease   session.Lease
	applied map[string]bool // the ids of orders that are carried out, but may still be stored
}

// lead goes on from the stored state until ctx ends. If it cannot read that, it returns and is called again.
func (s *Service) lead(ctx context.Context) {
	l := leader{s, s.host.Store.Lease(), map[string]bool{}}
	cursor, err := s.host.Store.End(ctx)
	if err == nil {
		err = l.takeOver(ctx)
	}
	if err != nil {
		if ctx.Err() == nil {
			s.host.Log.Warn("cannot read the state of heartbeats", "error", err)
		}
		return
	}
	defer l.handOver(ctx)

	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		for _, err := range s.host.Store.Follow(ctx, cursor, registryChanges) {
			if err == nil { // after an error, Follow tries again and misses nothing
				s.noteChange()
			}
		}
	})
	l.saveChanges(ctx)
}

func (l leader) takeOver(ctx context.Context) error {
	stored, err := session.ReadRecord[registry](ctx, l.host.Store, registryRecord)
	if err != nil {
		return err
	}
	l.manager.Start() // first, since it would resume what is paused
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leading, l.entries = true, nil
	l.install(l.entriesOf(stored))
	return nil
}

// handOver ends the ticks and stores the last counts. New orders are left for the next leader.
func (l leader) handOver(ctx context.Context) {
	l.manager.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.save(ctx, saveOptions{ticks: true}) // at worst the next leader misses the last counts
	last := l.snapshot()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.register(nil)
	l.leading = false
	l.install(last)
}

// noteChange has the leader look at its state and at the stored orders.
func (s *Service) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// saveChanges keeps the registry up to date until ctx ends.
func (l leader) saveChanges(ctx context.Context) {
	ticker := time.NewTicker(tickSaveInterval)
	defer ticker.Stop()
	for ticks, failing := false, false; ctx.Err() == nil; {
		err := l.save(ctx, saveOptions{orders: true, ticks: ticks})
		if err != nil && !failing && ctx.Err() == nil {
			l.host.Log.Warn("cannot store the state of heartbeats", "error", err)
		}
		if failing = err != nil; failing {
			wait.Sleep(ctx, saveRetry)
			continue
		}
		wait.Sleep(ctx, saveGap)
		select {
		case <-l.changed:
			ticks = false
		case <-ticker.C:
			ticks = true
		case <-ctx.Done():
		}
	}
}

type saveOptions struct {
	orders bool // carry out the stored orders first
	ticks  bool // write even if only the ticks have changed
}

// save stores the state, if it has changed, and in the same write removes the orders that it reflects.
func (l leader) save(ctx context.Context, opts saveOptions) error {
	err := session.UpdateRecord(ctx, l.host.Store, registryRecord, func(r *registry) error {
		if l.lease.Expired() {
			return session.ErrLeaseLost
		}
		var left []order
		for _, o := range r.Orders {
			switch {
			case l.applied[o.ID]:
			case opts.orders:
				l.applied[o.ID] = true
				l.apply(o)
			default:
				left = append(left, o)
			}
		}
		now := l.snapshot()
		same := func(a, b entry) bool { return a.sameAs(b) && (!opts.ticks || a.State.Ticks == b.State.Ticks) }
		if len(left) == len(r.Orders) && maps.EqualFunc(now, r.Entries, same) {
			return errUnchanged
		}
		*r = registry{Format: registryFormat, Entries: now, Orders: left}
		return nil
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return err
	}
	clear(l.applied)
	return nil
}

// sameAs reports whether two entries differ in nothing that is stored at once.
// Their settings need no comparing, since only a block or an order changes those.
func (e entry) sameAs(other entry) bool {
	a, b := e.State, other.State
	return e.Block == other.Block && a.Paused == b.Paused && a.Degraded == b.Degraded && a.Actions == b.Actions &&
		a.ConsecutiveErrors == b.ConsecutiveErrors && a.Problem.Kind == b.Problem.Kind
}

func (l leader) apply(o order) {
	var err error
	switch o.Verb {
	case verbWake:
		err = l.manager.Wake(o.Agent)
	case verbPause:
		err = l.manager.Pause(o.Agent)
	case verbResume:
		err = l.manager.Resume(o.Agent)
	case verbPut:
		l.mu.Lock()
		defer l.mu.Unlock()
		next := maps.Clone(l.entries)
		next[o.Agent] = entry{Block: l.blocks[o.Agent].digest, Put: o.Put}
		l.install(next)
	}
	if err != nil {
		l.host.Log.Warn("cannot change a heartbeat", "agent", o.Agent, "error", err)
	}
}
