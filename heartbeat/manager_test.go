package heartbeat_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
)

// fixture is a started manager, and the loop that it is given.
type fixture struct {
	*heartbeat.Manager
	t *testing.T

	mu     sync.Mutex
	busy   bool
	turn   func(context.Context) error
	beats  []heartbeat.Beat
	pauses int
}

func bubble(t *testing.T, opts heartbeat.Options, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, turn: succeed}
		opts.Log = slog.New(slog.DiscardHandler)
		opts.OnChange = func(_ context.Context, before, after heartbeat.State) {
			if after.Degraded && !before.Degraded {
				f.locked(func() { f.pauses++ })
			}
		}
		f.Manager = heartbeat.New(f, opts)
		f.Start()
		defer f.Stop()
		test(f)
	})
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) Busy(context.Context, heartbeat.State) (busy bool) {
	f.locked(func() { busy = f.busy })
	return busy
}

func (f *fixture) Act(ctx context.Context, beat heartbeat.Beat) error {
	var turn func(context.Context) error
	f.locked(func() { f.beats, turn = append(f.beats, beat), f.turn })
	return turn(ctx)
}

func (f *fixture) turns(turn func(context.Context) error) { f.locked(func() { f.turn = turn }) }

func succeed(context.Context) error  { return nil }
func fail(context.Context) error     { return errors.New("no model") }
func hang(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

var everyTick = heartbeat.Default{Every: 1}

func config() heartbeat.Config {
	cfg := heartbeat.NewConfig("a")
	cfg.Mission = "look around"
	return cfg
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// counts is what most tests expect of a state.
type counts struct {
	ticks, actions int64
	errors         int
	running        bool
}

// after lets minutes pass, and checks the state of agent "a".
func (f *fixture) after(minutes time.Duration, want counts) heartbeat.State {
	f.t.Helper()
	time.Sleep(minutes * time.Minute)
	synctest.Wait()
	s, _ := f.State("a")
	if got := (counts{s.Ticks, s.Actions, s.ConsecutiveErrors, s.Running}); got != want {
		f.t.Fatalf("got %+v, want %+v (%s)", got, want, s.LastError)
	}
	return s
}

func TestDefaultActsOnEveryTenthTick(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		start := time.Now()
		f.must(f.Register(config(), nil))
		f.after(9, counts{9, 0, 0, true})
		s := f.after(16, counts{25, 2, 0, true})
		if s.LastTick.Sub(start) != 25*time.Minute || s.LastAction.Sub(start) != 20*time.Minute {
			f.t.Errorf("%+v", s)
		}
		if b := f.beats[0]; b.Prompt != "look around" || b.Reason != heartbeat.ReasonCadence {
			f.t.Errorf("%+v", b)
		}
	})
}

func TestDefaultActsOnWorkAndOutlastsABrokenCheck(t *testing.T) {
	calls := 0
	strategy := heartbeat.Default{Every: 10, HasPendingWork: func(context.Context, string) (string, bool, error) {
		if calls++; calls == 2 {
			return "3 letters", true, nil
		}
		return "", true, errors.New("broken")
	}}
	bubble(t, heartbeat.Options{Strategy: strategy}, func(f *fixture) {
		f.must(f.Register(config(), nil))
		f.after(10, counts{10, 2, 0, true})
		if b := f.beats[0]; !strings.HasSuffix(b.Prompt, "3 letters") || b.Reason != heartbeat.ReasonWork {
			f.t.Errorf("%+v", b)
		}
	})
}

func TestBusyTicksAreCountedAndSkipped(t *testing.T) {
	bubble(t, heartbeat.Options{LoopTimesOut: true}, func(f *fixture) {
		f.busy = true
		f.must(f.Register(config(), everyTick))
		f.after(3, counts{3, 0, 0, true})
		f.locked(func() { f.busy = false })
		f.turns(func(context.Context) error { time.Sleep(270 * time.Second); return nil })
		f.after(5, counts{8, 1, 0, true})
		f.turns(succeed)
		f.after(1, counts{9, 2, 0, true})
	})
}

