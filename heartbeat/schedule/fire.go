package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	startTimeout = 5 * time.Second
	claimTime    = startTimeout + 3*time.Second // the rest allows for the nodes' clocks
)

// serve starts a record's jobs that are due, and arranges the next look at it.
func (s *Scheduler) serve(ctx context.Context, loop Loop, name string) (err error) {
	defer func() {
		if err != nil {
			s.lookAt(name, time.Now().Add(retryPause))
		}
	}()
	if user, former := strings.CutPrefix(name, formerPrefix); former {
		return s.migrate(ctx, user)
	}
	if name == configRecord {
		if err := s.saveConfigured(ctx); err != nil {
			return err
		}
	}
	jobs, err := session.ReadRecord[[]storedJob](ctx, s.records, name)
	for _, job := range jobs {
		switch {
		case job.Next.IsZero() || job.Next.After(time.Now()):
			s.lookAt(name, job.Next)
		case time.Since(job.ClaimedUntil) < retryPause: // the pause gives Remove its turn
			s.lookAt(name, job.ClaimedUntil.Add(retryPause))
		default:
			err = errors.Join(err, s.fire(ctx, loop, name, job.Job))
		}
	}
	return err
}

// fire starts a job's run, and then moves the job on.
func (s *Scheduler) fire(ctx context.Context, loop Loop, name string, job Job) error {
	next := job.When.Next(job.Next, time.Now())
	busy, err := loop.Busy(ctx, job)
	if err != nil {
		return err
	}
	if busy && !next.IsZero() { // a job's only run waits its turn instead
		s.opts.Log.Info("schedule skipped: its session is busy", "schedule", job.ID)
	} else if started, err := s.start(ctx, loop, name, job); !started {
		s.lookAt(name, time.Now().Add(retryPause))
		return err
	}
	defer s.lookAt(name, next)
	return updateList(ctx, s.records, name, func(jobs []storedJob) ([]storedJob, error) {
		i := indexOfRun(jobs, job)
		switch {
		case i < 0:
			return nil, errUnchanged
		case next.IsZero() && !job.Configured:
			return slices.Delete(jobs, i, i+1), nil
		}
		jobs[i].Next, jobs[i].ClaimedUntil = next, time.Time{}
		return jobs, nil
	})
}

// start hands a run to the loop, and reports whether that is done with. It is not if another scheduler came first.
func (s *Scheduler) start(ctx context.Context, loop Loop, name string, job Job) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if !job.Configured { // those are never removed
		if claimed, err := s.claim(ctx, name, job); !claimed || err != nil {
			return false, err
		}
	}
	err := loop.Start(ctx, job, fmt.Sprintf("%s@%d", job.ID, job.Next.UnixMilli()))
	if errors.Is(err, session.ErrInvalid) {
		s.opts.Log.Warn("schedule skipped", "schedule", job.ID, "error", err)
		return true, nil
	}
	return err == nil, err
}

func (s *Scheduler) claim(ctx context.Context, name string, job Job) (claimed bool, err error) {
	err = updateList(ctx, s.records, name, func(jobs []storedJob) ([]storedJob, error) {
		i := indexOfRun(jobs, job)
		claimed = i >= 0 && !jobs[i].claimed()
		if !claimed {
			return nil, errUnchanged
		}
		jobs[i].ClaimedUntil = time.Now().Add(claimTime)
		return jobs, nil
	})
	return claimed, err
}

// indexOfRun finds a job that is still at the same run. It returns -1 if the job was cancelled, or moved on by another node.
func indexOfRun(jobs []storedJob, job Job) int {
	return slices.IndexFunc(jobs, func(j storedJob) bool { return j.ID == job.ID && j.Next.Equal(job.Next) })
}

func (s *Scheduler) saveConfigured(ctx context.Context) error {
	s.mu.Lock()
	configured, unsaved := s.configured, s.unsaved
	s.unsaved = false
	s.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := updateList(ctx, s.records, configRecord, func(stored []Job) ([]Job, error) { return merge(configured, stored), nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved = s.unsaved || err != nil
	return err
}
