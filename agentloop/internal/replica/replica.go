// Package replica keeps this node's copy of a session's state in step with the store.
//
// Any node may write to any session, so a copy can be out of date. Reads ask
// the store first; a write finds out by its conflict, and is decided again.
package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/session"
)

// ErrUnavailable wraps every failure of the store. A write that fails so may have been stored all the same.
var ErrUnavailable = errors.New("unavailable")

// Unavailable marks a failure of the store. Its refusal of bad input is none.
func Unavailable(err error) error {
	if err == nil || errors.Is(err, session.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Replica is one session on one node. It is safe for concurrent use.
type Replica struct {
	// Stream gets each event that is stored here or read from the store, once and in order.
	Stream feeds.Stream

	store   session.Store
	changed func(*session.State)

	// writing puts the store operations in a row. Snapshots and live frames do not wait for it.
	writing sync.Mutex

	mu    sync.Mutex // the fields below are changed under both locks, and read under either
	known bool       // head has come from the store
	head  session.Head
	log   *session.Log // the state at head; nil until it is needed

	next chan struct{} // under mu alone; closed with the next change, and nil while nobody waits
}

// New returns a replica that has read nothing yet. While it has the state, it
// calls changed after each write and read. Calls do not overlap, and must not write.
func New(store session.Store, key session.Key, changed func(*session.State)) *Replica {
	return &Replica{store: store, changed: changed, head: session.Head{Key: key}}
}

// Current returns the state as the store has it.
func (r *Replica) Current(ctx context.Context) (*session.State, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.catchUp(ctx); err != nil {
		return nil, Unavailable(err)
	}
	if err := r.load(ctx); err != nil {
		return nil, Unavailable(err)
	}
	return &r.log.State, nil
}

// Sync takes in what other nodes have written, and then calls at, unless it is
// nil, before anything more can be. It loads no state.
func (r *Replica) Sync(ctx context.Context, at func(session.Head)) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.catchUp(ctx); err != nil {
		return Unavailable(err)
	}
	if at != nil {
		at(r.head)
	}
	return nil
}

// State returns the newest state that this node has seen, or nil if it is not loaded.
func (r *Replica) State() *session.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log == nil {
		return nil
	}
	return &r.log.State
}

// Await returns the first state for which done holds. The state must be loaded.
func (r *Replica) Await(ctx context.Context, done func(*session.State) bool) (*session.State, error) {
	for {
		r.mu.Lock()
		if r.next == nil {
			r.next = make(chan struct{})
		}
		state, next := &r.log.State, r.next
		r.mu.Unlock()
		if done(state) {
			return state, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Behind reports whether the store is ahead of this copy, given a seq and generation that it has reached.
func (r *Replica) Behind(generation, seq int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.known || seq > r.head.Seq || r.head.Seq > 0 && generation != r.head.Generation
}

// Delete removes the session from the store, and returns the generation that is likely to follow.
func (r *Replica) Delete(ctx context.Context) (generation int64, err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.store.Delete(ctx, r.head.Key); err != nil {
		return 0, Unavailable(err)
	}
	r.reset(r.head.Generation + 1)
	return r.head.Generation, nil
}

// Size is roughly how many bytes the state holds. A missing session's is not worth keeping, and counts as 0.
func (r *Replica) Size() int {
	if s := r.State(); s != nil && s.Seq > 0 {
		return s.Size()
	}
	return 0
}

// Unload drops the state. Nobody may be using the replica.
func (r *Replica) Unload() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = nil
}

// set replaces the copy. log may be nil.
func (r *Replica) set(head session.Head, log *session.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known, r.head, r.log = true, head, log
}

// RepeatChanged calls changed again with the present state.
func (r *Replica) RepeatChanged() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.notify()
}

// notify tells those who act on the state to look at it.
func (r *Replica) notify() {
	if r.log == nil {
		return
	}
	r.changed(&r.log.State)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next != nil {
		close(r.next)
		r.next = nil
	}
}
