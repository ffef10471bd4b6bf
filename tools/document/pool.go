package document

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// workers bounds the processes of all readers, each of which can keep a core busy.
var workers = newPool(int64(runtime.GOMAXPROCS(0)))

// pool has one worker more than any user may hold, so nobody alone makes others wait.
type pool struct {
	perUser int64
	all     *semaphore.Weighted

	mu     sync.Mutex
	shares map[string]*share // of the users who hold a worker or wait for one
}

type share struct {
	*semaphore.Weighted
	callers int
}

func newPool(perUser int64) *pool {
	return &pool{perUser: perUser, all: semaphore.NewWeighted(perUser + 1), shares: map[string]*share{}}
}

// with calls work once a worker is free for the user, unless ctx ends first.
func (p *pool) with(ctx context.Context, user string, work func() error) error {
	own := p.join(user)
	defer p.leave(user)
	if own.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer own.Release(1)
	if p.all.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer p.all.Release(1)
	return work()
}

func (p *pool) join(user string) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shares[user] == nil {
		p.shares[user] = &share{Weighted: semaphore.NewWeighted(p.perUser)}
	}
	p.shares[user].callers++
	return p.shares[user]
}

func (p *pool) leave(user string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares[user].callers--
	if p.shares[user].callers == 0 {
		delete(p.shares, user)
	}
}
