// Package group runs goroutines that are cancelled and waited for together.
package group

import (
	"context"
	"sync"
	"sync/atomic"
)

// Group is a set of goroutines with one context.
type Group struct {
	ctx    context.Context
	cancel func()
	wg     sync.WaitGroup
	size   atomic.Int64

	mu     sync.Mutex
	closed bool
}

// New returns a group whose context ends with cause when it is cancelled.
func New(cause error) *Group {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Group{ctx: ctx, cancel: func() { cancel(cause) }}
}

// Context ends when the group is cancelled.
func (g *Group) Context() context.Context { return g.ctx }

// Size counts the functions that are running.
func (g *Group) Size() int { return int(g.size.Load()) }

// Go starts f, unless the group is already being waited for.
func (g *Group) Go(f func()) (started bool) {
	if !g.join() {
		return false
	}
	go func() {
		defer g.leave()
		f()
	}()
	return true
}

// Do is Go on the caller's goroutine.
func (g *Group) Do(f func()) {
	if g.join() {
		defer g.leave()
		f()
	}
}

func (g *Group) join() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.wg.Add(1)
		g.size.Add(1)
	}
	return !g.closed
}

func (g *Group) leave() {
	g.size.Add(-1)
	g.wg.Done()
}

// Cancel ends the group's context.
func (g *Group) Cancel() { g.cancel() }

// Wait lets nothing more start, and returns when all that did has returned.
func (g *Group) Wait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.wg.Wait()
}

// End cancels the group and waits for it.
func (g *Group) End() {
	g.Cancel()
	g.Wait()
}
