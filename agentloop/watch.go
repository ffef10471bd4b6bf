package agentloop

import (
	"context"
	"iter"

	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// Feed is one reader's queue of a session's frames: the answer streamed so far, then each
// event after its Head and each live frame. Take returns those that wait. It holds no goroutine.
type Feed = feeds.Feed

// Why a feed ends, besides [ErrShutdown].
var (
	ErrBehind  = feeds.ErrBehind
	ErrDeleted = feeds.ErrDeleted
)

// State returns a snapshot of a session, which the caller must not change.
func (l *Loop) State(ctx context.Context, key session.Key) (*session.State, error) {
	o := l.owners.Use(key)
	defer o.release()
	return o.Current(ctx)
}

// Working lists the sessions that have a turn or task on this node.
func (l *Loop) Working() (heads []session.Head) {
	for _, o := range l.owners.Values() {
		if s := o.State(); s != nil && o.work.busy() {
			heads = append(heads, s.Head)
		}
	}
	return heads
}

// Watch opens a feed, which must be closed. wake is called when there is
// something new to take, maybe before Watch returns, and must not block.
func (l *Loop) Watch(ctx context.Context, key session.Key, wake func()) (feed *Feed, err error) {
	o := l.owners.Use(key)
	defer o.release()
	err = o.Sync(ctx, func(head session.Head) {
		l.owners.Pin(key)
		var first bool
		feed, first = o.Stream.Open(head, wake, func() { l.owners.Unpin(key) })
		if first && head.Running && !repeatAnswer(o) {
			l.cfg.Bus.Publish(key, Signal{WantAnswer: true})
		}
	})
	if err == nil && l.chores.Context().Err() != nil { // too late to be ended with the others
		feed.Close()
		return nil, replica.Unavailable(ErrShutdown)
	}
	return feed, err
}

// Follow yields a session's events after since, then all its frames as they
// come. It ends with an error: the cause of ctx's end, or of the feed's.
func (l *Loop) Follow(ctx context.Context, key session.Key, since int64) iter.Seq2[*session.Event, error] {
	return func(yield func(*session.Event, error) bool) {
		r, err := l.newReader(ctx, key)
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.feed.Close()
		r.frames(ctx, since)(yield)
	}
}

// Ask sends a message and follows the session until the message is answered,
// held by a stop, or given up. It passes the frames of the answering turn to
// each, which may be nil. When ctx ends or each fails, Ask returns and the turn goes on.
func (l *Loop) Ask(ctx context.Context, in Input, each func(*session.Event) error) (session.Answer, error) {
	r, err := l.newReader(ctx, in.Key) // first, so that nothing has to be read back from the store
	if err != nil {
		return session.Answer{}, err
	}
	defer r.feed.Close()
	receipt, err := l.Post(ctx, in)
	if err != nil || receipt.Seq == 0 {
		return session.Answer{Status: session.StatusDone, Text: receipt.Notice}, err
	}
	answer := session.Answer{Seq: receipt.Seq}
	for frame, err := range r.frames(ctx, receipt.Seq) {
		if err != nil {
			return answer, err
		}
		if frame.Seq != 0 && frame.Seq <= receipt.Seq {
			continue
		}
		final := answer.Apply(frame)
		if answer.Taken && each != nil {
			if err := each(frame); err != nil {
				return answer, err
			}
		}
		if final || in.Kind == session.KindRequest && answer.Status == session.StatusInterrupted { // which is not carried on
			break
		}
	}
	return answer, nil
}

// reader is a feed for a goroutine that can block.
type reader struct {
	store session.Store
	feed  *Feed
	woken chan struct{}
}

func (l *Loop) newReader(ctx context.Context, key session.Key) (r reader, err error) {
	r = reader{store: l.cfg.Store, woken: make(chan struct{}, 1)}
	woken := r.woken
	r.feed, err = l.Watch(ctx, key, func() { nudge(woken) })
	return r, err
}

// frames yields the stored events from since to the feed's start, and then the feed.
func (r reader) frames(ctx context.Context, since int64) iter.Seq2[*session.Event, error] {
	return func(yield func(*session.Event, error) bool) {
		for e, err := range session.Events(ctx, r.store, r.feed.Head.Key, since, r.feed.Head.Seq) {
			if !yield(e, err) || err != nil {
				return
			}
		}
		var err error
		for err == nil {
			var frames []*session.Event
			select {
			case <-r.woken:
				frames, err = r.feed.Take()
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
			for _, frame := range frames {
				if !yield(frame, nil) {
					return
				}
			}
		}
		yield(nil, err)
	}
}

// nudge wakes whoever waits on a channel with room for one, without blocking.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
