package search

import (
	"context"
	"sync"
)

// passes lets searches wait for a pass over the journal that begins after they do.
type passes struct {
	wanted chan struct{}

	mu    sync.Mutex
	next  *pass
	ended bool
}

type pass struct {
	done chan struct{}
	err  error
}

// request returns the next pass, and has it begin soon.
func (ps *passes) request() *pass {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.next == nil {
		ps.next = &pass{done: make(chan struct{})}
		if ps.ended {
			ps.next.err = ErrUnavailable
			close(ps.next.done)
		}
		signal(ps.wanted)
	}
	return ps.next
}

func (ps *passes) begin() *pass {
	p := ps.request()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.next = nil
	select {
	case <-ps.wanted:
	default:
	}
	return p
}

// end fails the next pass and all later ones.
func (ps *passes) end() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.ended = true; ps.next != nil {
		ps.next.err = ErrUnavailable
		close(ps.next.done)
	}
}

// catchUp returns once all that has been stored is indexed.
func (x *Index) catchUp(ctx context.Context) error {
	p := x.passes.request()
	select {
	case <-p.done:
		if p.err != nil {
			return ErrUnavailable
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
