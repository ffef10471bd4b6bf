package heartbeat_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func TestAJobAnswersItsAskerAndCannotScheduleItself(t *testing.T) {
	w := newWorld(t)
	w.run(w.wake)
	asker := session.Key{User: "ann", Name: "phone"}
	// The escape keeps the job's directive out of the asker's own message.
	const again = `\u0040call[{\"name\":\"schedule\",\"args\":{\"action\":\"add\",\"in_seconds\":1,\"prompt\":\"remind me in 10 seconds\"}}\u005d`
	w.say(asker, `@call[{"name":"schedule","args":{"action":"add","in_seconds":1,"prompt":"`+again+`"}}]`)
	report := w.await(asker, 1, session.TypeReport)
	w.check(report.Source == session.SourceSchedule && strings.Contains(report.Text, "only a user's own request"), "%+v", report)
	w.eventually("no job is left", func() bool {
		jobs, err := w.wake.Schedules(t.Context(), "ann")
		return err == nil && len(jobs) == 0
	})
}

func TestTheJobsOfARemovedUserAreSkipped(t *testing.T) {
	w := newWorld(t)
	asker := session.Key{User: "removed", Name: "phone"}
	w.say(asker, `@call[{"name":"schedule","args":{"action":"add","in_seconds":1,"prompt":"stretch"}}]`)
	jobs, err := w.wake.Schedules(t.Context(), asker.User)
	w.check(err == nil && len(jobs) == 1, "%v, %v", jobs, err)
	w.run(w.wake)
	w.eventually("its time has passed", func() bool {
		left, err := w.wake.Schedules(t.Context(), asker.User)
		return err == nil && len(left) == 0
	})
	w.check(len(w.events(jobs[0].Session, session.TypeMessage)) == 0, "it ran")
}

// forgetful is a store that can lose every write to a job.
type forgetful struct {
	session.Store
	forgets atomic.Bool
}

func (f *forgetful) Put(ctx context.Context, r session.Record) error {
	if f.forgets.Load() && strings.HasPrefix(r.Name, "schedules/") {
		return nil
	}
	return f.Store.Put(ctx, r)
}

func TestACrashAfterAJobHasStartedDoesNotRepeatIt(t *testing.T) {
	w := newWorld(t)
	store := &forgetful{Store: w.store}
	w.store = store
	w.say(mainKey, `@call[{"name":"schedule","args":{"action":"add","in_seconds":1,"prompt":"stretch"}}]`)
	jobs, err := w.wake.Schedules(t.Context(), session.Owner)
	w.check(err == nil && len(jobs) == 1, "%v, %v", jobs, err)

	store.forgets.Store(true)
	stop := w.run(w.service())
	w.await(jobs[0].Session, 1, session.TypeTurnEnd)
	stop()
	store.forgets.Store(false)
	w.run(w.service())
	w.eventually("the job is gone", func() bool {
		return len(w.schedules()) == 0
	})
	w.check(len(w.events(jobs[0].Session, session.TypeMessage)) == 1 && len(w.events(mainKey, session.TypeReport)) == 1, "it ran twice")
}

func (w *world) schedules() []schedule.Job {
	jobs, err := w.wake.Schedules(w.t.Context(), session.Owner)
	w.must(err)
	return jobs
}

func TestAConfiguredJobReportsAndDoesNotOverlap(t *testing.T) {
	w := newWorld(t)
	w.must(w.wake.Update(nil, map[string]schedule.Config{
		"digest": {Prompt: "@say[news]", Every: time.Second, Notify: "inbox"},
		"slow":   {Prompt: "@hang[]", Every: time.Second},
	}))
	w.check(len(w.schedules()) == 2, "they are not listed at once")
	w.run(w.wake)
	w.check(w.await(session.Key{Name: "inbox"}, 3, session.TypeReport).Text == "news", "the wrong report")
	w.check(len(w.events(session.Key{Name: "schedule:slow"}, session.TypeMessage)) == 1, "runs piled up")
}
