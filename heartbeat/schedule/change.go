package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// ErrBusy means that a job's last run goes on.
var ErrBusy = errors.New("the schedule is running already")

// Change is what to set of a job. What is empty stays as it is.
type Change struct {
	Prompt string
	When   When   // with only a Timezone, the times stay and a cron line is read in that zone
	Notify string // the name of one of the user's chats
	Paused *bool  // a job that is resumed makes up for no run
}

// Change changes one of a user's jobs, and returns it. Of a configured one it only sets Paused.
// What it refuses is a [session.ErrInvalid].
func (s *Scheduler) Change(ctx context.Context, user, id string, c Change) (Job, error) {
	job, err := s.find(ctx, user, id)
	name := jobRecord(user, id)
	switch {
	case err != nil:
	case job.Configured && c != (Change{Paused: c.Paused}):
		err = fmt.Errorf("%w: schedule %q is set in the config; change it there", session.ErrInvalid, id)
	case job.Configured:
		name, err = configRecord, s.saveConfigured(ctx)
	case c.Notify != "":
		c.Notify, err = s.chat(ctx, user, c.Notify)
	}
	if err != nil {
		return Job{}, err
	}
	defer s.lookAt(name, time.Now())
	err = s.updateUnclaimed(ctx, name, func(jobs []storedJob) ([]storedJob, error) {
		i := slices.IndexFunc(jobs, func(j storedJob) bool { return j.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("%w: %q", ErrNotFound, id)
		}
		if err := jobs[i].apply(c); err != nil {
			return nil, fmt.Errorf("%w: %w", session.ErrInvalid, err)
		}
		job = jobs[i].Job
		return jobs, nil
	})
	return job, err
}

func (j *Job) apply(c Change) error {
	before := j.When
	j.Prompt, j.Notify.Name = cmp.Or(c.Prompt, j.Prompt), cmp.Or(c.Notify, j.Notify.Name)
	if c.When != (When{Timezone: c.When.Timezone}) {
		j.When = c.When
	}
	j.Timezone = cmp.Or(c.When.Timezone, before.Timezone)
	if c.Paused != nil {
		j.Paused = *c.Paused
	}
	if err := j.Validate(); err != nil {
		return err
	}
	if j.Next.IsZero() || !before.equal(j.When) {
		j.Next = j.first(time.Now())
	}
	var err error
	if !j.Configured && (!j.Paused || c != (Change{Paused: c.Paused})) {
		err = j.admit()
	}
	if j.Paused {
		j.Next = time.Time{}
	}
	return err
}

// Times are a job's times as a person or a model gives them.
type Times struct {
	At       string `json:"at"`
	In       int64  `json:"in_seconds"`
	Every    int64  `json:"every_seconds"`
	Cron     string `json:"cron"`
	Timezone string `json:"timezone"`
}

// When reads the times for a user's job, or with the id "" for a new one. They are in the user's zone
// unless they name another, but a new cron line stays in its job's. What it refuses is a [session.ErrInvalid].
func (s *Scheduler) When(ctx context.Context, user, id string, t Times) (When, error) {
	if t.Timezone == "" && s.opts.Zone != nil && (id == "" || t.At != "") {
		t.Timezone = s.opts.Zone(ctx, user)
	}
	at, err := ParseTime(t.At, t.Timezone)
	switch {
	case t.In < 0 || t.In > MaxSeconds:
		err = errors.New("in_seconds must be above 0 and at most ten years")
	case t.In > 0 && t.At != "":
		err = errors.New("give at or in_seconds, not both")
	case t.In > 0:
		at = time.Now().Add(time.Duration(t.In) * time.Second)
	}
	if err != nil {
		return When{}, fmt.Errorf("%w: %w", session.ErrInvalid, err)
	}
	return When{Cron: t.Cron, Every: t.Every, At: at, Timezone: t.Timezone}, nil
}

// RunNow starts a run of one of a user's jobs, even a paused one. Its other runs stay as they are.
func (s *Scheduler) RunNow(ctx context.Context, user, id string) error {
	job, err := s.find(ctx, user, id)
	if err != nil {
		return err
	}
	loop := s.loop.Load()
	if loop == nil {
		return errors.New("schedules are not running")
	}
	if busy, err := (*loop).Busy(ctx, job); err != nil || busy {
		return cmp.Or(err, ErrBusy)
	}
	job.Next = time.Now()
	return (*loop).Start(ctx, job, id+"@"+rand.Text())
}

func (s *Scheduler) find(ctx context.Context, user, id string) (Job, error) {
	jobs, err := s.List(ctx, user)
	if i := slices.IndexFunc(jobs, func(j Job) bool { return j.ID == id }); i >= 0 {
		return jobs[i], err
	}
	return Job{}, cmp.Or(err, fmt.Errorf("%w: %q", ErrNotFound, id))
}

// chat returns the chat of a user's that a name stands for: its own, or that of its app, such as telegram, if there is one chat there.
func (s *Scheduler) chat(ctx context.Context, user, name string) (string, error) {
	const listed = 20
	var chats []string
	if s.opts.Chats != nil {
		var err error
		if chats, err = s.opts.Chats(ctx, user, name); err != nil {
			return "", err
		}
	}
	inApp := slices.DeleteFunc(slices.Clone(chats), func(chat string) bool {
		return !strings.HasPrefix(chat, strings.ToLower(name)+":") || strings.Contains(chat, "/") // a thread
	})
	switch {
	case slices.Contains(chats, name):
		return name, nil
	case len(inApp) == 1:
		return inApp[0], nil
	}
	return "", fmt.Errorf("%w: notify: there is no chat %.128q; the newest are %q", session.ErrInvalid, name, chats[:min(len(chats), listed)])
}