// faulty is a strategy with a fault in one of its steps.
type faulty struct {
	step  int
	fault func(context.Context) error
}

func (s faulty) at(ctx context.Context, step int) error {
	if step == s.step {
		return s.fault(ctx)
	}
	return nil
}

func (s faulty) BuildContext(ctx context.Context, _ *heartbeat.Tick) error { return s.at(ctx, 1) }
func (s faulty) ShouldAct(ctx context.Context, _ *heartbeat.Tick) (bool, error) {
	return true, s.at(ctx, 2)
}
func (s faulty) BuildPrompt(ctx context.Context, _ *heartbeat.Tick) (string, error) {
	return "go", s.at(ctx, 3)
}

func TestEveryKindOfFaultLeadsToOnePause(t *testing.T) {
	panics := func(context.Context) error { panic("oops") }
	for _, c := range []struct {
		strategy faulty
		turn     func(context.Context) error
		actions  int64
		want     string
	}{
		{faulty{}, fail, 5, "no model"},
		{faulty{}, panics, 5, "panic: oops"},
		{faulty{}, hang, 5, "timed out after 30s"},
		{faulty{1, fail}, succeed, 0, "context: no model"},
		{faulty{2, fail}, succeed, 0, "act: no model"},
		{faulty{3, fail}, succeed, 0, "prompt: no model"},
		{faulty{2, panics}, succeed, 0, "panic: oops"},
		{faulty{1, hang}, succeed, 0, "deadline exceeded"},
	} {
		bubble(t, heartbeat.Options{}, func(f *fixture) {
			f.turns(c.turn)
			f.must(f.Register(config(), c.strategy))
			s := f.after(60, counts{5, c.actions, 5, false})
			if !s.Degraded || !strings.Contains(s.LastError, c.want) || f.pauses != 1 {
				f.t.Errorf("%s: %+v after %d pauses", c.want, s, f.pauses)
			}
		})
	}
}

func TestOnlyASuccessfulTurnClearsAFailedOne(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		f.turns(fail)
		f.must(f.Register(config(), nil))
		f.after(25, counts{25, 2, 2, true})
		f.turns(func(context.Context) error { return heartbeat.ErrStopped })
		f.after(10, counts{35, 3, 2, true})
		f.turns(succeed)
		if s := f.after(10, counts{45, 4, 0, true}); s.LastError != "" {
			f.t.Errorf("%+v", s)
		}
	})
}

// flaky is a strategy that never acts, and fails on every other tick.
type flaky struct{ heartbeat.Default }

func (flaky) BuildContext(ctx context.Context, t *heartbeat.Tick) error {
	if t.State.Ticks%2 == 1 {
		return fail(ctx)
	}
	return nil
}

func TestAnIdleTickClearsTheStrategysErrors(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		f.must(f.Register(config(), flaky{}))
		f.after(21, counts{21, 0, 1, true})
	})
}

func TestStartAndStop(t *testing.T) {
	bubble(t, heartbeat.Options{LoopTimesOut: true}, func(f *fixture) {
		f.turns(fail)
		f.must(f.Register(config(), everyTick))
		f.Start()
		f.after(10, counts{5, 5, 5, false})

		ended := false
		f.turns(func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			ended = true
			return ctx.Err()
		})
		f.Start()
		f.after(2, counts{7, 6, 0, true})
		if f.Stop(); !ended {
			f.t.Fatal("Stop did not wait for the turn")
		}
		f.after(10, counts{7, 6, 0, false})

		f.turns(succeed)
		f.Start()
		f.after(2, counts{9, 8, 0, true})
	})
}

