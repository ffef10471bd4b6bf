package runner_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// gates holds each call until the test lets it go.
type gates struct {
	mu      sync.Mutex
	waiting map[string]chan struct{}
}

func (g *gates) tools() []tools.Tool {
	g.waiting = map[string]chan struct{}{}
	wait := func(ctx context.Context, call tools.Call) (string, error) {
		gate := make(chan struct{})
		g.mu.Lock()
		g.waiting[call.ID] = gate
		g.mu.Unlock()
		select {
		case <-gate:
			return call.ID, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	safe := tool("safe", wait)
	safe.Concurrent = true
	return []tools.Tool{safe, tool("alone", wait)}
}

// open lets calls finish, and returns those that run once all else is blocked.
func (g *gates) open(ids ...string) string {
	synctest.Wait()
	g.mu.Lock()
	for _, id := range ids {
		close(g.waiting[id])
		delete(g.waiting, id)
	}
	g.mu.Unlock()
	synctest.Wait()
	return strings.Join(slices.Sorted(maps.Keys(g.waiting)), " ")
}

func TestOnlySafeNeighboursOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gates
		var m memory
		agent := runner.Agent{Tools: g.tools(), Model: calling(call("safe", "a"), call("safe", "b"), call("alone", "c"), call("alone", "d"), call("safe", "e"))}
		answer := make(chan string, 1)
		go func() { text, _ := m.turn(t.Context(), agent, "go"); answer <- text }()

		running := []string{g.open(), g.open("b")}
		if stored := m.of(session.TypeToolResult); len(stored) != 1 || stored[0].Call != "b" {
			t.Errorf("stored while a runs: %+v", stored)
		}
		running = append(running, g.open("a"), g.open("c"), g.open("d"), g.open("e"))
		if want := []string{"a b", "a", "c", "d", "e", ""}; !slices.Equal(running, want) {
			t.Errorf("running: %q, want %q", running, want)
		}
		if got := <-answer; got != "a b c d e" {
			t.Errorf("the model got %q", got)
		}
	})
}

func TestAStopKeepsFinishedResultsAndStartsNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gates
		var m memory
		var calls []session.Call
		for i := range 20 {
			calls = append(calls, call("safe", string(rune('a'+i))))
		}
		stopped := errors.New("stopped")
		ctx, stop := context.WithCancelCause(t.Context())
		ended := make(chan error, 1)
		agent := runner.Agent{Tools: g.tools(), Model: calling(calls...)}
		go func() { _, err := m.turn(ctx, agent, "go"); ended <- err }()

		running := g.open("c")
		if len(strings.Fields(running)) != 8 {
			t.Errorf("running: %s", running)
		}
		stop(stopped)
		if err := <-ended; !errors.Is(err, stopped) || g.open() != running || len(m.of(session.TypeToolResult)) != 1 {
			t.Errorf("%v; begun: %s; results: %+v", err, g.open(), m.of(session.TypeToolResult))
		}
	})
}

func TestAToolThatIgnoresAStopIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		deaf := tool("deaf", func(context.Context, tools.Call) (string, error) {
			stop()
			<-t.Context().Done()
			return "", nil
		})
		_, err := new(memory).turn(ctx, runner.Agent{Tools: []tools.Tool{deaf}, Model: calling(call("deaf", "a"))}, "go")
		if !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestAFailedCallFailsAlone(t *testing.T) {
	cut := call("bytes", "5")
	cut.Fault = "cut short"
	var m memory
	answer, err := m.turn(t.Context(), runner.Agent{
		Model: calling(call("panics", "1"), call("absent", "2"), call("denied", "3"), call("bytes", "4"), cut, call("silent", "6")),
		Tools: []tools.Tool{
			tool("panics", func(context.Context, tools.Call) (string, error) { panic("boom") }),
			tool("denied", func(context.Context, tools.Call) (string, error) { return "", tools.ErrDenied }),
			tool("bytes", func(context.Context, tools.Call) (string, error) { return "a\xffb", nil }),
			tool("silent", func(context.Context, tools.Call) (string, error) { return "", nil }),
		},
	}, "go")
	var statuses []session.Status
	for _, e := range m.of(session.TypeToolResult) {
		statuses = append(statuses, e.Status)
	}
	if err != nil || fmt.Sprint(statuses) != "[error error denied ok error ok]" {
		t.Errorf("%v, %v", statuses, err)
	}
	for _, want := range []string{"boom", `no tool named "absent"`, "not approved", "a\uFFFDb", "cut short", "(no output)"} {
		if !strings.Contains(answer, want) {
			t.Errorf("%q is not in %q", want, answer)
		}
	}
}

func TestLoopsEndInAClosingAnswerThatSaysWhy(t *testing.T) {
	works := tool("works", func(context.Context, tools.Call) (string, error) { return "fine", nil })
	for why, test := range map[string]struct {
		calls    []session.Call
		requests int
	}{
		"max_iterations":           {[]session.Call{call("works", "same")}, 10},
		"the same call failed 3":   {[]session.Call{call("absent", "")}, 4},
		"the model gave an empty ": {nil, 2},
	} {
		var requests []runner.Request
		var m memory
		answer, err := m.turn(t.Context(), runner.Agent{MaxIterations: 10, Tools: []tools.Tool{works}, Model: model(func(req runner.Request) (runner.Reply, error) {
			requests = append(requests, req)
			return runner.Reply{Calls: slices.Clone(test.calls)}, nil // even when it has no tools
		})}, "go")
		if err != nil || !strings.Contains(answer, why) || len(requests) != test.requests || requests[len(requests)-1].Tools != nil {
			t.Errorf("%s: %q after %d requests, %v", why, answer, len(requests), err)
		}
		ids := map[string]bool{"": true}
		for _, result := range m.of(session.TypeToolResult) {
			if ids[result.Call] {
				t.Errorf("%s: the id %q is empty or repeated", why, result.Call)
			}
			ids[result.Call] = true
		}
	}
}

func TestCutTextIsMarked(t *testing.T) {
	var m memory
	_, err := m.turn(t.Context(), runner.Agent{Model: model(func(runner.Request) (runner.Reply, error) {
		return runner.Reply{Text: "half", Cut: true}, nil
	})}, "go")
	if err != nil || !m.of(session.TypeAssistant)[0].Partial || len(m.notices) != 1 {
		t.Errorf("%+v, %q, %v", m.events, m.notices, err)
	}
}
