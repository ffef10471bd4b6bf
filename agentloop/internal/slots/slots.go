// Package slots limits how many turns run at once, and for how long.
package slots

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pulsegate/pulsegate/session"
)

// Pool holds the slots of one node.
type Pool struct {
	all       *semaphore.Weighted // nil for no limit
	automatic *semaphore.Weighted // half of them, so that heartbeats and schedules cannot starve people
	perUser   int64

	mu    sync.Mutex
	users map[string]*userSlots // of the users who have a turn
}

type userSlots struct {
	*semaphore.Weighted
	turns int
}

// NewPool returns a pool of all slots, of which each user but the owner gets perUser. 0 or less is no limit.
func NewPool(all, perUser int) *Pool {
	p := &Pool{perUser: int64(perUser), users: map[string]*userSlots{}}
	if all > 0 {
		p.all, p.automatic = semaphore.NewWeighted(int64(all)), semaphore.NewWeighted(int64(max(1, all/2)))
	}
	return p
}

// countUser counts a user's turn in or out, and returns the user's semaphore or nil.
func (p *Pool) countUser(name string, turns int) *semaphore.Weighted {
	if name == session.Owner || p.perUser <= 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.users[name]
	if u == nil {
		u = &userSlots{Weighted: semaphore.NewWeighted(p.perUser)}
		p.users[name] = u
	}
	u.turns += turns
	if u.turns == 0 {
		delete(p.users, name)
	}
	return u.Weighted
}

// Claim describes the turn that wants a slot.
type Claim struct {
	User      string
	Automatic bool
	Worked    time.Duration // in its earlier runs
	Limit     time.Duration // on the time that it holds a slot; 0 for none
	Expire    func()        // is called when that is used up
}

// Slot is one turn's right to run. It is safe for concurrent use.
type Slot struct {
	pool   *Pool
	claim  Claim
	needed [3]*semaphore.Weighted // the narrowest first, so that no wider one is held while waiting for it

	mu       sync.Mutex
	held     []*semaphore.Weighted
	since    time.Time // zero while the slot is not held
	timer    *time.Timer
	yielders int
	closed   bool
}

// Take waits for a slot, which must be closed.
func (p *Pool) Take(ctx context.Context, claim Claim) (*Slot, error) {
	s := &Slot{pool: p, claim: claim, needed: [...]*semaphore.Weighted{p.countUser(claim.User, +1), nil, p.all}}
	if claim.Automatic {
		s.needed[1] = p.automatic
	}
	if err := s.acquire(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Yield gives the slot back while wait runs, and then waits for it again. Of
// several yields at once, the last to end does that. ctx is the turn's.
func (s *Slot) Yield(ctx context.Context, wait func()) error {
	s.mu.Lock()
	s.yielders++
	s.release()
	s.mu.Unlock()

	wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.yielders--
	if s.yielders > 0 || s.closed {
		return nil
	}
	return s.acquire(ctx)
}

// Close gives the slot back for good, and returns how long the turn has held one in all its runs.
func (s *Slot) Close() (worked time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release()
	s.closed = true
	s.pool.countUser(s.claim.User, -1)
	return s.claim.Worked
}

func (s *Slot) acquire(ctx context.Context) error {
	for _, sem := range s.needed {
		if sem == nil {
			continue
		}
		if sem.Acquire(ctx, 1) != nil {
			s.release()
			return context.Cause(ctx)
		}
		s.held = append(s.held, sem)
	}
	s.since = time.Now()
	if s.claim.Limit > 0 {
		s.timer = time.AfterFunc(s.claim.Limit-s.claim.Worked, s.claim.Expire)
	}
	return nil
}

func (s *Slot) release() {
	if s.timer != nil {
		s.timer.Stop()
	}
	if !s.since.IsZero() {
		s.claim.Worked += time.Since(s.since)
	}
	for _, sem := range s.held {
		sem.Release(1)
	}
	s.held, s.since, s.timer = nil, time.Time{}, nil
}
