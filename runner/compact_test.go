package runner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func isSummary(req runner.Request) bool { return strings.Contains(req.System, "summary") }

// chatty is a model that sums up as SUMMARY, answers all else with ok, and keeps its requests.
type chatty struct {
	summaries, others []runner.Request
	refuse            func(runner.Request) error
}

func (c *chatty) Complete(_ context.Context, req runner.Request, _ runner.Stream) (runner.Reply, error) {
	if c.refuse != nil {
		if err := c.refuse(req); err != nil {
			return runner.Reply{}, err
		}
	}
	if isSummary(req) {
		c.summaries = append(c.summaries, req)
		return runner.Reply{Text: "SUMMARY"}, nil
	}
	c.others = append(c.others, req)
	return runner.Reply{Text: "ok"}, nil
}

func (c *chatty) last() string { return textOf(c.others[len(c.others)-1]) }

// talked returns a session with n turns of about 1,000 tokens each.
func talked(t *testing.T, n int) *memory {
	var m memory
	for i := range n {
		if _, err := m.turn(t.Context(), runner.Agent{Model: &chatty{}}, fmt.Sprintf("<task %d>%s", i, strings.Repeat("abc", 1000))); err != nil {
			t.Fatal(err)
		}
	}
	return &m
}

func TestEveryRequestFitsAndHoldsTheTaskWordForWord(t *testing.T) {
	workspace := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.IntRange(2000, 9000).Draw(t, "window")
		var task string
		var rounds int
		agent := runner.Agent{Window: window, Workspace: workspace}
		agent.Tools = []tools.Tool{tool("f", func(context.Context, tools.Call) (string, error) { return strings.Repeat("x", 5000), nil })}
		var broken error
		agent.Model = model(func(req runner.Request) (runner.Reply, error) {
			open := 0
			for _, m := range req.Messages {
				if m.Role == session.RoleTool {
					open--
				} else if open != 0 {
					break
				}
				open += len(m.Calls)
			}
			if size := runner.Tokens(req.Messages...); open != 0 || size > window || !isSummary(req) && !strings.Contains(textOf(req), task) {
				broken = fmt.Errorf("%d tokens, %d calls unpaired: %.300s", size, open, textOf(req))
			}
			reply := runner.Reply{Text: strings.Repeat("y", rapid.IntRange(1, 4000).Draw(t, "reply"))}
			if !isSummary(req) && rounds > 0 {
				rounds--
				reply.Calls = slices.Repeat([]session.Call{call("f", "")}, rapid.IntRange(1, 6).Draw(t, "calls"))
			}
			return reply, nil
		})
		var m memory
		for i := range rapid.IntRange(1, 8).Draw(t, "turns") {
			task, rounds = fmt.Sprint("task ", i, strings.Repeat("z", rapid.IntRange(0, window).Draw(t, "task"))), rapid.IntRange(0, 5).Draw(t, "rounds")
			if _, err := m.turn(t.Context(), agent, task); err != nil || broken != nil {
				t.Fatal(err, broken)
			}
		}
	})
}

func TestOldToolOutputGoesBeforeAnySummary(t *testing.T) {
	var m memory
	agent := runner.Agent{Window: 8000, Tools: []tools.Tool{tool("f", func(_ context.Context, call tools.Call) (string, error) {
		return call.ID + strings.Repeat("x", 3000), nil
	})}}
	rounds := 0
	agent.Model = model(func(req runner.Request) (runner.Reply, error) {
		if rounds++; isSummary(req) || rounds > 12 {
			return runner.Reply{Text: fmt.Sprint(isSummary(req))}, nil
		}
		return runner.Reply{Calls: []session.Call{call("f", "")}}, nil
	})
	_, err := m.turn(t.Context(), agent, "go")
	compactions := m.of(session.TypeCompacted)
	if err != nil || len(compactions) == 0 || slices.ContainsFunc(compactions, func(e session.Event) bool { return e.Dropped != nil }) {
		t.Errorf("%+v, %v", compactions, err)
	}
}

