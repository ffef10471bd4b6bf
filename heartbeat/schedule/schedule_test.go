package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
	"github.com/pulsegate/pulsegate/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a store, and a loop that notes the time of each run with a new id. It begins at midnight UTC.
type world struct {
	session.Store
	t                      *testing.T
	busy, down, unwritable atomic.Bool
	reads, writes, bytes   atomic.Int64
	starting               func() // if set, it is called as a run starts

	mu        sync.Mutex
	ids, runs []string
}

func bubble(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(t.Context(), t.TempDir())
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		test(t, &world{Store: store, t: t})
	})
}

func (w *world) Get(ctx context.Context, name string) (session.Record, error) {
	w.reads.Add(1)
	r, err := w.Store.Get(ctx, name)
	w.bytes.Add(int64(len(r.Value)))
	return r, err
}

func (w *world) Scan(ctx context.Context, prefix string) ([]session.Record, error) {
	w.reads.Add(1)
	return w.Store.Scan(ctx, prefix)
}

func (w *world) Put(ctx context.Context, r session.Record) error {
	if w.writes.Add(1); w.unwritable.Load() {
		return errors.New("disk full")
	}
	w.bytes.Add(int64(len(r.Value)))
	return w.Store.Put(ctx, r)
}

func (w *world) Busy(context.Context, schedule.Job) (bool, error) { return w.busy.Load(), nil }

func (w *world) Start(_ context.Context, _ schedule.Job, id string) error {
	if w.down.Load() {
		return errors.New("unavailable")
	}
	if w.starting != nil {
		w.starting()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.ids, id) {
		w.ids, w.runs = append(w.ids, id), append(w.runs, time.Now().UTC().Format("15:04"))
	}
	return nil
}

func (w *world) start(configured ...schedule.Job) (s *schedule.Scheduler, stop func()) {
	s = schedule.New(w, schedule.Options{Journal: w.Store, Log: slog.New(slog.DiscardHandler)})
	s.Configure(configured)
	ctx, cancel := context.WithCancel(w.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { s.Run(ctx, w) })
	w.t.Cleanup(wg.Wait)
	return s, func() { cancel(); wg.Wait() }
}

// after lets time pass, and checks all the runs so far.
func (w *world) after(d time.Duration, want string) {
	w.t.Helper()
	time.Sleep(d + time.Second)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Join(w.runs, " "); got != want {
		w.t.Fatalf("ran at %q, want %q", got, want)
	}
}

func (w *world) add(s *schedule.Scheduler, when schedule.When) schedule.Job {
	w.t.Helper()
	job, err := s.Add(w.t.Context(), session.Key{Name: "main"}, "default", "work", when)
	must(w.t, err)
	return job
}

func TestNoJobsCostNoWritesAndNoPolling(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		w.start()
		w.after(0, "")
		reads := w.reads.Load()
		if w.after(24*time.Hour, ""); w.reads.Load() != reads || w.writes.Load() != 0 {
			t.Errorf("%d further reads, %d writes", w.reads.Load()-reads, w.writes.Load())
		}
	})
}

func TestMissedRunsAreMadeUpForOnce(t *testing.T) {
	bubble(t, func(_ *testing.T, w *world) {
		job := schedule.Job{ID: "digest", When: schedule.When{Cron: "30 8 * * *", Timezone: "UTC"}}
		_, stop := w.start(job)
		w.after(8*time.Hour+29*time.Minute, "")
		stop()
		time.Sleep(2 * time.Minute)
		_, stop = w.start(job)
		w.after(time.Hour, "08:31")
		stop()
		time.Sleep(5 * 24 * time.Hour)
		w.start(job)
		w.after(24*time.Hour, "08:31 09:31 08:30")
	})
}

func TestConfiguredJobsFollowTheConfig(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		hourly := schedule.Job{ID: "a", When: schedule.When{Every: 3600}}
		once := schedule.Job{ID: "b", When: schedule.When{At: time.Now().Add(10 * time.Minute)}}
		s, _ := w.start(hourly, once)
		w.after(30*time.Minute, "00:10")
		hourly.Prompt = "reworded"
		s.Configure([]schedule.Job{hourly, once})
		w.after(40*time.Minute, "00:10 01:00")
		hourly.Every = 600
		s.Configure([]schedule.Job{hourly})
		w.after(10*time.Minute, "00:10 01:00 01:20")
		if err := s.Cancel(t.Context(), session.Owner, "a"); !errors.Is(err, session.ErrInvalid) {
			t.Errorf("cancelling it: %v", err)
		}
		s.Configure(nil)
		w.after(24*time.Hour, "00:10 01:00 01:20")
	})
}

