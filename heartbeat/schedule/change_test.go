package schedule_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func TestPauseChangeAndRunNow(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		s, stop := w.start()
		job, err := s.Add(t.Context(), session.Key{Name: "main"}, "default", "tea", schedule.When{Cron: "0 * * * *", Timezone: "UTC"})
		must(t, err)
		change := func(c schedule.Change) error {
			_, err := s.Change(t.Context(), session.Owner, job.ID, c)
			return err
		}
		w.after(time.Hour, "01:00")
		must(t, change(schedule.Change{Paused: new(true)}))
		stop()
		s, _ = w.start()
		w.after(150*time.Minute, "01:00")

		must(t, s.RunNow(t.Context(), session.Owner, job.ID))
		w.after(time.Hour, "01:00 03:30")
		must(t, change(schedule.Change{Paused: new(false)}))
		w.after(30*time.Minute, "01:00 03:30 05:00")
		must(t, change(schedule.Change{When: schedule.When{Timezone: "Asia/Kolkata"}}))
		w.after(time.Hour, "01:00 03:30 05:00 05:30")

		w.busy.Store(true)
		_, errOther := s.Change(t.Context(), "ada", job.ID, schedule.Change{Prompt: "x"})
		for what, c := range map[string]struct{ got, want error }{
			"a time that has passed": {change(schedule.Change{When: schedule.When{At: time.Now().Add(-time.Hour)}}), session.ErrInvalid},
			"too often":              {change(schedule.Change{When: schedule.When{Every: 1}, Paused: new(true)}), session.ErrInvalid},
			"another user's job":     {errOther, schedule.ErrNotFound},
			"a run during a run":     {s.RunNow(t.Context(), session.Owner, job.ID), schedule.ErrBusy},
		} {
			if !errors.Is(c.got, c.want) {
				t.Errorf("%s: got %v, want %v", what, c.got, c.want)
			}
		}
		w.busy.Store(false)
		w.after(time.Hour, "01:00 03:30 05:00 05:30 06:30")
	})
}

func TestAConfiguredJobStaysPaused(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		s, stop := w.start(schedule.Job{ID: "a", Prompt: "x", When: schedule.When{Every: 3600}})
		_, err := s.Change(t.Context(), session.Owner, "a", schedule.Change{Paused: new(true)})
		must(t, err)
		stop()
		s, _ = w.start(schedule.Job{ID: "a", Prompt: "x", When: schedule.When{Every: 1800}})
		w.after(2*time.Hour, "")
		_, err = s.Change(t.Context(), session.Owner, "a", schedule.Change{Paused: new(false)})
		must(t, err)
		w.after(30*time.Minute, "02:30")
	})
}
