package provider_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/runner/provider"
)

// slow returns a model whose answer is what write writes, on the test's clock.
func slow(t *testing.T, write func(ctx context.Context, say func(string) bool)) *provider.Model {
	m := open(t, provider.Config{})
	m.SetTransport(transport(func(req *http.Request) io.Reader {
		r, w := io.Pipe()
		context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
		go func() {
			write(req.Context(), func(s string) bool {
				_, err := io.WriteString(w, s)
				return err == nil
			})
			w.CloseWithError(req.Context().Err())
		}()
		return r
	}))
	return m
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func TestIdleTimeout(t *testing.T) {
	const forever, idle, step = 1 << 30, 2 * time.Minute, 7 * time.Second
	for name, c := range map[string]struct {
		repeat  string
		times   int
		timeout time.Duration // 0: the answer arrives
	}{
		"minutes of comments":    {": ping\n\n", 80, 0},
		"minutes of blank lines": {"\n", 80, 0},
		"minutes of ping events": {event(`{"type":"ping"}`), 80, 0},
		"an hour of text":        {text("a"), 600, 0},
		"an hour of reasoning":   {delta(`{"reasoning":"a"}`), 600, 0},
		"an hour of arguments":   {pieces(fn("f", "a")), 600, 0},
		"silence":                {"", forever, idle},
		"empty deltas for ever":  {text(""), forever, idle},
		"empty data for ever":    {"data:\n", forever, idle},
		"comments for ever":      {": ping\n\n", forever, 15*time.Minute + idle},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := slow(t, func(ctx context.Context, say func(string) bool) {
					for i := 0; i < c.times && (c.repeat == "" || say(c.repeat)) && ctx.Err() == nil; i++ {
						pause(ctx, step)
					}
					if ctx.Err() != nil {
						return
					}
					say(answer("end"))
				})
				start := time.Now()
				reply, err := m.Complete(t.Context(), hello(), &screen{})
				if c.timeout == 0 {
					if !strings.HasSuffix(reply.Text, "end") {
						t.Errorf("got %q, %v", reply.Text, err)
					}
				} else if took := time.Since(start); !temporary(err) || !strings.Contains(err.Error(), "idle_timeout") || (took-c.timeout).Abs() > step {
					t.Errorf("got %v after %v", err, took)
				}
			})
		})
	}
}

func TestEndOfBodyIsAwaitedOnlyInTheBackground(t *testing.T) {
	for lag, wantDrained := range map[time.Duration]bool{20 * time.Millisecond: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			drained := make(chan bool, 1)
			m := slow(t, func(ctx context.Context, say func(string) bool) {
				say(answer("a"))
				pause(ctx, lag)
				drained <- ctx.Err() == nil && say("\n")
			})
			start := time.Now()
			ctx, cancel := context.WithCancel(t.Context())
			_, err := m.Complete(ctx, hello(), &screen{})
			cancel()
			if err != nil || time.Since(start) > 0 {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
			if got := <-drained; got != wantDrained || time.Since(start) > time.Second {
				t.Errorf("a body that ends after %v: drained %v after %v", lag, got, time.Since(start))
			}
		})
	}
}
