package schedule

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	retryPause = 2 * time.Second
	maxSleep   = time.Minute // timers stand still while a machine is suspended, and miss a change of its clock
	sideBySide = 32          // records at once, whose writes then share commits
)

// Loop is what runs the jobs.
type Loop interface {
	// Busy reports whether a job's last run goes on, in which case the next is skipped.
	Busy(ctx context.Context, job Job) (bool, error)
	// Start stores the run that is due at job.Next, unless it has seen the id
	// before. It is tried again after any error but a [session.ErrInvalid].
	Start(ctx context.Context, job Job, id string) error
}

// Run starts jobs as they fall due, until ctx ends. However many runs a job
// has missed, it makes up for them with one. With no jobs it only sleeps.
func (s *Scheduler) Run(ctx context.Context, loop Loop) {
	s.loop.Store(&loop)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watch(ctx) })
	for ctx.Err() == nil {
		var sleep <-chan time.Time
		names, next := s.takeDue(time.Now())
		if !next.IsZero() {
			sleep = time.After(min(time.Until(next), maxSleep))
		}
		var g errgroup.Group
		g.SetLimit(sideBySide)
		for _, name := range names {
			g.Go(func() error { return s.serve(ctx, loop, name) })
		}
		s.complain(ctx, g.Wait())

		select {
		case <-sleep:
		case <-s.poke:
		case <-ctx.Done():
		}
	}
}

// watch learns of the stored jobs, and then of every change to them.
func (s *Scheduler) watch(ctx context.Context) {
	cursor, err := s.scan(ctx)
	for err != nil {
		s.complain(ctx, err)
		if !wait.Sleep(ctx, retryPause) {
			return
		}
		cursor, err = s.scan(ctx)
	}
	if s.opts.Journal == nil {
		return
	}
	for commit, err := range s.opts.Journal.Follow(ctx, cursor, session.Filter{Records: true, Prefix: recordPrefix}) {
		if err != nil {
			s.complain(ctx, err)
		} else if !strings.HasPrefix(commit.Record, addingPrefix) {
			s.lookAt(commit.Record, time.Now())
		}
	}
}

func (s *Scheduler) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.opts.Log.Warn("schedules are delayed", "error", err)
	}
}

// scan learns when the stored jobs are due, and returns where their later changes begin.
func (s *Scheduler) scan(ctx context.Context) (cursor session.Cursor, err error) {
	if s.opts.Journal != nil {
		if cursor, err = s.opts.Journal.End(ctx); err != nil {
			return "", err
		}
	}
	records, err := s.records.Scan(ctx, recordPrefix)
	for _, r := range records {
		jobs, err := decodeList[struct{ Next time.Time }](r)
		if err != nil {
			s.opts.Log.Error("cannot read schedules", "error", err)
		}
		for _, job := range jobs {
			s.lookAt(r.Name, job.Next)
		}
	}
	return cursor, err
}

// lookAt has a record served no later than at, unless that is zero.
func (s *Scheduler) lookAt(name string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.due[name]; at.IsZero() || ok && !at.Before(known) {
		return
	}
	s.due[name] = at.Round(0) // by the wall clock
	select {
	case s.poke <- struct{}{}:
	default:
	}
}

// takeDue returns the records to serve now, and when the next of the others is due.
func (s *Scheduler) takeDue(now time.Time) (names []string, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, at := range s.due {
		if !at.After(now) {
			names = append(names, name)
			delete(s.due, name)
		} else if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return names, next
}
