package sqlstore

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	// followPage is how many commits a follower holds at a time.
	followPage = 256
	// retryAfter is the pause after a failed read.
	retryAfter = time.Second
)

// Follow implements [session.Journal]. A follower reads for itself, at its own pace.
// At the end it sleeps until a tail, which reads for all of them, sees a commit that it selects.
func (j *Journal) Follow(ctx context.Context, after session.Cursor, filter session.Filter) iter.Seq2[session.Commit, error] {
	return func(yield func(session.Commit, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(j.closed, func() { cancel(ErrClosed) })()

		position, err := j.parse(after, filter)
		if err != nil {
			yield(session.Commit{}, err)
			return
		}
		for ctx.Err() == nil && j.closed.Err() == nil {
			p, err := j.read(ctx, position, filter, followPage)
			if err != nil {
				if ctx.Err() == nil && (!yield(session.Commit{}, err) || errors.Is(err, session.ErrInvalid)) {
					return
				}
				wait.Sleep(ctx, retryAfter)
				continue
			}
			for _, c := range p.commits {
				if !yield(j.withCursor(c), nil) {
					return
				}
			}
			if position = p.next; p.last {
				position = j.await(ctx, position, filter)
			}
		}
		<-ctx.Done()
		yield(session.Commit{}, context.Cause(ctx))
	}
}

// await sleeps until filter may select a commit after a position, and returns where to read from.
func (j *Journal) await(ctx context.Context, after int64, filter session.Filter) int64 {
	w := &waiter{after: after, filter: filter, woken: make(chan int64, 2)}
	if filter.Events {
		defer j.events.add(w)()
	}
	if filter.Records {
		defer j.records.add(w)()
	}
	select {
	case from := <-w.woken:
		if filter.Events != filter.Records { // with two tails, the other may have an earlier commit
			return from
		}
	case <-ctx.Done():
	}
	return after
}
