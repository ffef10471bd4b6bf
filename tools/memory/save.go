package memory

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

const (
	// A conversation in which the user wrote less than both of these is not worth a request.
	leastMessages, leastBytes = 4, 1000

	lookBack    = 2000 // events
	savers      = 4    // at once
	maxWaiting  = 1000
	saveTimeout = 2 * time.Minute
	// patience is how long a turn waits for its session's save.
	patience = 5 * time.Second
)

// Target is where a session's facts go, and who picks them.
type Target struct {
	Model     runner.Model // nil: nothing is saved
	Workspace string
	Zone      *time.Location
}

// Saver keeps what is worth keeping of a conversation when /new or a summary takes it out of the context.
// The log still has all of it, so a save that is lost in a crash loses nothing that a search cannot find.
type Saver struct {
	Store  session.Store
	Target func(ctx context.Context, key session.Key) (Target, error)
	Notice func(ctx context.Context, key session.Key, text string) error // tells the session's user
	Log    *slog.Logger

	once    sync.Once
	queue   chan save
	pending sync.Map // the done channel of each session's newest save
}

type save struct {
	key  session.Key
	seq  int64
	done chan struct{}
}

func (s *Saver) waiting() chan save {
	s.once.Do(func() { s.queue = make(chan save, maxWaiting) })
	return s.queue
}

// leavesContext reports whether an event takes messages out of the context.
func leavesContext(e *session.Event) bool {
	return e.Type == session.TypeNew || e.Type == session.TypeCompacted && e.Text != ""
}

// Stored is to be told of each event that this node stores. It does not block.
func (s *Saver) Stored(key session.Key, e *session.Event) {
	if !leavesContext(e) {
		return
	}
	next := save{key, e.Seq, make(chan struct{})}
	s.pending.Store(key, next.done)
	select {
	case s.waiting() <- next:
	default:
		s.finish(next)
		s.Log.Warn("too many conversations wait to be saved to memory; this one is not", "session", key)
	}
}

func (s *Saver) finish(done save) {
	s.pending.CompareAndDelete(done.key, done.done)
	close(done.done)
}

// Wait gives a session's save a few seconds to end, so that the next turn knows what was saved.
func (s *Saver) Wait(ctx context.Context, key session.Key) {
	if done, ok := s.pending.Load(key); ok {
		select {
		case <-done.(chan struct{}):
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
}

// Run saves until ctx ends.
func (s *Saver) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for range savers {
		running.Go(func() {
			for {
				select {
				case next := <-s.waiting():
					s.saveAndTell(ctx, next)
					s.finish(next)
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

func (s *Saver) saveAndTell(ctx context.Context, next save) {
	saving, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	facts, err := s.save(saving, next)
	notice := "Saved to " + savedFile + ", which /memory shows and corrects:\n- " + strings.Join(facts, "\n- ")
	if err != nil {
		s.Log.Warn("a conversation was not saved to memory", "session", next.key, "error", err)
		notice = "The earlier conversation could not be saved to memory. A search still finds it."
	} else if len(facts) == 0 {
		return
	}
	if err := s.Notice(ctx, next.key, notice); err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot tell of a save to memory", "session", next.key, "error", err)
	}
}
