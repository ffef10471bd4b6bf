package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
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

// RescanSchedules takes up the schedules that an import has stored.
func (s *Service) RescanSchedules() { s.scheduler.Rescan() }

// CancelSchedule removes one of a user's schedules. It refuses those of the config.
func (s *Service) CancelSchedule(ctx context.Context, user, id string) error {
	switch err := s.scheduler.Cancel(ctx, user, id); {
	case errors.Is(err, schedule.ErrNotFound):
		return fmt.Errorf("%w: %w", session.ErrNotFound, err)
	case errors.Is(err, session.ErrInvalid):
		return err
	default:
		return unavailable(err)
	}
}

// job makes a job of an entry of the config.
func (s *Service) job(name string, entry schedule.Config) (schedule.Job, error) {
	when, whenErr := entry.When()
	notify, notifyErr := s.notify(entry.Notify)
	job := schedule.Job{ID: name, Agent: cmp.Or(entry.Agent, agentloop.DefaultAgent), Prompt: entry.Prompt, When: when, Notify: notify}
	job.Session.Name = schedule.SessionPrefix + name
	if job.Agent != agentloop.DefaultAgent { // a session keeps its first agent, and the entry may change its own
		job.Session.Name += ":" + job.Agent
	}
	return job, cmp.Or(s.known(job.Agent), invalid(entry.Validate()), whenErr, notifyErr, job.Session.Validate())
}

// jobs is the agent loop as a [schedule.Loop].
type jobs struct{ *Service }

func (j jobs) Busy(ctx context.Context, job schedule.Job) (bool, error) {
	return j.busy(ctx, job.Session)
}

func (j jobs) Start(ctx context.Context, job schedule.Job, id string) error {
	if user := job.Session.User; user != session.Owner && j.cfg.Admits != nil {
		if admitted, err := j.cfg.Admits(ctx, user); !admitted {
			return cmp.Or(err, invalid(fmt.Errorf("user %q no longer has access", user)))
		}
	}
	text := job.Prompt
	if late := time.Since(job.Next); late > time.Minute {
		text += fmt.Sprintf("\n\n(This run is %v late.)", late.Round(time.Minute))
	}
	_, err := j.loop.Post(ctx, agentloop.Input{
		Key: job.Session, Kind: session.KindSchedule, Agent: job.Agent, ID: id, Text: text, Source: session.SourceSchedule,
		Options: &session.Options{Notify: &job.Notify, Reason: "schedule " + job.ID, Fresh: true, Timeout: jobTimeout.Seconds(), Prompt: jobPrompt},
	})
	return err
}