func TestRegisteringAgainEndsTheOldLoop(t *testing.T) {
	bubble(t, heartbeat.Options{LoopTimesOut: true}, func(f *fixture) {
		f.turns(hang)
		cfg := config()
		f.must(f.Register(cfg, everyTick))
		f.after(3, counts{3, 1, 0, true})

		f.turns(succeed)
		cfg.Interval = 5 * time.Minute
		f.must(f.Register(cfg, everyTick))
		f.after(10, counts{2, 2, 0, true})

		if f.Register(heartbeat.Config{Agent: "a"}, nil) == nil {
			f.t.Error("an interval of 0 was taken")
		}
		f.after(5, counts{3, 3, 0, true})

		cfg.Enabled = false
		f.must(f.Register(cfg, everyTick))
		f.after(60, counts{})
		if err := f.Wake("a"); !errors.Is(err, heartbeat.ErrDisabled) || len(f.beats) != 4 {
			f.t.Errorf("%v, %d beats", err, len(f.beats))
		}
		f.Remove("a")
		if err := f.Wake("a"); !errors.Is(err, heartbeat.ErrUnknown) || len(f.States()) != 0 {
			f.t.Errorf("%v, %v", err, f.States())
		}
	})
}

func TestWakePauseResume(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		f.turns(func(context.Context) error { time.Sleep(time.Second); return nil })
		f.must(f.Register(config(), heartbeat.Default{}))
		f.must(f.Pause("a"))
		f.must(f.Wake("a"))
		f.after(0, counts{0, 1, 0, false})
		for range 3 {
			f.must(f.Wake("a"))
		}
		if s := f.after(10, counts{0, 2, 0, false}); s.Degraded || f.beats[1].Reason != heartbeat.ReasonWake {
			f.t.Errorf("%+v %+v", s, f.beats)
		}
		f.must(f.Resume("a"))
		f.after(3, counts{3, 2, 0, true})
	})
}

func TestRestoreGoesOnFromAState(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		cfg := config()
		cfg.Interval = time.Hour
		f.must(f.Restore(cfg, nil, heartbeat.State{Ticks: 9, LastTick: time.Now().Add(-58 * time.Minute)}))
		f.after(1, counts{9, 0, 0, true})
		f.after(1, counts{10, 1, 0, true})
		f.must(f.Restore(cfg, nil, heartbeat.State{Ticks: 9, Paused: true}))
		f.after(600, counts{9, 0, 0, false})
	})
}

func TestJitterOnlyAddsToEachSleep(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) {
		cfg, last, gaps := config(), time.Now(), map[time.Duration]bool{}
		cfg.Jitter = 10 * time.Second
		f.turns(func(context.Context) error { gaps[time.Since(last)], last = true, time.Now(); return nil })
		f.must(f.Register(cfg, everyTick))
		time.Sleep(time.Hour)
		f.Stop()
		for gap := range gaps {
			if gap < time.Minute || gap > 70*time.Second {
				f.t.Errorf("slept %v", gap)
			}
		}
		if len(gaps) < 40 {
			f.t.Errorf("only %d different sleeps", len(gaps))
		}
	})
}

func TestActiveHours(t *testing.T) {
	bubble(t, heartbeat.Options{}, func(f *fixture) { // the bubble begins at midnight UTC, which is 22:00 there
		cfg := config()
		cfg.ActiveHours, cfg.Timezone = "23:30-01:00", "Etc/GMT+2"
		f.must(f.Register(cfg, everyTick))
		f.after(89, counts{89, 0, 0, true})
		f.after(1, counts{90, 1, 0, true})
		f.after(1350, counts{1440, 90, 0, true})
	})
}

func TestActiveHoursFollowTheOwnersZone(t *testing.T) {
	west := func() *time.Location { return time.FixedZone("", -2*3600) }
	bubble(t, heartbeat.Options{Zone: west}, func(f *fixture) {
		cfg := config()
		cfg.ActiveHours = "23:30-01:00"
		f.must(f.Register(cfg, everyTick))
		f.after(89, counts{89, 0, 0, true})
		f.after(1, counts{90, 1, 0, true})
	})
}
