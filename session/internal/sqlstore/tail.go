package sqlstore

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

// tailRest is the least time between two reads of a tail, which bounds its cost on a busy gateway.
const tailRest = 10 * time.Millisecond

// A waiter is a follower that has read all there was.
type waiter struct {
	after  int64
	filter session.Filter
	woken  chan int64 // gets, from each tail once, a position up to which it has nothing for the waiter
}

// An audience is the waiters for one user's events, or those for everybody's or for records.
type audience struct {
	user    string
	oneUser bool
}

// A tail reads the newest events, or records, while anybody waits for them. Its
// cost follows the commits and the waiters that they wake, not all waiters.
type tail struct {
	journal *Journal
	filter  session.Filter
	poll    time.Duration
	woken   chan struct{}

	mu      sync.Mutex
	seen    int64 // waiters have been woken for the commits up to here
	waiters map[audience]map[*waiter]struct{}
}

func newTail(j *Journal, filter session.Filter, poll time.Duration) *tail {
	return &tail{journal: j, filter: filter, poll: poll, woken: make(chan struct{}, 1), waiters: map[audience]map[*waiter]struct{}{}}
}

// add has the tail wake w once, and returns what undoes that.
func (t *tail) add(w *waiter) (remove func()) {
	var a audience
	if t.filter.Events && w.filter.User != nil {
		a = audience{user: *w.filter.User, oneUser: true}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiters) == 0 {
		// A stored cursor can be past the horizon. From there, the tail would wake all other waiters at once, again and again.
		t.seen = min(w.after, t.journal.final.Load())
		signal(t.woken) // a commit since w's read has woken nobody
	}
	if w.after < t.seen {
		w.woken <- w.after
		return func() {}
	}
	if t.waiters[a] == nil {
		t.waiters[a] = map[*waiter]struct{}{}
	}
	t.waiters[a][w] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.remove(a, w)
	}
}

func (t *tail) remove(a audience, w *waiter) {
	delete(t.waiters[a], w)
	if len(t.waiters[a]) == 0 {
		delete(t.waiters, a)
	}
}

// position returns where the tail stands, and whether anybody waits.
func (t *tail) position() (seen int64, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen, len(t.waiters) > 0
}

func (t *tail) wake() {
	if _, wanted := t.position(); wanted {
		signal(t.woken)
	}
}

func (t *tail) run(ctx context.Context) {
	for ctx.Err() == nil {
		var poll <-chan time.Time
		if _, wanted := t.position(); wanted && t.poll > 0 {
			poll = time.After(t.poll - tailRest)
		}
		select {
		case <-t.woken:
		case <-poll:
		case <-ctx.Done():
		}
		t.catchUp(ctx)
		wait.Sleep(ctx, tailRest)
	}
}

func (t *tail) catchUp(ctx context.Context) {
	for seen, wanted := t.position(); wanted && ctx.Err() == nil; seen, wanted = t.position() {
		p, err := t.journal.read(ctx, seen, t.filter, scanRows)
		if err != nil {
			t.wakeAll() // each of them meets the error, and reports it
			return
		}
		if t.announce(seen, p) && p.last {
			return
		}
	}
}

// announce wakes the waiters for the page after from, unless the tail has been moved meanwhile.
func (t *tail) announce(from int64, p page) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen != from {
		return false
	}
	for _, c := range p.commits {
		for _, a := range []audience{{}, {user: c.Key.User, oneUser: true}} {
			for w := range t.waiters[a] {
				if c.position > w.after && (t.filter.Events || strings.HasPrefix(c.Record, w.filter.Prefix)) {
					w.woken <- c.position - 1
					t.remove(a, w)
				}
			}
		}
	}
	t.seen = p.next
	return true
}

func (t *tail) wakeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, waiters := range t.waiters {
		for w := range waiters {
			w.woken <- max(w.after, t.seen)
		}
	}
	clear(t.waiters)
}
