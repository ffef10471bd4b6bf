package heartbeat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/released"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
)

func TestAScheduleOfTheFirstReleaseGoesOn(t *testing.T) {
	imported := func(export string) func(*testing.T) *world {
		return func(t *testing.T) *world {
			w := newWorld(t)
			_, err := archive.Import(t.Context(), w.store, strings.NewReader(export))
			w.must(err)
			return w
		}
	}
	for name, open := range map[string]func(*testing.T) *world{
		"store": func(t *testing.T) *world {
			dir := t.TempDir()
			released.SQLite(t, dir)
			return newWorldIn(t, dir)
		},
		"SQLite export":     imported(released.SQLiteExport),
		"PostgreSQL export": imported(released.PostgresExport),
	} {
		t.Run(name, func(t *testing.T) {
			w, asker := open(t), session.Key{Name: "reminders"}
			jobs := w.schedules()
			w.check(len(jobs) == 1, "the jobs: %+v", jobs)
			job := jobs[0]
			w.check(job.Cron == "0 9 1 1 *" && job.Notify == asker, "the job: %+v", job)
			w.check(job.Next.Equal(time.Date(2028, 1, 1, 9, 0, 0, 0, time.UTC)), "its next run is at %v", job.Next)

			w.run(w.wake)
			w.eventually("it has been run", func() bool { return w.wake.RunSchedule(t.Context(), session.Owner, job.ID) == nil })
			w.await(asker, 2, session.TypeReport)
			prompt := w.await(job.Session, 1, session.TypeMessage).Text
			w.check(prompt == "Happy new year", "it ran %q", prompt)

			w.must(w.loop.Delete(t.Context(), asker))
			left, err := w.store.Scan(t.Context(), "schedules/")
			w.check(err == nil && len(left) == 0, "the records that outlive its session: %v, %v", left, err)
		})
	}
}

func TestAStoredPauseOutlastsNewSettings(t *testing.T) {
	const record = `{"Format":2,"Entries":{"default":{"State":{"Paused":true},
		"Block":"2acb2525585c87228b608fb302f8a909f521610e74bb1e544ebfc9f45950fbf6"}}}`
	w := newWorld(t)
	w.must(w.store.Put(t.Context(), session.Record{Name: "heartbeats", Value: []byte(record)}))
	w.must(w.wake.Update(only(heartbeat.NewConfig("")), nil))
	w.check(!w.state().Running, "the digest of a block has changed, so an upgrade would end every pause; tag a new field of Config with omitzero")
}
