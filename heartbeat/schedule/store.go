package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// A record of jobs is a JSON list. A user's job has one to itself, so that the
// cost of a run does not grow with their other jobs. The configured jobs share one.
const (
	recordPrefix = "schedules/"
	configRecord = recordPrefix + "config"
	jobPrefix    = recordPrefix + "job/"    // then the user and the id
	addingPrefix = recordPrefix + "adding/" // then the user; it lists reservations
	formerPrefix = recordPrefix + "user/"   // then the user; in format 1 it lists all of their jobs
)

// reservationTime is how long a crash during [Scheduler.Add] costs its user a place.
const reservationTime = time.Minute

var errUnchanged = errors.New("nothing to write")

// storedJob is a job as its record has it.
type storedJob struct {
	Job
	// ClaimedUntil is set while a scheduler starts a run, so that [Scheduler.Remove] can wait for it.
	ClaimedUntil time.Time `json:"claimed_until,omitzero"`
}

func (j storedJob) claimed() bool { return time.Now().Before(j.ClaimedUntil) }

// reservation holds a place among a user's jobs for one that is about to be stored.
type reservation struct {
	ID    string    `json:"id"`
	Until time.Time `json:"until"`
}

func userPrefix(user string) string { return jobPrefix + url.PathEscape(user) + "/" }

func jobRecord(user, id string) string { return userPrefix(user) + id }

// updateList changes a list atomically, and removes its record when it is empty.
// change may be called more than once, and returns errUnchanged to write nothing.
func updateList[T any](ctx context.Context, records session.Records, name string, change func([]T) ([]T, error)) error {
	for {
		r, err := records.Get(ctx, name)
		if err != nil {
			return err
		}
		list, err := decodeList[T](r)
		if err == nil {
			list, err = change(list)
		}
		switch {
		case errors.Is(err, errUnchanged), err == nil && len(list) == 0 && r.Value == nil:
			return nil
		case err != nil:
			return err
		case len(list) == 0:
			r.Value = nil
		default:
			if r.Value, err = json.Marshal(list); err != nil {
				return err
			}
		}
		if err := records.Put(ctx, r); !errors.Is(err, session.ErrConflict) {
			return err
		}
	}
}

func decodeList[T any](r session.Record) (list []T, err error) {
	if r.Value == nil {
		return nil, nil
	}
	if err := json.Unmarshal(r.Value, &list); err != nil {
		return nil, fmt.Errorf("reading record %q: %w", r.Name, err)
	}
	return list, nil
}

// userJobs returns the jobs that a user has added.
func (s *Scheduler) userJobs(ctx context.Context, user string) (jobs []Job, err error) {
	if err := s.migrate(ctx, user); err != nil {
		return nil, err
	}
	records, err := s.records.Scan(ctx, userPrefix(user))
	for _, r := range records {
		list, err := decodeList[Job](r)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, list...)
	}
	return jobs, err
}

// create stores a user's job, unless it is there already.
func (s *Scheduler) create(ctx context.Context, user string, job Job) error {
	name := jobRecord(user, job.ID)
	defer s.lookAt(name, job.Next) // also after an error, which may hide a write that was made
	return updateList(ctx, s.records, name, func(stored []Job) ([]Job, error) {
		if len(stored) > 0 {
			return nil, errUnchanged
		}
		return []Job{job}, nil
	})
}

// migrate gives each job in a user's list of format 1, which an import can bring at any time, its own record.
func (s *Scheduler) migrate(ctx context.Context, user string) error {
	return updateList(ctx, s.records, formerPrefix+user, func(jobs []Job) ([]Job, error) {
		for _, job := range jobs {
			if err := s.create(ctx, user, job); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
}

// reserve takes one of a user's [MaxJobs] places. The limit holds across nodes: a job
// is reserved before it is stored and released after, so every count includes it.
func (s *Scheduler) reserve(ctx context.Context, user, id string) error {
	return updateList(ctx, s.records, addingPrefix+user, func(reserved []reservation) ([]reservation, error) {
		jobs, err := s.userJobs(ctx, user)
		if err != nil {
			return nil, err
		}
		reserved = slices.DeleteFunc(reserved, func(r reservation) bool {
			return time.Now().After(r.Until) || slices.ContainsFunc(jobs, func(j Job) bool { return j.ID == r.ID })
		})
		if len(jobs)+len(reserved) >= MaxJobs {
			return nil, fmt.Errorf("%w: there are already %d schedules; cancel one first", session.ErrInvalid, MaxJobs)
		}
		return append(reserved, reservation{id, time.Now().Add(reservationTime)}), nil
	})
}

// release ends a reservation. If that fails, the reservation expires.
func (s *Scheduler) release(ctx context.Context, user, id string) {
	_ = updateList(ctx, s.records, addingPrefix+user, func(reserved []reservation) ([]reservation, error) {
		return slices.DeleteFunc(reserved, func(r reservation) bool { return r.ID == id }), nil
	})
}
