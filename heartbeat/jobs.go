package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// jobTimeout bounds a scheduled turn, not counting waits for a slot or an approval.
const jobTimeout = 30 * time.Minute

const jobPrompt = "The message is a scheduled job that is due now. Do it now; do not schedule it again. " +
	"Your answer is sent to the user. If the job asks for silence when there is nothing to tell, answer only " + Quiet + "."

// Tool returns the schedule tool.
func (s *Service) Tool() tools.Tool { return s.scheduler.Tool() }

// Schedules lists a user's schedules. Those of the config are the owner's.
func (s *Service) Schedules(ctx context.Context, user string) ([]schedule.Job, error) {
	list, err := s.scheduler.List(ctx, user)
	return list, unavailable(err)
}

// CancelSchedule removes one of a user's schedules. It refuses those of the config.
func (s *Service) CancelSchedule(ctx context.Context, user, id string) error {
	return scheduleError(s.scheduler.Cancel(ctx, user, id))
}

// ChangeSchedule changes one of a user's schedules, to new times if any are given. One of the config can only be paused and resumed.
func (s *Service) ChangeSchedule(ctx context.Context, user, id string, change schedule.Change, times schedule.Times) (job schedule.Job, err error) {
	if change.When, err = s.scheduler.When(ctx, user, id, times); err == nil {
		job, err = s.scheduler.Change(ctx, user, id, change)
	}
	return job, scheduleError(err)
}

// RunSchedule starts a run of one of a user's schedules now.
func (s *Service) RunSchedule(ctx context.Context, user, id string) error {
	return scheduleError(s.scheduler.RunNow(ctx, user, id))
}

func scheduleError(err error) error {
	switch {
	case errors.Is(err, schedule.ErrNotFound):
		return fmt.Errorf("%w: %w", session.ErrNotFound, err)
	case errors.Is(err, schedule.ErrBusy):
		return fmt.Errorf("%w: %w", session.ErrConflict, err)
	case errors.Is(err, session.ErrInvalid):
		return err
	}
	return unavailable(err)
}

// chats is [schedule.Options.Chats].
func (s *Service) chats(ctx context.Context, user, named string) (names []string, err error) {
	heads, _, err := s.host.Store.List(ctx, session.Query{User: user, Kinds: []session.Kind{session.KindChat}, Limit: 1000})
	if key := (session.Key{User: user, Name: named}); err == nil && key.Validate() == nil {
		var head session.Head
		if head, err = session.HeadOf(ctx, s.host.Store, key); head.Seq > 0 && head.Kind == session.KindChat {
			heads = append(slices.DeleteFunc(heads, func(h session.Head) bool { return h.Key == key }), head)
		}
	}
	for _, head := range heads {
		names = append(names, head.Key.Name)
	}
	return names, err
}

// SetZone names the owner's time zone, for the active hours and the cron lines of the config that name none.
func (s *Service) SetZone(name string) {
	location, err := zone.Load(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || name == s.zone {
		return
	}
	s.zone = name
	s.location.Store(location)
	if s.jobs != nil {
		s.configureJobs()
	}
}

// configureJobs needs s.mu.
func (s *Service) configureJobs() {
	jobs := slices.Clone(s.jobs)
	for i, job := range jobs {
		if job.Cron != "" {
			jobs[i].Timezone = cmp.Or(job.Timezone, s.zone)
		}
	}
	s.scheduler.Configure(jobs)
}

// deleting marks a context as part of a session's deletion, since an import may hold a cycle of parents.
type deleting session.Key

// Deleting is for [agentloop.Config.Deleting]. It removes the jobs that report to a session or run in it,
// and the sessions of its jobs, present and past. Once it has returned, none of them can bring the
// session back. The jobs of the config stay, and so do those that a stateless request has added.
func (s *Service) Deleting(ctx context.Context, head session.Head) error {
	key := head.Key
	if head.Kind == session.KindRequest || ctx.Value(deleting(key)) != nil {
		return nil
	}
	ctx = context.WithValue(ctx, deleting(key), true)
	removed, err := s.scheduler.Remove(ctx, key.User, func(job schedule.Job) bool { return job.Notify == key || job.Session == key })
	if err != nil {
		return unavailable(err)
	}
	children, err := s.host.Store.Children(ctx, key)
	if err != nil {
		return unavailable(err)
	}
	sessions := map[session.Key]bool{}
	for _, job := range removed { // a session of format 1 has no parent until its next run
		sessions[job.Session] = true
	}
	for _, child := range children {
		if child.Kind == session.KindSchedule {
			sessions[child.Key] = true
		}
	}
	left, err := s.Schedules(ctx, key.User)
	if err != nil {
		return err
	}
	for _, job := range left { // one that has moved to another chat keeps its old parent until its next run
		delete(sessions, job.Session)
	}
	delete(sessions, key)
	for child := range sessions {
		if !wait.For(ctx, s.started) {
			return context.Cause(ctx)
		}
		if err := s.loop.Delete(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// configuredJob makes a job of an entry of the config.
func (s *Service) configuredJob(name string, entry schedule.Config) (schedule.Job, error) {
	when, whenErr := entry.When()
	notify, notifyErr := s.notifyKey(entry.Notify)
	job := schedule.Job{ID: name, Agent: cmp.Or(entry.Agent, agentloop.DefaultAgent), Prompt: entry.Prompt, When: when, Notify: notify}
	job.Session.Name = schedule.SessionPrefix + name
	if job.Agent != agentloop.DefaultAgent { // a session keeps its first agent, and the entry may change its own
		job.Session.Name += ":" + job.Agent
	}
	return job, cmp.Or(s.checkAgent(job.Agent), invalid(entry.Validate()), whenErr, notifyErr, job.Session.Validate())
}

// jobs is the agent loop as a [schedule.Loop].
type jobs struct{ *Service }

func (j jobs) Busy(ctx context.Context, job schedule.Job) (bool, error) {
	return j.busy(ctx, job.Session)
}

func (j jobs) Start(ctx context.Context, job schedule.Job, id string) error {
	if user := job.Session.User; user != session.Owner && j.host.Admits != nil {
		if admitted, err := j.host.Admits(ctx, user); !admitted {
			return cmp.Or(err, invalid(fmt.Errorf("user %q no longer has access", user)))
		}
	}
	text := job.Prompt
	if late := time.Since(job.Next); late > time.Minute {
		text += fmt.Sprintf("\n\n(This run is %v late.)", late.Round(time.Minute))
	}
	var parent string
	if !job.Configured {
		parent = job.Notify.Name
	}
	_, err := j.loop.Post(ctx, agentloop.Input{
		Key: job.Session, Kind: session.KindSchedule, Parent: parent, Agent: job.Agent, ID: id, Text: text, Source: session.SourceSchedule,
		Options: &session.Options{Notify: &job.Notify, Reason: "schedule " + job.ID, Fresh: true, Timeout: jobTimeout.Seconds(), Prompt: jobPrompt},
	})
	return err
}