func TestAHistoryOfManyWindowsIsSummarisedInPieces(t *testing.T) {
	m, c := talked(t, 20), &chatty{}
	if _, err := m.turn(t.Context(), runner.Agent{Model: c, Window: 8000}, "the current request"); err != nil {
		t.Fatal(err)
	}
	if len(c.summaries) < 3 || !strings.Contains(textOf(c.summaries[0]), "<task 0>") || !strings.Contains(textOf(c.summaries[1]), "SUMMARY") {
		t.Errorf("%d requests for a summary", len(c.summaries))
	}
	if got := c.last(); !strings.Contains(got, "SUMMARY") || strings.Contains(got, "<task 0>") || !strings.Contains(got, "<task 19>") {
		t.Errorf("the model got %.200s", got)
	}
}

func TestAFailedSummaryChangesNothing(t *testing.T) {
	m, down := talked(t, 20), errors.New("down")
	before := m.State().History
	_, err := m.turn(t.Context(), runner.Agent{Model: &chatty{refuse: func(runner.Request) error { return down }}, Window: 8000}, "hello")
	if !errors.Is(err, down) || !slices.Equal(m.State().History[:len(before)], before) {
		t.Errorf("%v, with %d messages left of %d", err, len(m.State().History), len(before))
	}
}

func TestAProvidersTooLongLeadsToCompaction(t *testing.T) {
	for _, turns := range []int{1, 40} {
		m := talked(t, turns)
		c := &chatty{refuse: func(req runner.Request) error {
			if len(textOf(req)) > turns*1000 && !isSummary(req) || len(textOf(req)) > 40_000 {
				return runner.ErrTooLong
			}
			return nil
		}}
		if _, err := m.turn(t.Context(), runner.Agent{Model: c}, "the current request"); err != nil || !strings.Contains(c.last(), "the current request") {
			t.Errorf("after %d turns: %v", turns, err)
		}
	}
}

func TestAMessageLargerThanTheWindowWedgesNothing(t *testing.T) {
	m, c := talked(t, 1), &chatty{}
	agent, huge := runner.Agent{Model: c, Window: 8000}, strings.Repeat("huge ", 20_000)
	if _, err := m.turn(t.Context(), agent, huge); err == nil || !strings.Contains(err.Error(), "too large for the model's context window") {
		t.Fatal(err)
	}
	if _, err := m.turn(t.Context(), agent, huge, "small"); err != nil || !strings.Contains(c.last(), "small") || !strings.Contains(c.last(), "<task 0>") {
		t.Fatal(err)
	}
}

func TestAWindowTooSmallForTheToolsSaysSo(t *testing.T) {
	wordy := tool("f", nil)
	wordy.Description = strings.Repeat("word ", 3000)
	_, err := new(memory).turn(t.Context(), runner.Agent{Model: &chatty{}, Window: 4096, Tools: []tools.Tool{wordy}}, "hello")
	if err == nil || !strings.Contains(err.Error(), "tool schemas") {
		t.Error(err)
	}
}

func TestAReplysLimitAboveTheWindowLeavesRoomToAsk(t *testing.T) {
	holds(t, new(memory).answer(t, runner.Agent{Model: &chatty{}, Window: 8192, MaxOutput: 16_000}, "hello"), "ok")
}

func TestCompactOnRequestAsksOnlyForASummary(t *testing.T) {
	m, c := talked(t, 2), &chatty{}
	m.add(session.Event{Type: session.TypeCompact})
	if _, err := m.turn(t.Context(), runner.Agent{Model: c}); err != nil || len(c.others) != 0 || len(m.State().History) != 1 {
		t.Errorf("%v; %d other requests; history: %d", err, len(c.others), len(m.State().History))
	}
}

