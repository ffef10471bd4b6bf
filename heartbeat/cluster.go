package heartbeat

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

// In a cluster one node leads: it runs the heartbeats, carries out the orders
// that any node adds to the board, and publishes their state there.
type board struct {
	Entries entries
	Orders  []order
}

const (
	boardRecord = "heartbeats"
	maxOrders   = 1000
	poll        = 200 * time.Millisecond
	patience    = 3 * time.Second // with the store, and with a leader
)

var errUnchanged = errors.New("nothing to write")

// lead goes on from the published state until ctx ends.
func (s *Service) lead(ctx context.Context) {
	lease := s.cfg.Store.Lease()
	stored, err := session.ReadRecord[board](ctx, s.cfg.Store, boardRecord)
	if err != nil {
		return // and the role is tried again
	}
	s.manager.Start() // first, since it would resume what is paused
	s.mu.Lock()
	s.install(s.settle(stored.Entries))
	s.mu.Unlock()

	applied := map[string]bool{}
	for failing := false; ctx.Err() == nil; wait.Sleep(ctx, poll) {
		err := s.publish(ctx, lease, applied)
		if err != nil && !failing && ctx.Err() == nil {
			s.cfg.Log.Warn("cannot publish the state of heartbeats", "error", err)
		}
		failing = err != nil
	}

	s.manager.Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.publish(last, lease, nil) // at worst the successor misses the last counts
	s.mu.Lock()
	defer s.mu.Unlock()
	s.install(nil)
}

// publish carries out the orders that are not yet in applied, and stores the
// state in their place. With a nil applied it leaves them for the next leader.
func (s *Service) publish(ctx context.Context, lease session.Lease, applied map[string]bool) error {
	err := session.UpdateRecord(ctx, s.cfg.Store, boardRecord, func(b *board) error {
		if lease.Expired() {
			return session.ErrLeaseLost
		}
		before, _ := json.Marshal(b)
		for ; applied != nil && len(b.Orders) > 0; b.Orders = b.Orders[1:] {
			if o := b.Orders[0]; !applied[o.ID] {
				applied[o.ID] = true
				if err := s.apply(o); err != nil {
					s.cfg.Log.Warn("cannot change a heartbeat", "agent", o.Agent, "error", err)
				}
			}
		}
		b.Entries = s.snapshot()
		if after, _ := json.Marshal(b); bytes.Equal(before, after) {
			return errUnchanged
		}
		return nil
	})
	if err == nil || errors.Is(err, errUnchanged) {
		clear(applied)
		return nil
	}
	return err
}

// published returns the heartbeats on the board, or the last seen there while the store does not answer.
func (s *Service) published(ctx context.Context) entries {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := session.ReadRecord[board](ctx, s.cfg.Store, boardRecord)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.seen = stored.Entries
	}
	return s.settle(s.seen)
}

// forward stores an order, and waits until every node can see its effect. With
// no leader it gives up waiting, and the order holds for the next one.
func (s *Service) forward(ctx context.Context, o order) error {
	o.ID = rand.Text()
	err := session.UpdateRecord(ctx, s.cfg.Store, boardRecord, func(b *board) error {
		if len(b.Orders) >= maxOrders {
			return fmt.Errorf("%w: %d changes to heartbeats are already waiting", agentloop.ErrBusy, maxOrders)
		}
		b.Orders = append(b.Orders, o)
		return nil
	})
	if errors.Is(err, agentloop.ErrBusy) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for err == nil && wait.Sleep(ctx, poll/4) {
		b, err := session.ReadRecord[board](ctx, s.cfg.Store, boardRecord)
		if err == nil && !slices.ContainsFunc(b.Orders, func(waiting order) bool { return waiting.ID == o.ID }) {
			break
		}
	}
	return unavailable(err)
}