func TestRunsDoNotOverlap(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		s, _ := w.start()
		job := w.add(s, schedule.When{Every: 60})
		w.after(time.Minute, "00:01")
		w.busy.Store(true)
		w.after(3*time.Minute, "00:01")
		w.busy.Store(false)
		w.after(time.Minute, "00:01 00:05")
		must(t, s.Cancel(t.Context(), session.Owner, job.ID))
		w.after(time.Hour, "00:01 00:05")
	})
}

func TestARunOutlastsFaultsAndACrashExactlyOnce(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		w.starting = sync.OnceFunc(func() { w.unwritable.Store(true) })
		s, stop := w.start()
		w.add(s, schedule.When{At: time.Now().Add(time.Minute)})
		w.down.Store(true)
		w.after(5*time.Minute, "")
		w.down.Store(false)
		w.after(time.Minute, "00:05")
		stop()
		w.unwritable.Store(false)
		s, _ = w.start()
		w.after(time.Hour, "00:05")
		if jobs, err := s.List(t.Context(), session.Owner); err != nil || len(jobs) != 0 {
			t.Errorf("left: %v, %v", jobs, err)
		}
	})
}

func TestNodesShareTheJobs(t *testing.T) {
	bubble(t, func(_ *testing.T, w *world) {
		s, stop := w.start()
		w.start()
		w.start()
		w.add(s, schedule.When{Every: 60})
		w.after(2*time.Minute, "00:01 00:02")
		stop()
		w.after(2*time.Minute, "00:01 00:02 00:03 00:04")
	})
}

// use calls the tool, and returns its result or its error.
func (w *world) use(s *schedule.Scheduler, user, args string) string {
	result, err := s.Tool().Run(w.t.Context(), tools.Call{
		Call: session.Call{Args: []byte(args)}, Session: session.Key{User: user, Name: "main"}, Origin: session.SourceUser,
	})
	if err != nil {
		return err.Error()
	}
	return result.Text
}

func TestTool(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		s, _ := w.start()
		for args, want := range map[string]string{
			`"in_seconds":90,"timezone":"UTC","at":"","every_seconds":0,"cron":"","id":""`: "once, next Sat 2000-01-01 00:01:30",
			`"cron":"0 9 * * *","timezone":"Asia/Tokyo","at":0,"in_seconds":"","id":null`:  "next Sun 2000-01-02 09:00:00 +09:00",
			`"at":"2000-01-05 09:00","timezone":"Europe/Paris"`:                            "2000-01-05 09:00:00 +01:00",
			`"at":"1999-12-31T09:00Z","every_seconds":86400,"timezone":"UTC"`:              "every 24h0m0s, next Sat 2000-01-01 09:00:00",

			`"at":""`:                            "one of cron, every and at",
			`"at":"tomorrow"`:                    "at must be a time",
			`"at":"1999-01-01T09:00Z"`:           "has passed; it is now 2000-01-01",
			`"in_seconds":-1`:                    "in_seconds must be",
			`"in_seconds":9e12`:                  "in_seconds must be",
			`"every_seconds":5`:                  "at least 60",
			`"cron":"61 * * * *"`:                "61",
			`"cron":"@every 1s"`:                 "five fields",
			`"cron":"0 0 30 2 *"`:                "never matches",
			`"cron":"@daily","in_seconds":5`:     "cannot be combined",
			`"cron":"@daily","timezone":"Olymp"`: `"Olymp" is unknown`,
		} {
			if got := w.use(s, "ann", `{"action":"add","prompt":"call",`+args+`}`); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", args, got, want)
			}
		}
		list := w.use(s, "ann", `{"action":"list"}`)
		cancel := `{"action":"cancel","id":"` + strings.Fields(list)[0] + `"}`
		got := []string{w.use(s, "", `{"action":"list"}`), w.use(s, "bob", cancel)[:16], w.use(s, "ann", cancel)}
		if strings.Count(list, ": call") != 4 || !slices.Equal(got, []string{"No schedules.", "no such schedule", "Cancelled."}) {
			t.Errorf("%s\n%q", list, got)
		}
		if tool := s.Tool(); len(tool.Description)+len(tool.Schema()) > 650 {
			t.Errorf("the tool adds %d bytes to each request", len(tool.Description)+len(tool.Schema()))
		}
	})
}

func TestEachUserHasALimit(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		s, _ := w.start()
		for range schedule.MaxJobs {
			w.add(s, schedule.When{Every: 60})
		}
		const add = `{"action":"add","prompt":"call","in_seconds":5}`
		if full, other := w.use(s, "", add), w.use(s, "ann", add); !strings.Contains(full, "already 100") || !strings.HasPrefix(other, "Scheduled") {
			t.Errorf("%q, %q", full, other)
		}
	})
}
