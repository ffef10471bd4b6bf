package schedule_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func TestARunCostsTheSameAmongManyJobs(t *testing.T) {
	bytesPerRun := func(jobs int) (perRun int64) {
		bubble(t, func(t *testing.T, w *world) {
			s, _ := w.start()
			for range jobs {
				_, err := s.Add(t.Context(), session.Key{Name: "main"}, "default", strings.Repeat("x", 16<<10), schedule.When{Every: 60})
				must(t, err)
			}
			w.after(0, "")
			before := w.bytes.Load()
			w.after(time.Minute, strings.TrimSpace(strings.Repeat("00:01 ", jobs)))
			perRun = (w.bytes.Load() - before) / int64(jobs)
		})
		return perRun
	}
	alone, crowded := bytesPerRun(1), bytesPerRun(20)
	t.Logf("a run reads and writes %d bytes alone, and %d among 20", alone, crowded)
	if crowded > 2*alone {
		t.Error("its cost grows with the other jobs")
	}
}

func TestTheLimitHoldsAcrossSchedulers(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		var added atomic.Int64
		var adders sync.WaitGroup
		for range 4 {
			s, _ := w.start()
			adders.Go(func() {
				for range 30 {
					_, err := s.Add(t.Context(), session.Key{Name: "main"}, "default", "work", schedule.When{Every: 60})
					if err == nil {
						added.Add(1)
					} else if !errors.Is(err, session.ErrInvalid) {
						t.Error(err)
					}
				}
			})
		}
		adders.Wait()
		if added.Load() != schedule.MaxJobs {
			t.Errorf("%d jobs were added", added.Load())
		}
	})
}

func TestRemoveWaitsForARunThatIsStarting(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		w.starting = func() { time.Sleep(3 * time.Second) }
		s, _ := w.start()
		w.add(s, schedule.When{Every: 60})
		w.after(time.Minute, "")
		removed, err := schedule.New(w, schedule.Options{}).Remove(t.Context(), session.Owner, func(schedule.Job) bool { return true })
		w.mu.Lock()
		started := len(w.runs)
		w.mu.Unlock()
		if err != nil || len(removed) != 1 || started != 1 {
			t.Errorf("it removed %d jobs when %d runs had started: %v", len(removed), started, err)
		}
		w.after(time.Hour, "00:01")
	})
}

func TestJobsOfFormat1GoOn(t *testing.T) {
	bubble(t, func(t *testing.T, w *world) {
		const list = `[
			{"id":"a","agent":"default","prompt":"p","every_seconds":3600,"notify":{"user":"x/y","name":"main"},"session":{"user":"x/y","name":"schedule:a"},"next":"2000-01-01T00:10:00Z"},
			{"id":"b","agent":"default","prompt":"q","at":"2000-01-01T00:20:00Z","notify":{"user":"x/y","name":"main"},"session":{"user":"x/y","name":"schedule:b"},"next":"2000-01-01T00:20:00Z"}]`
		must(t, w.Put(t.Context(), session.Record{Name: "schedules/user/x/y", Value: []byte(list)}))
		s, _ := w.start()
		w.after(90*time.Minute, "00:10 00:20 01:10")
		for user, want := range map[string]int{"x/y": 1, "x": 0} {
			if jobs, err := s.List(t.Context(), user); err != nil || len(jobs) != want {
				t.Errorf("%s has %v, %v", user, jobs, err)
			}
		}
		must(t, s.Cancel(t.Context(), "x/y", "a"))
		if left, err := w.Scan(t.Context(), "schedules/"); err != nil || len(left) > 0 {
			t.Errorf("records are left: %v, %v", left, err)
		}
	})
}
