// Package schedule runs prompts at exact times: once, every so often, or by cron.
//
// Jobs live in [session.Records]. A run is handed over under an id made from
// the job and the time it was due, and only then is the job moved on. So a
// crash, or several schedulers on one store, can repeat an id but never lose a
// run, and a [Loop] that ignores repeated ids runs each exactly once.
package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

// Limits on what users schedule.
const (
	MaxJobs   = 100      // for each user
	maxPrompt = 16 << 10 // bytes
	minEvery  = 60       // seconds
)

// ErrNotFound means that the user has no job with that id.
var ErrNotFound = errors.New("no such schedule")

// Job is a prompt and its times.
type Job struct {
	ID     string `json:"id"`
	Agent  string `json:"agent"`
	Prompt string `json:"prompt"`
	When
	Notify     session.Key `json:"notify"`               // gets the answer
	Session    session.Key `json:"session"`              // where it runs
	Configured bool        `json:"configured,omitempty"` // it comes from [Scheduler.Configure]
	Paused     bool        `json:"paused,omitempty"`
	Added      time.Time   `json:"added,omitzero"` // zero for a configured job
	Next       time.Time   `json:"next,omitzero"`  // zero when it is paused or will not run again
}

// SessionPrefix starts the names of the sessions that jobs run in.
const SessionPrefix = "schedule:"

// Options set up a [Scheduler]. All are optional.
type Options struct {
	// Journal tells of the jobs that another scheduler, or an import, stores. Without it they are found only at the start.
	Journal session.Journal
	// Zone returns the name of a user's time zone, for the times that name none. Without it they are the machine's.
	Zone func(ctx context.Context, user string) string
	// Chats returns the names of a user's newest chats, and named if that is one. Without it, answers go only to the chat that asked.
	Chats func(ctx context.Context, user, named string) ([]string, error)
	Log   *slog.Logger
}

// Scheduler keeps jobs and starts them. It is safe for concurrent use.
type Scheduler struct {
	records session.Records
	opts    Options
	poke    chan struct{}        // due has changed
	loop    atomic.Pointer[Loop] // from Run on

	mu         sync.Mutex
	due        map[string]time.Time // when each record next needs a look
	configured []Job
	unsaved    bool // configured may differ from its record
}

// New returns a scheduler. It does not use records yet.
func New(records session.Records, opts Options) *Scheduler {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	return &Scheduler{records: records, opts: opts, poke: make(chan struct{}, 1), due: map[string]time.Time{}}
}

// Configure replaces the jobs that come from a config, which must be valid and
// belong to the owner. One whose ID and times are as before keeps its next run.
func (s *Scheduler) Configure(jobs []Job) {
	now := time.Now()
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Configured, jobs[i].Next = true, jobs[i].first(now)
	}
	s.mu.Lock()
	s.configured, s.unsaved = jobs, true
	s.mu.Unlock()
	s.lookAt(configRecord, now)
}

// merge returns the configured jobs, with the pauses of the stored ones, and the next runs of those that are unchanged.
func merge(configured, stored []Job) []Job {
	old := map[string]Job{}
	for _, job := range stored {
		old[job.ID] = job
	}
	jobs := slices.Clone(configured)
	for i, job := range jobs {
		if was, ok := old[job.ID]; ok && (was.Paused || was.equal(job.When)) {
			jobs[i].Next, jobs[i].Paused = was.Next, was.Paused
		}
	}
	return jobs
}

// Add stores a job for the user of asker, the session that gets its answers.
// What it refuses is a [session.ErrInvalid].
func (s *Scheduler) Add(ctx context.Context, asker session.Key, agent, prompt string, when When) (Job, error) {
	job := Job{ID: strings.ToLower(rand.Text()[:10]), Agent: agent, Prompt: prompt, When: when, Notify: asker, Added: time.Now()}
	job.Session = session.Key{User: asker.User, Name: SessionPrefix + job.ID}
	err := when.Validate()
	if err == nil {
		job.Next = when.first(time.Now())
		err = job.admit()
	}
	if err != nil {
		return Job{}, fmt.Errorf("%w: %w", session.ErrInvalid, err)
	}
	if err := s.reserve(ctx, asker.User, job.ID); err != nil {
		return Job{}, err
	}
	defer s.release(ctx, asker.User, job.ID)
	return job, s.create(ctx, asker.User, job)
}

func (j Job) admit() error {
	switch {
	case strings.TrimSpace(j.Prompt) == "" || len(j.Prompt) > maxPrompt:
		return fmt.Errorf("prompt must be 1 to %d bytes of text", maxPrompt)
	case j.Every != 0 && j.Every < minEvery:
		return fmt.Errorf("every must be at least %d seconds", minEvery)
	case j.Next.IsZero():
		return fmt.Errorf("%s has passed; it is now %s", j.At.Format(time.RFC3339), time.Now().In(j.At.Location()).Format(time.RFC3339))
	}
	return nil
}

// List returns a user's jobs, the configured ones first and then the oldest. It is never nil without an error.
func (s *Scheduler) List(ctx context.Context, user string) ([]Job, error) {
	jobs := []Job{}
	if user == session.Owner {
		stored, err := session.ReadRecord[[]Job](ctx, s.records, configRecord)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		jobs = append(jobs, merge(s.configured, stored)...)
		s.mu.Unlock()
	}
	own, err := s.userJobs(ctx, user)
	slices.SortStableFunc(own, func(a, b Job) int { return a.Added.Compare(b.Added) })
	return append(jobs, own...), err
}

// Cancel removes one of a user's jobs. A run that has begun goes on.
func (s *Scheduler) Cancel(ctx context.Context, user, id string) error {
	named := func(j Job) bool { return j.ID == id }
	s.mu.Lock()
	configured := user == session.Owner && slices.ContainsFunc(s.configured, named)
	s.mu.Unlock()
	if configured {
		return fmt.Errorf("%w: schedule %q is set in the config; remove it there", session.ErrInvalid, id)
	}
	removed, err := s.Remove(ctx, user, named)
	if err == nil && len(removed) == 0 {
		return fmt.Errorf("%w: %q", ErrNotFound, id)
	}
	return err
}

// Remove removes the jobs of a user that match, except configured ones, and returns them.
// It waits for a run that is being started on any node, so none starts after it has returned.
func (s *Scheduler) Remove(ctx context.Context, user string, match func(Job) bool) ([]Job, error) {
	jobs, err := s.userJobs(ctx, user)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j Job) bool { return !match(j) })
	for _, job := range jobs {
		if err := s.updateUnclaimed(ctx, jobRecord(user, job.ID), func([]storedJob) ([]storedJob, error) { return nil, nil }); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// updateUnclaimed changes a record once no run of it is being started.
func (s *Scheduler) updateUnclaimed(ctx context.Context, name string, change func([]storedJob) ([]storedJob, error)) error {
	const pause = 20 * time.Millisecond // a claim lasts for one or two writes, unless its node has died
	for {
		var claimed bool
		err := updateList(ctx, s.records, name, func(jobs []storedJob) ([]storedJob, error) {
			claimed = slices.ContainsFunc(jobs, storedJob.claimed)
			if claimed {
				return nil, errUnchanged
			}
			return change(jobs)
		})
		if err != nil || !claimed {
			return err
		}
		if !wait.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