func TestNothingIncompleteReplacesTheConversation(t *testing.T) {
	for name, bad := range map[string]runner.Reply{
		"cut by length":   {Text: "The user sa", End: runner.EndLength},
		"cut by a filter": {Text: "The user sa", End: runner.EndFilter},
		"cut otherwise":   {Text: "The user sa", End: runner.EndEarly},
		"only a thought":  {Text: "<think>The user sa</think>"},
	} {
		m := talked(t, 2)
		before := m.State().History
		m.add(session.Event{Type: session.TypeCompact})
		if _, err := m.turn(t.Context(), runner.Agent{Model: &says{replies: []runner.Reply{bad}}}); err == nil || !slices.Equal(m.State().History, before) {
			t.Errorf("%s: %v, and %d messages are left of %d", name, err, len(m.State().History), len(before))
		}
		m.add(session.Event{Type: session.TypeCompact})
		if _, err := m.turn(t.Context(), runner.Agent{Model: &says{replies: []runner.Reply{bad, {Text: "shorter"}}}}); err != nil {
			t.Fatalf("%s, then whole: %v", name, err)
		}
		holds(t, m.State().History[0].Text, "shorter", "!The user sa")
	}
}

func TestAWindowThatTheModelNamesIsUsed(t *testing.T) {
	m := talked(t, 20)
	c := &chatty{refuse: func(req runner.Request) error {
		if req.Tokens > 4096 {
			return &runner.WindowError{Window: 4096}
		}
		return nil
	}}
	m.answer(t, runner.Agent{Model: c}, "the current request")
	holds(t, c.last(), "SUMMARY", "the current request")
}

// The model counts a token for so many bytes, and would cut a prompt that is over its window in silence.
func TestEstimatesFollowTheProvidersCount(t *testing.T) {
	const window = 16_000
	for _, bytesPerToken := range []int{1, 3, 5} {
		var m memory
		largest := 0
		agent := runner.Agent{Window: window, Model: model(func(req runner.Request) (runner.Reply, error) {
			count := len(req.System+textOf(req)) / bytesPerToken
			largest = max(largest, count)
			return runner.Reply{Text: "ok", Usage: session.Usage{Input: int64(count)}}, nil
		})}
		for range 100 {
			m.answer(t, agent, strings.Repeat("word ", 200))
		}
		if largest > window || largest < window*3/4 {
			t.Errorf("at %d bytes a token, the largest request took %d of %d tokens", bytesPerToken, largest, window)
		}
	}
}

func TestDenseOutputIsNotTakenForProse(t *testing.T) {
	digits := tool("f", func(context.Context, tools.Call) (string, error) { return strings.Repeat("1234567\n", 500), nil })
	var m memory
	m.answer(t, runner.Agent{Window: 8000, Tools: []tools.Tool{digits}, Model: model(func(req runner.Request) (runner.Reply, error) {
		if count := len(textOf(req)); count > 8000 { // each digit is a token
			t.Errorf("a request of %d tokens", count)
		}
		if len(m.of(session.TypeToolResult)) > 0 {
			return runner.Reply{Text: "ok"}, nil
		}
		return runner.Reply{Calls: slices.Repeat([]session.Call{call("f", "")}, 3)}, nil
	})}, "go")
}

// moderator refuses each request that holds a banned word.
func moderator() *chatty {
	return &chatty{refuse: func(req runner.Request) error {
		if strings.Contains(req.System+textOf(req), "BANNED") {
			return runner.ErrModerated
		}
		return nil
	}}
}

func TestOnlyWhatModerationRefusesIsWithheld(t *testing.T) {
	for name, next := range map[string]session.Event{
		"a turn":   {Type: session.TypeMessage, Source: session.SourceUser, Text: "go on"},
		"/compact": {Type: session.TypeCompact},
	} {
		var m memory
		for _, page := range []string{"first page", "a BANNED page", "third page", "BANNED again", "last page"} {
			fetch := tool("fetch", func(context.Context, tools.Call) (string, error) { return page, nil })
			m.answer(t, runner.Agent{Tools: []tools.Tool{fetch}, Model: &says{replies: []runner.Reply{calls("fetch", "{}"), {Text: "read"}}}}, "fetch")
		}
		m.add(next)
		c := moderator()
		if _, err := m.turn(t.Context(), runner.Agent{Model: c}); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		requests := slices.Concat(c.summaries, c.others)
		holds(t, textOf(requests[len(requests)-1]), "first page", "third page", "last page")
		holds(t, m.told(), `tool result that begins "a BANNED page"`, "BANNED again")

		c = moderator()
		if m.answer(t, runner.Agent{Model: c}, "more"); len(c.others) != 1 {
			t.Errorf("%s: the next turn took %d requests", name, len(c.others))
		}
	}
}

