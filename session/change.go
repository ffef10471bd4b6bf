package session

import (
	"context"
	"fmt"
	"time"

	"github.com/goccy/go-json"
)

// checkpointFormat must be raised with every change to [State] or its fold. A
// checkpoint of another format is ignored, and the log is folded from its start.
const checkpointFormat = 2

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
	log := &Log{}
	c := checkpoint{State: &log.State}
	if json.Unmarshal(saved, &c) != nil || c.Format != checkpointFormat || log.Generation != head.Generation {
		log = &Log{}
	}
	for e, err := range Events(ctx, store, key, log.Seq, head.Seq) {
		if err != nil {
			return nil, fmt.Errorf("reading event %d of session %q: %w", log.Seq+1, key, err)
		}
		log.Apply(e)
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

// Batch ends the change and returns what to append, or nil if nothing has changed.
func (c *Change) Batch(writer Node) (*Batch, error) {
	b := &c.batch
	if c.err != nil || len(b.Events) == 0 && len(b.IDs) == 0 {
		return nil, c.err
	}
	b.Head, b.Writer, b.Holders = c.Head, writer, c.Holders()
	if b.Holders == nil && c.Origin.Scratch {
		b.Holders = []Node{writer} // deleting it is work that is left
	}
	// A checkpoint is written once it is well worth its size, so all of them together cost less than the log.
	if least := 16 << 10; c.unsaved > least && c.unsaved > least+2*c.Size() {
		if b.Checkpoint, c.err = encode(checkpoint{checkpointFormat, &c.State}); c.err != nil {
			return nil, c.err
		}
		c.unsaved = 0
		if c.Key == (Key{Owner, HeartbeatPrefix + c.Agent}) {
			b.TrimTo = max(0, c.Seq-keptBeats)
		}
	}
	return b, nil
}

// Closing is the way a turn ends.
type Closing struct {
	Status  Status // done, error or interrupted; a turn with a stop ends as stopped
	Error   string
	Detail  string
	Answer  *Event  // the last assistant event, whole or partial; may be nil
	Notices []Event // follow the answer
	Model   string
	Report  string
	Usage   Usage
}

// CloseTurn ends the open turn, and gives each unfinished call a result. It
// serves a finished turn, a stop, a shutdown, a crash and a takeover alike.
func (c *Change) CloseTurn(how Closing) {
	unfinished, output := StatusInterrupted, "The call was interrupted, and its outcome is unknown."
	switch {
	case c.Turn.Stopped:
		how.Status, how.Error, how.Detail = StatusStopped, "", ""
		unfinished, output = StatusCancelled, "The call was cancelled by a stop. If it had begun, part of its work may be done."
	case how.Status == StatusError:
		unfinished, output = StatusCancelled, "The call was cancelled when the turn failed. If it had begun, part of its work may be done."
	case how.Status == StatusInterrupted && c.Cuts >= maxCarryOn:
		how.Error = fmt.Sprintf("the turn was cut %d times in a row and is not carried on again", c.Cuts+1)
	}
	for _, call := range c.Turn.Calls {
		if call.Result == nil {
			c.Add(Event{Type: TypeToolResult, Call: call.ID, Name: call.Name, Status: unfinished, Output: output})
		}
	}
	if how.Answer != nil {
		c.Add(*how.Answer)
	}
	for _, notice := range how.Notices {
		c.Add(notice)
	}
	c.Add(Event{Type: TypeTurnEnd, Status: how.Status, Error: how.Error, Detail: how.Detail, Model: how.Model, Text: how.Report, Usage: &how.Usage})
}

// CloseTask ends a running task. Its outcome becomes a message, unless it was stopped or cancelled.
func (c *Change) CloseTask(task Task, status Status, output string) {
	if task.Ending {
		c.Add(Event{Type: TypeTaskEnd, Task: task.ID, Status: StatusCancelled})
		return
	}
	verb := "finished"
	switch status {
	case StatusError:
		verb = "failed"
	case StatusInterrupted:
		verb = "was lost when the gateway stopped; its outcome is unknown"
	}
	c.Add(Event{Type: TypeTaskEnd, Task: task.ID, Status: status})
	c.Add(Event{Type: TypeMessage, Source: task.Source, Task: task.ID,
		Text: fmt.Sprintf("Task %s (%s) %s.\n%s", task.ID, task.Title, verb, output)})
}
