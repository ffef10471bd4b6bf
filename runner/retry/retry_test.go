package retry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/retry"
	"github.com/pulsegate/pulsegate/session"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// model streams its name, and then fails with err the first few times.
type model struct {
	name     string
	err      error
	failures int
	takes    time.Duration
	calls    int
}

func (m *model) Name() string { return m.name }

func (m *model) Complete(_ context.Context, _ runner.Request, out runner.Stream) (runner.Reply, error) {
	out.Text(m.name)
	time.Sleep(m.takes)
	if m.calls++; m.calls <= m.failures {
		return runner.Reply{Usage: session.Usage{Input: 1}}, m.err
	}
	return runner.Reply{Text: m.name}, nil
}

type screen struct {
	text    string
	notices []string
}

func (s *screen) Text(text string)   { s.text += text }
func (s *screen) Reasoning(string)   {}
func (s *screen) Reset()             { s.text = "" }
func (s *screen) Notice(text string) { s.notices = append(s.notices, text) }

func busy(after time.Duration) error { return &retry.Temporary{Err: errors.New("busy"), After: after} }

func TestRetriesThenFallsBack(t *testing.T) {
	for name, c := range map[string]struct {
		first    model
		answer   string
		calls    int
		from, to time.Duration
	}{
		"no failure":      {model{}, "first", 1, 0, 0},
		"one failure":     {model{err: busy(0), failures: 1}, "first", 2, 150 * time.Millisecond, 350 * time.Millisecond},
		"Retry-After":     {model{err: busy(time.Minute), failures: 1}, "first", 2, time.Minute, 61 * time.Second},
		"a long stream":   {model{err: busy(0), failures: 1, takes: time.Hour}, "first", 2, 2 * time.Hour, 3 * time.Hour},
		"always busy":     {model{err: busy(0), failures: 99}, "second", 5, 4 * time.Second, 8 * time.Second},
		"always stalled":  {model{err: busy(0), failures: 99, takes: 2 * time.Minute}, "second", 3, 6 * time.Minute, 7 * time.Minute},
		"an absurd wait":  {model{err: busy(time.Hour), failures: 99}, "second", 1, 0, 0},
		"a plain refusal": {model{err: errors.New("no credit"), failures: 99}, "second", 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.first.name = "first"
				var out screen
				start := time.Now()
				reply, err := retry.New(&c.first, &model{name: "second"}).Complete(t.Context(), runner.Request{}, &out)
				if took := time.Since(start); err != nil || reply.Text != c.answer || out.text != c.answer || c.first.calls != c.calls || took < c.from || took > c.to {
					t.Fatalf("got %q, %v after %d calls and %v; streamed %q", reply.Text, err, c.first.calls, took, out.text)
				}
				if failed := min(c.calls, c.first.failures); reply.Usage.Input != int64(failed) {
					t.Errorf("%d failed attempts are billed as %+v", failed, reply.Usage)
				}
				notices := strings.Join(out.notices, "\n")
				if strings.Count(notices, "Retrying") != c.calls-1 || strings.Contains(fmt.Sprint(reply.Notices), "second answered in place of first") != (c.answer == "second") {
					t.Errorf("passing notices:\n%s\nlasting ones: %v", notices, reply.Notices)
				}
			})
		})
	}
}

func TestEveryCauseIsReported(t *testing.T) {
	a, b := errors.New("no credit"), errors.New("wrong key")
	_, err := retry.New(&model{err: a, failures: 1}, &model{err: b, failures: 1}).Complete(t.Context(), runner.Request{}, &screen{})
	if !errors.Is(err, a) || !errors.Is(err, b) {
		t.Errorf("got %v", err)
	}
}

func TestTooLongIsReturnedAtOnce(t *testing.T) {
	first, second := &model{err: fmt.Errorf("%w: by far", runner.ErrTooLong), failures: 1}, &model{}
	_, err := retry.New(first, second).Complete(t.Context(), runner.Request{}, &screen{})
	if !errors.Is(err, runner.ErrTooLong) || first.calls+second.calls != 1 {
		t.Errorf("got %v after %d calls", err, first.calls+second.calls)
	}
}

func TestAFallbackThatIsTooSmallIsPassedOver(t *testing.T) {
	down, small := &model{err: errors.New("no credit"), failures: 2}, &model{err: &runner.WindowError{Window: 4096}, failures: 2}
	reply, err := retry.New(down, small, &model{name: "large"}).Complete(t.Context(), runner.Request{}, &screen{})
	if err != nil || reply.Text != "large" {
		t.Errorf("with a larger one left: got %q, %v", reply.Text, err)
	}
	_, err = retry.New(down, small).Complete(t.Context(), runner.Request{}, &screen{})
	if _, ok := errors.AsType[*runner.WindowError](err); !ok || !errors.Is(err, down.err) {
		t.Errorf("with none left: got %v, want both causes", err)
	}
}

func TestCancelEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := errors.New("stop")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, stop)
		defer cancel()
		first, second := &model{name: "half", err: busy(time.Minute), failures: 1}, &model{}
		var out screen
		start := time.Now()
		_, err := retry.New(first, second).Complete(ctx, runner.Request{}, &out)
		if !errors.Is(err, stop) || time.Since(start) != time.Second || first.calls+second.calls != 1 || out.text != "" {
			t.Errorf("got %v after %v; streamed %q", err, time.Since(start), out.text)
		}
	})
}
