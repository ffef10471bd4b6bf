package replica

import (
	"context"
	"errors"
	"maps"

	"github.com/pulsegate/pulsegate/session"
)

// Change is a write in the making.
type Change struct {
	*session.Change
	Node session.Node // that writes

	used   map[string]Prior // the ids that the store has refused
	stored []func()
}

// Prior is the earlier use of an id.
type Prior struct {
	Seq  int64
	Type session.Type // of the event that has the id; "" for a command that stored none
}

// Prior returns what an id has been used for. The store is not asked up front: a
// write that repeats an id meets a conflict, and the next decision knows.
func (c *Change) Prior(id string) (use Prior, ok bool) {
	use, ok = c.used[id]
	return use, ok
}

// OnStored has f called once the change is on disk, before any feed hears of it. f must not block.
func (c *Change) OnStored(f func()) { c.stored = append(c.stored, f) }

// Write lets decide add events to the present state, and stores them whole or
// not at all. If that state was out of date, decide runs again on a newer one.
// An error from decide is returned, and nothing is stored.
func (r *Replica) Write(ctx context.Context, decide func(*Change) error) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.load(ctx); err != nil {
		return Unavailable(err)
	}
	var used map[string]Prior
	for {
		c := &Change{Change: r.log.Change(), Node: r.store.Lease().Node, used: used}
		batch, refusal := c.decide(decide)
		if batch == nil { // no conflict can show that the state was old, so ask
			moved, err := r.refresh(ctx)
			switch {
			case moved:
				continue
			case refusal != nil:
				return refusal
			case err != nil:
				return Unavailable(err)
			}
			c.runStored()
			return nil
		}
		err := r.store.Append(context.WithoutCancel(ctx), batch)
		if err == nil {
			r.commit(c)
			return nil
		}
		if errors.Is(err, session.ErrConflict) {
			used, err = r.explain(ctx, batch, used)
		}
		if err != nil {
			return Unavailable(err)
		}
	}
}

func (c *Change) decide(decide func(*Change) error) (*session.Batch, error) {
	if err := decide(c); err != nil {
		return nil, err
	}
	return c.Batch(c.Node)
}

func (c *Change) runStored() {
	for _, f := range c.stored {
		f()
	}
}

func (r *Replica) commit(c *Change) {
	r.set(c.Head, new(c.Log)) // a copy, so that the change's events are not kept
	c.runStored()
	for _, e := range c.Events() {
		r.Stream.Stored(e)
	}
	r.notify()
}

// refresh catches up, and reports whether there was anything new.
func (r *Replica) refresh(ctx context.Context) (moved bool, err error) {
	before := r.head
	err = r.catchUp(ctx)
	return r.head.Seq != before.Seq || r.head.Generation != before.Generation, err
}

// explain finds out why a batch met a conflict: it takes in the events that
// this node had not seen, and returns known together with the batch's ids that are used.
func (r *Replica) explain(ctx context.Context, batch *session.Batch, known map[string]Prior) (map[string]Prior, error) {
	used := map[string]Prior{}
	maps.Copy(used, known)
	for id := range batch.IDs {
		use, found, err := Find(ctx, r.store, r.head.Key, id)
		if err != nil {
			return nil, err
		}
		if found {
			used[id] = use
		}
	}
	moved, err := r.refresh(ctx)
	if err == nil && !moved && len(used) == len(known) {
		err = errors.New("the store refuses a write that matches its log")
	}
	return used, err
}

// Find asks the store what an id has been used for.
func Find(ctx context.Context, store session.Store, key session.Key, id string) (use Prior, found bool, err error) {
	if id == "" {
		return Prior{}, false, nil
	}
	use.Seq, found, err = store.Find(ctx, key, id)
	if err != nil || !found || use.Seq == 0 {
		return use, found, err
	}
	for e, err := range session.Events(ctx, store, key, use.Seq-1, use.Seq) {
		if err != nil {
			return Prior{}, false, err
		}
		if e.ID == id {
			use.Type = e.Type
		}
	}
	return use, true, nil
}
