package session

import (
	"context"
	"fmt"
	"time"

	"github.com/goccy/go-json"
)

// checkpointFormat must be raised with every change to [State] or its fold. With a checkpoint of
// another format the log is folded from its start, and only what a trim may have removed is taken over.
const checkpointFormat = 7

// keptBeats is how many events of a heartbeat's session outlast a trim.
const keptBeats = 2000

// Log is a session's state at some point of its log.
type Log struct {
	State
	unsaved int // bytes of events since the checkpoint
}

type checkpoint struct {
	Format int
	State  *State
}

// Load reads the state of a session. Thanks to checkpoints, the cost follows
// the size of that state and not the length of the log.
func Load(ctx context.Context, store Store, key Key) (*Log, error) {
	saved, err := store.Checkpoint(ctx, key) // first, so that it cannot be ahead of the head
	if err != nil {
		return nil, err
	}
	head, err := HeadOf(ctx, store, key)
	if err != nil {
		return nil, err
	}
	c := checkpoint{State: &State{}}
	if json.Unmarshal(saved, &c) != nil || c.State == nil || c.State.Generation != head.Generation {
		c.State = &State{}
	}
	log := &Log{}
	if c.Format == checkpointFormat {
		log.State = *c.State
	}
	log.Kind = head.Kind // the fold depends on it
	for e, err := range Events(ctx, store, key, log.Seq, head.Seq) {
		if err != nil {
			return nil, fmt.Errorf("reading event %d of session %q: %w", log.Seq+1, key, err)
		}
		log.Apply(e)
		if e.Seq == c.State.Seq {
			log.Model, log.Usage = c.State.Model, c.State.Usage
		}
	}
	log.Head = head
	return log, nil
}

// Apply folds the next event, which is encoded, into the log.
func (l *Log) Apply(e *Event) {
	l.State.Apply(e)
	l.unsaved += len(e.JSON)
}

// Change collects the events of one atomic write. Its Log is the session as it will be afterwards.
type Change struct {
	Log
	batch Batch
	err   error
}

// Change begins a write that rests on l, which stays as it is.
func (l *Log) Change() *Change {
	return &Change{Log: *l, batch: Batch{After: l.Seq}}
}

// Add numbers and dates an event, applies it and returns its seq.
func (c *Change) Add(e Event) int64 {
	e.Seq, e.Time = c.Seq+1, time.Now().Truncate(time.Millisecond)
	if err := e.Encode(); err != nil {
		c.err = fmt.Errorf("encoding a %s event: %w", e.Type, err)
	}
	c.Restore(&e)
	return e.Seq
}

// Restore adds an event from another store, just as it was.
func (c *Change) Restore(e *Event) {
	c.Apply(e)
	c.batch.Events = append(c.batch.Events, e)
	c.Use(e.ID)
}

// Use marks an id as used, as adding an event with that id does.
func (c *Change) Use(id string) {
	if id == "" {
		return
	}
	if c.batch.IDs == nil {
		c.batch.IDs = map[string]int64{}
	}
	c.batch.IDs[id] = c.Seq
}

// Events returns the events that have been added.
func (c *Change) Events() []*Event { return c.batch.Events }

// Uses reports whether the change has marked an id as used.
func (c *Change) Uses(id string) bool {
	_, ok := c.batch.IDs[id]
	return ok
}

// Batch ends the change and returns what to append, or nil if nothing has changed.
func (c *Change) Batch(writer Node) (*Batch, error) {
	b := &c.batch
	if c.err != nil || len(b.Events) == 0 && len(b.IDs) == 0 {
		return nil, c.err
	}
	b.Head, b.Writer, b.Holders, b.Due = c.Head, writer, c.Holders(), c.due()
	if b.Holders == nil && c.Temporary() {
		b.Holders = []Node{writer} // deleting it is work that is left
	}
	// A checkpoint is written once it is well worth its size, so all of them together cost less than the log.
	if least := 16 << 10; c.unsaved > least && c.unsaved > least+2*c.Size() {
		if b.Checkpoint, c.err = encode(checkpoint{checkpointFormat, &c.State}); c.err != nil {
			return nil, c.err
		}
		c.unsaved = 0
		if c.Kind == KindHeartbeat {
			b.TrimTo = max(0, c.Seq-keptBeats)
		}
	}
	return b, nil
}
