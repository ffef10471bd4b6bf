package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
	var polls int
	agent := runner.Agent{MaxIterations: 20, Tools: []tools.Tool{
		tool("same", func(context.Context, tools.Call) (string, error) { return "fine", nil }),
		tool("poll", func(context.Context, tools.Call) (string, error) { polls++; return fmt.Sprint(polls / 3), nil }),
	}}
	for _, test := range []struct {
		name, why string
		tools     []string // called in turn, even when the model is offered none
		requests  int
	}{
		{"polling that sees change", "max_iterations", []string{"poll"}, 20},
		{"the same result", "no new result", []string{"same"}, 6},
		{"the same failure", "same call failed", []string{"absent"}, 4},
		{"two failures in turn", "same call failed", []string{"absent", "missing"}, 5},
		{"success and failure in turn", "no new result", []string{"absent", "same"}, 7},
		{"nothing", "empty reply", nil, 2},
	} {
		var requests []runner.Request
		agent.Model = model(func(req runner.Request) (reply runner.Reply, err error) {
			if test.tools != nil {
				reply.Calls = []session.Call{call(test.tools[len(requests)%len(test.tools)], "same id")}
			}
			requests = append(requests, req)
			return reply, nil
		})
		var m memory
		answer := m.answer(t, agent, "go")
		if !strings.Contains(answer, test.why) || len(requests) != test.requests || requests[len(requests)-1].Tools != nil {
			t.Errorf("%s: %q after %d requests", test.name, answer, len(requests))
		}
		ids := map[string]bool{"": true}
		for _, result := range m.of(session.TypeToolResult) {
			if ids[result.Call] {
				t.Errorf("%s: the id %q is empty or repeated", test.name, result.Call)
			}
			ids[result.Call] = true
		}
	}
}

func TestPollingWithPausesGoesOnThoughNothingChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := runner.Agent{Tools: []tools.Tool{
			tool("sleep", func(context.Context, tools.Call) (string, error) { time.Sleep(30 * time.Second); return "", nil }),
			tool("status", func(context.Context, tools.Call) (string, error) { return "running", nil }),
		}}
		polls := slices.Repeat([]runner.Reply{calls("sleep", "{}"), calls("status", "{}")}, 10)
		agent.Model = &says{replies: append(polls, runner.Reply{Text: "built"})}
		var m memory
		holds(t, m.answer(t, agent, "wait for the build")+m.told(), "built", "!closed", "!repeating")
	})
}

func TestTheSameCallInEachTurnIsNoLoop(t *testing.T) {
	var m memory
	for range 6 {
		agent := runner.Agent{Model: &says{replies: []runner.Reply{calls("absent", "{}"), {Text: "no luck"}}}}
		holds(t, m.answer(t, agent, "go")+m.told(), "no luck", "!closed", "!repeating")
	}
}

func TestTheClosingRemarkStaysOutOfAnAnswer(t *testing.T) {
	var m memory
	beat := &says{replies: []runner.Reply{calls("absent", "{}"), {}, {Text: "HEARTBEAT_OK"}}}
	if answer := m.answer(t, runner.Agent{Model: beat}, "go"); answer != "HEARTBEAT_OK" {
		t.Errorf("the answer is %q", answer)
	}
	holds(t, m.told(), "closed because the model gave an empty reply")
}

func TestEachWayToBeCutIsStoredAndToldToTheModel(t *testing.T) {
	for end, why := range map[runner.End]string{runner.EndLength: "output limit", runner.EndFilter: "content filter", runner.EndEarly: "by the provider."} {
		var m memory
		cut := &says{replies: []runner.Reply{{Text: "half", End: end}, {Text: "whole"}}}
		m.answer(t, runner.Agent{Model: cut}, "go")
		m.answer(t, runner.Agent{Model: cut}, "go on")
		if replies := m.of(session.TypeAssistant); !replies[0].Partial || replies[1].Partial {
			t.Errorf("%s: the wrong replies are partial: %+v", why, replies)
		}
		holds(t, m.told(), why)
		holds(t, textOf(cut.requests[1]), "half\n[Your last reply was cut short", why)
	}
}

func TestAModelsNoticesAreStoredOnce(t *testing.T) {
	notices := []runner.Notice{{Text: "a fallback answered"}, {Text: "a tool is left out", Note: "[no such tool]"}}
	first := calls("absent", "{}")
	first.Notices = notices
	var m memory
	for range 2 {
		m.answer(t, runner.Agent{Model: &says{replies: []runner.Reply{first, {Text: "ok", Notices: notices}}}}, "go")
	}
	if want := "a fallback answered\na tool is left out\na fallback answered\n"; m.told() != want {
		t.Errorf("told %q, want %q", m.told(), want)
	}
}

func TestArgumentsAreConvertedForAnyTool(t *testing.T) {
	echo := tools.Tool{
		Name: "echo",
		Schema: func() json.RawMessage {
			return []byte(`{"type":"object","properties":{"limit":{"type":"integer"},"fold":{"type":"boolean"},"path":{"type":"string"}}}`)
		},
		Run: func(_ context.Context, call tools.Call) (tools.Result, error) {
			return tools.Result{Text: string(call.Args)}, nil
		},
	}
	for args, want := range map[string]string{
		`{"limit":"2","fold":"true","path":null}`: `{"fold":true,"limit":2}`,
		`{"path":"a.txt</arg_value>"}`:            "a scrap of your own call syntax",
		`{"path":"<parameter>x</parameter>"}`:     `{"path":"<parameter>x</parameter>"}`,
	} {
		holds(t, new(memory).answer(t, runner.Agent{Tools: []tools.Tool{echo}, Model: calling(calls("echo", args).Calls...)}, "go"), want)
	}
}

type slowModel func(runner.Stream)

func (f slowModel) Complete(_ context.Context, _ runner.Request, out runner.Stream) (runner.Reply, error) {
	f(out)
	return runner.Reply{Text: "done"}, nil
}

// clock is a session that notes when it gets a passing notice.
type clock struct {
	*memory
	start time.Time
	times []time.Duration
}

func (c *clock) Notice(string) { c.times = append(c.times, time.Since(c.start)) }

func TestEachSilenceIsToldOnceWithinTwentySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &clock{memory: new(memory), start: time.Now()}
		c.add(session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: "go"})
		c.add(session.Event{Type: session.TypeTurnStart, Messages: c.State().Next()})
		_, err := runner.Run(t.Context(), runner.Agent{Model: slowModel(func(out runner.Stream) {
			for _, seconds := range []time.Duration{60, 10, 10, 10, 30} {
				time.Sleep(seconds * time.Second)
				out.Reasoning("hm")
			}
		})}, c)
		time.Sleep(time.Hour)
		if want := []time.Duration{15 * time.Second, 105 * time.Second}; err != nil || !slices.Equal(c.times, want) {
			t.Errorf("told after %v, want %v; %v", c.times, want, err)
		}
	})
}
