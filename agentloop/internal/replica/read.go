package replica

import (
	"context"

	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/session"
)

// The methods here are called with r.writing held.

// load makes sure that the state is in memory.
func (r *Replica) load(ctx context.Context) error {
	switch {
	case r.log != nil:
		return nil
	case r.known && r.head.Seq == 0:
		r.set(r.head, emptyLog(r.head))
		return nil
	}
	log, err := session.Load(ctx, r.store, r.head.Key)
	if err != nil {
		return err
	}
	if err := r.advance(ctx, log.Head); err != nil { // for the feeds
		return err
	}
	r.set(log.Head, log)
	return nil
}

// catchUp takes in what others have written.
func (r *Replica) catchUp(ctx context.Context) error {
	head, err := session.HeadOf(ctx, r.store, r.head.Key)
	if err != nil {
		return err
	}
	err = r.advance(ctx, head)
	r.notify() // also of the part before a failure
	return err
}

// advance moves the copy to head. If there is a state or a feed, it does so event by event.
func (r *Replica) advance(ctx context.Context, head session.Head) error {
	if r.head.Seq > 0 && head.Generation != r.head.Generation {
		r.reset(head.Generation)
	}
	if r.log != nil || r.Stream.Watched() {
		for e, err := range session.Events(ctx, r.store, head.Key, r.head.Seq, head.Seq) {
			if err != nil {
				return err
			}
			if e.Seq != r.head.Seq+1 { // trimmed while this node looked away
				r.Stream.End(feeds.ErrBehind)
				return r.reload(ctx)
			}
			r.absorb(head, e)
		}
	}
	r.setHead(head)
	return nil
}

// absorb applies the next event on the way to head.
func (r *Replica) absorb(head session.Head, e *session.Event) {
	head.Seq, head.Running, head.Title = r.head.Seq, r.head.Running, r.head.Title
	r.setHead(head) // the fold depends on the kind
	head.Apply(e)
	log := r.log
	if log != nil {
		log = new(*log)
		log.Apply(e)
	}
	r.set(head, log)
	r.Stream.Stored(e)
}

func (r *Replica) setHead(head session.Head) {
	log := r.log
	if log != nil && log.Head != head {
		log = new(*log)
		log.Head = head
	}
	r.set(head, log)
}

func (r *Replica) reload(ctx context.Context) error {
	log, err := session.Load(ctx, r.store, r.head.Key)
	if err == nil {
		r.set(log.Head, log)
	}
	return err
}

// reset makes the session an empty one, which ends whatever belonged to the
// old. The generation may be a guess, which the next read or write corrects.
func (r *Replica) reset(generation int64) {
	r.Stream.End(feeds.ErrDeleted)
	head := session.Head{Key: r.head.Key, Generation: generation}
	r.set(head, emptyLog(head))
	r.notify()
}

func emptyLog(head session.Head) *session.Log { return &session.Log{State: session.State{Head: head}} }
