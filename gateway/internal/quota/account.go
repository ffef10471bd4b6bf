package quota

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
)

const (
	// steps is how often a node counts while a user fills a whole quota through it.
	steps = 64
	// firstStep is what a user may add to their logs before a node first counts. Most chats stay below it.
	firstStep = 1 << 20
	// restFactor is how many times as long as a count took must pass before the next is worth its cost.
	restFactor = 10
	// logReserve is the room past the quota for the turns in which a user cleans up.
	logReserve = 16 << 20
)

// account is one node's estimate of one user's space.
type account struct {
	cfg      *Config
	user     string
	counting chan struct{} // full during a count

	mu        sync.Mutex
	counted   usage
	countedAt time.Time // zero before the first count
	countTook time.Duration
	stale     bool  // something was removed since
	added     int64 // since then, at most
	uploading int64 // the bytes of unfinished uploads, which no count sees

	commands    int           // that are running
	commandTime time.Duration // of those that have ended since the count
}

func (a *account) limit() int64 { return a.cfg.Limit(a.user) }

// change runs f under the lock.
func (a *account) change(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *account) add(size int64) { a.change(func() { a.added += size }) }

func (a *account) removed() { a.change(func() { a.stale = true }) }

// command notes that a command runs, and may write anything, until end is called.
func (a *account) command() (end func()) {
	start := time.Now()
	a.change(func() { a.commands++ })
	return func() {
		a.change(func() {
			a.commands--
			a.commandTime += time.Since(start)
		})
	}
}

// check returns a refusal unless size more bytes fit in the quota.
func (a *account) check(ctx context.Context, size int64) error {
	limit := a.limit()
	return a.decide(ctx,
		func() bool {
			return a.countedAt.IsZero() || a.added > limit/steps ||
				a.commandTime > restFactor*a.countTook || a.commands > 0 && a.rested()
		},
		func() int64 { return a.counted.total() + a.added + a.uploading + size - limit },
		refusal{limit: limit, need: size, remedy: "Delete sessions, or ask the agent in a short message to remove files with delete_file"})
}

// checkLogs returns a refusal unless a turn may go on. It leaves the workspace out and has a
// reserve, so that a user can have files removed, if need be after deleting sessions.
func (a *account) checkLogs(ctx context.Context) error {
	limit := a.limit()
	return a.decide(ctx,
		func() bool { return a.added > limit/steps || a.countedAt.IsZero() && a.added > firstStep },
		func() int64 { return a.counted.Logs + a.added - max(limit-a.counted.Files, 0) - logReserve },
		refusal{limit: limit, remedy: "Delete sessions to go on"})
}

// decide returns r if there is an excess. It first counts if that is due, or could
// show that there is none. Both functions are called under the lock.
func (a *account) decide(ctx context.Context, due func() bool, excess func() int64, r refusal) error {
	err := a.countIf(ctx, func() bool {
		over := excess()
		return due() || over > 0 && (over <= a.added || a.stale || a.rested())
	})
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if excess() <= 0 {
		return nil
	}
	r.used = a.counted
	r.used.Files += a.uploading
	return r
}

// rested reports whether the last count is old, for what it cost. The lock must be held.
func (a *account) rested() bool { return time.Since(a.countedAt) > restFactor*a.countTook }

// countIf replaces the estimate with a count if wanted, which is called under the lock, says so.
func (a *account) countIf(ctx context.Context, wanted func() bool) error {
	a.mu.Lock()
	needed := wanted()
	a.mu.Unlock()
	if !needed {
		return nil
	}
	select {
	case a.counting <- struct{}{}:
		defer func() { <-a.counting }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return a.count(ctx, wanted)
}

// count keeps what is added while it runs in the estimate, since it may have missed that.
func (a *account) count(ctx context.Context, wanted func() bool) error {
	a.mu.Lock()
	if !wanted() { // another caller has just counted
		a.mu.Unlock()
		return nil
	}
	added, commandTime, start := a.added, a.commandTime, time.Now()
	a.stale = false
	a.mu.Unlock()

	used, err := measure(ctx, a.cfg, a.user)
	if err != nil {
		return fmt.Errorf("%w: counting disk space: %w", agentloop.ErrUnavailable, err)
	}
	a.change(func() {
		a.counted, a.countedAt, a.countTook = used, time.Now(), time.Since(start)
		a.added -= added
		a.commandTime -= commandTime
	})
	return nil
}