func TestAMessageThatModerationRefusesWedgesNothing(t *testing.T) {
	m, c := talked(t, 2), moderator()
	_, err := m.turn(t.Context(), runner.Agent{Model: c}, "say BANNED")
	holds(t, fmt.Sprint(err), "because of your message")
	m.answer(t, runner.Agent{Model: c}, "something else")
	holds(t, c.last(), "<task 0>", "<task 1>")

	_, err = m.turn(t.Context(), runner.Agent{Model: c, Prompt: "BANNED"}, "hello")
	if holds(t, fmt.Sprint(err), "check the agent's prompt"); len(m.of(session.TypeCompacted)) != 1 {
		t.Error("a refused prompt cost the session its messages")
	}
}

func TestARefusalThatDoesNotRecurCostsNoMessage(t *testing.T) {
	m, refusals := talked(t, 2), []error{runner.ErrModerated}
	m.answer(t, runner.Agent{Model: &chatty{refuse: func(runner.Request) (err error) {
		err, refusals = errors.Join(refusals...), nil
		return err
	}}}, "hello")
	if cleared := m.of(session.TypeCompacted); len(cleared) > 0 {
		t.Errorf("cleared %+v", cleared)
	}
}

// Prose takes fewer tokens than are estimated, so a history can hold more estimated tokens than the window has.
func TestAFullHistoryOfProseCanBeCompacted(t *testing.T) {
	const window = 16_000
	var m memory
	agent := runner.Agent{Window: window, Model: model(func(req runner.Request) (runner.Reply, error) {
		if req.Tokens > window {
			return runner.Reply{}, &runner.WindowError{Window: window}
		}
		return runner.Reply{Text: "ok", Usage: session.Usage{Input: int64(len(textOf(req)) / 5)}}, nil
	})}
	for range 60 {
		m.answer(t, agent, strings.Repeat("word ", 200))
	}
	m.add(session.Event{Type: session.TypeCompact})
	if _, err := m.turn(t.Context(), agent); err != nil || len(m.State().History) != 1 {
		t.Errorf("/compact left %d messages: %v", len(m.State().History), err)
	}
}

// billedThrice is a model whose answer took three attempts, each of them billed.
type billedThrice struct{}

func (billedThrice) Complete(_ context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	out.Reset()
	out.Reset()
	return runner.Reply{Text: "ok", Usage: session.Usage{Input: int64(3 * req.Tokens)}}, nil
}

func TestFailedAttemptsDoNotMakeTheHistoryLookLarger(t *testing.T) {
	m := talked(t, 8)
	m.answer(t, runner.Agent{Window: 16_000, Model: billedThrice{}}, "one")
	m.answer(t, runner.Agent{Window: 16_000, Model: &chatty{}}, "two")
	if n := len(m.of(session.TypeCompacted)); n > 0 {
		t.Errorf("a history of half the window was compacted %d times", n)
	}
}

func TestAModelWhoseSummariesAreAlwaysCutWedgesNothing(t *testing.T) {
	m, c := talked(t, 20), &chatty{}
	cutting := model(func(req runner.Request) (runner.Reply, error) {
		if isSummary(req) {
			return runner.Reply{Text: "The user sa", End: runner.EndLength}, nil
		}
		return c.Complete(t.Context(), req, nil)
	})
	m.answer(t, runner.Agent{Model: cutting, Window: 8000}, "the current request")
	holds(t, c.last(), "left out", "<task 19>", "the current request", "!<task 0>", "!The user sa")
	holds(t, m.told(), "without the oldest messages")
	if tokens := runner.Tokens(c.others[0].Messages...); tokens > 7000 {
		t.Errorf("the request took %d tokens", tokens)
	}

	m.answer(t, runner.Agent{Model: c, Window: 8000}, "the next request")
	holds(t, textOf(c.summaries[0]), "<task 0>")
}
