package session_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/session"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// anyLog draws a log that a gateway could write, with every kind of event at every point where it can fall.
func anyLog(t *rapid.T) []*session.Event {
	c := new(session.Log).Change()
	c.Use("keeps the batch from being empty")
	text := rapid.SampledFrom([]string{"", " ", "hello", "</background-results>", "é\x00漢"})
	subset := func(label string) (seqs []int64) {
		for _, m := range c.History {
			if rapid.Bool().Draw(t, label) {
				seqs = append(seqs, m.Seq)
			}
		}
		slices.Sort(seqs)
		return seqs
	}
	for range rapid.IntRange(1, 60).Draw(t, "steps") {
		steps := []func(){
			func() {
				source := rapid.SampledFrom([]session.Source{session.SourceUser, session.SourceHeartbeat}).Draw(t, "source")
				c.Add(session.Event{Type: session.TypeMessage, Source: source, Text: "m", Options: &session.Options{Fresh: source != session.SourceUser}})
			},
			func() {
				kinds := []session.Type{session.TypeReport, session.TypeStop, session.TypeNew, session.TypeCompact, session.TypeRetry}
				c.Add(session.Event{Type: rapid.SampledFrom(kinds).Draw(t, "aside"), Text: text.Draw(t, "text"), KeepTasks: rapid.Bool().Draw(t, "keep")})
			},
			func() { c.CloseOverdue(time.Now()) },
		}
		for _, m := range slices.Concat(c.Held, c.Waiting) {
			steps = append(steps, func() { c.Add(session.Event{Type: session.TypeWithdrawn, Messages: []int64{m.Seq}}) })
		}
		for _, wait := range c.Waits {
			steps = append(steps, func() { c.Add(session.Decision{Question: wait.Question, Status: session.StatusOK}.Event()) })
		}
		often := func(step func()) { steps = append(steps, step, step, step) }
		for _, task := range c.Tasks {
			steps = append(steps, func() { c.CloseTask(task, session.StatusOK, text.Draw(t, "output")) })
		}
		for _, call := range c.Turn.Calls {
			if call.Result == nil {
				often(func() {
					c.Add(session.Event{Type: session.TypeToolResult, Call: call.ID, Output: text.Draw(t, "output")})
				})
				steps = append(steps, func() {
					c.Add(session.Event{Type: session.TypeApproval, Call: call.ID})
					c.Add(session.Event{Type: session.TypeTurnWait})
				})
			}
		}
		if c.Ready() {
			often(func() { c.StartTurn(1) })
		}
		if c.Running {
			steps = append(steps, func() {
				statuses := []session.Status{session.StatusDone, session.StatusError, session.StatusInterrupted}
				c.CloseTurn(session.Closing{Status: rapid.SampledFrom(statuses).Draw(t, "status")})
			}, func() {
				c.Add(session.Event{Type: session.TypeTaskStart, Task: fmt.Sprint(c.Seq), Source: session.SourceBackground, Node: 1})
			})
		}
		if c.Running && c.Turn.Reply == nil {
			often(func() {
				e := session.Event{Type: session.TypeAssistant, Text: text.Draw(t, "text")}
				for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
					e.Calls = append(e.Calls, session.Call{ID: fmt.Sprint(c.Seq, "-", i), Name: "f", Args: []byte("{}")})
				}
				c.Add(e)
			})
			steps = append(steps, func() { c.Add(session.Event{Type: session.TypeInjected, Messages: c.Next()}) }, func() {
				c.Add(session.Event{Type: session.TypeCompacted, Text: text.Draw(t, "summary"), Cleared: subset("clear"), Dropped: subset("drop")})
			})
		}
		steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
	}
	batch, err := c.Batch(1)
	if err != nil {
		t.Fatal(err)
	}
	return batch.Events
}

// accepted applies the rules by which providers refuse a history.
func accepted(history []*session.Message) error {
	var open []session.Call
	for i, m := range history {
		switch {
		case m.Role == session.RoleTool:
			if len(open) == 0 || open[0].ID != m.Call || m.Text == "" {
				return fmt.Errorf("message %d is an empty result, or answers no call in its turn", i)
			}
			open = open[1:]
		case len(open) > 0:
			return fmt.Errorf("message %d comes before the last results", i)
		case strings.TrimSpace(m.Text) == "" && len(m.Calls) == 0:
			return fmt.Errorf("message %d is empty", i)
		default:
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("%d calls have no result", len(open))
	}
	return nil
}

func fold(events []*session.Event) *session.Log {
	log := &session.Log{}
	for _, e := range events {
		log.Apply(e)
	}
	return log
}

func asJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestEveryPrefixFoldsToAValidHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		for n := range len(events) + 1 {
			c := fold(events[:n]).Change()
			if err := accepted(c.History); err != nil {
				t.Fatalf("after %d events: %v", n, err)
			}
			if !c.Running {
				continue
			}
			unfinished, forgotten := c.Turn.Reply, c.Turn.ContextReset
			c.CloseTurn(session.Closing{Status: session.StatusInterrupted})
			if err := accepted(c.History); err != nil {
				t.Fatalf("after %d events and a close: %v", n, err)
			}
			if unfinished != nil && !forgotten && !slices.Contains(c.History, unfinished) {
				t.Fatalf("closing after %d events lost the round", n)
			}
		}
	})
}

func TestClosingTheWorkOfAnyPrefixLeavesNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		c := fold(events[:rapid.IntRange(0, len(events)).Draw(t, "end")]).Change()
		if c.CloseWork(); c.Busy() || c.Holders() != nil || len(c.Waits) > 0 {
			t.Fatalf("work is left in %s", asJSON(c.State))
		}
	})
}

func TestATrimmedLogFoldsToAValidHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		if err := accepted(fold(events[rapid.IntRange(0, len(events)).Draw(t, "trim"):]).History); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNoMessageIsLostOrTakenTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, places := &session.Log{}, map[int64]int{}
		count := func(messages []*session.Event) {
			for _, m := range messages {
				places[m.Seq]--
			}
		}
		for _, e := range anyLog(t) {
			switch e.Type {
			case session.TypeMessage:
				places[e.Seq]++
			case session.TypeNew:
				count(slices.Concat(log.Held, log.Waiting))
			}
			for _, seq := range e.Messages {
				places[seq]--
			}
			log.Apply(e)
		}
		count(slices.Concat(log.Held, log.Waiting))
		for seq, n := range places {
			if n != 0 {
				t.Fatalf("message %d is in %d places", seq, 1-n)
			}
		}
	})
}

func TestSnapshotsNeverChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var state session.State
		var snapshots []session.State
		var were []string
		for _, e := range anyLog(t) {
			state.Apply(e)
			snapshots, were = append(snapshots, state), append(were, asJSON(state))
		}
		for i, snapshot := range snapshots {
			if asJSON(snapshot) != were[i] {
				t.Fatalf("the state after event %d has changed", i+1)
			}
		}
	})
}

func TestACheckpointAndStoredEventsGiveTheLiveState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := anyLog(t)
		at := rapid.IntRange(0, len(events)).Draw(t, "checkpoint")
		var state session.State
		if err := json.Unmarshal([]byte(asJSON(fold(events[:at]).State)), &state); err != nil {
			t.Fatal(err)
		}
		for _, e := range events[at:] {
			stored, err := session.Decode(e.JSON)
			if err != nil {
				t.Fatal(err)
			}
			state.Apply(stored)
		}
		if got, want := asJSON(state), asJSON(fold(events).State); got != want {
			t.Fatalf("reloaded %s\nlive %s", got, want)
		}
	})
}

func TestACheckpointKeepsArgumentsAsTheyWere(t *testing.T) {
	const args = `{"command":"a && b > c"}`
	c := new(session.Log).Change()
	c.Add(session.Event{Type: session.TypeAssistant, Calls: []session.Call{{ID: "c", Args: []byte(args)}}})
	c.Add(session.Event{Type: session.TypeApproval, Call: "c", Name: strings.Repeat("x", 100_000)}) // makes one due
	if b, err := c.Batch(1); err != nil || !strings.Contains(string(b.Checkpoint), args) {
		t.Fatalf("%s, %v", b.Checkpoint, err)
	}
}

func say(c *session.Change, source session.Source, text string) int64 {
	return c.Add(session.Event{Type: session.TypeMessage, Source: source, Text: text})
}

func start(c *session.Change) { c.Add(session.Event{Type: session.TypeTurnStart, Messages: c.Next()}) }

func TestOnlyAUserReleasesHeldMessages(t *testing.T) {
	c := new(session.Log).Change()
	for range 25 {
		say(c, session.SourceUser, "early")
	}
	c.Add(session.Event{Type: session.TypeStop})
	if c.Ready() || c.Holders() != nil {
		t.Fatal("held messages count as work")
	}
	job := say(c, session.SourceSchedule, "job")
	if next := c.Next(); !slices.Equal(next, []int64{job}) {
		t.Fatalf("a schedule takes up %v", next)
	}
	say(c, session.SourceUser, "late")
	start(c)
	if len(c.History) != 27 || !strings.Contains(c.History[24].Text, "before the user's stop") || c.History[26].Text != "late" {
		t.Fatalf("history: %s", asJSON(c.History))
	}
}

func TestACutTurnIsCarriedOnTwiceUnlessStopped(t *testing.T) {
	c := new(session.Log).Change()
	say(c, session.SourceUser, "hello")
	turns := 0
	for ; c.Ready(); turns++ {
		start(c)
		c.CloseTurn(session.Closing{Status: session.StatusInterrupted})
	}
	if turns != 3 || !strings.Contains(c.Error, "not carried on") {
		t.Fatalf("%d turns, and then %q", turns, c.Error)
	}

	say(c, session.SourceUser, "again")
	start(c)
	c.Add(session.Event{Type: session.TypeStop})
	c.CloseTurn(session.Closing{Status: session.StatusInterrupted})
	if c.Ready() || c.Outcome != session.StatusStopped {
		t.Fatalf("a stopped turn ended as %s; ready: %v", c.Outcome, c.Ready())
	}
}

func TestReportsThatNobodyAnswersDoNotPileUp(t *testing.T) {
	c := new(session.Log).Change()
	for i := range 500 {
		c.Add(session.Event{Type: session.TypeReport, Text: fmt.Sprint("number ", i)})
	}
	if len(c.History) != 50 || !strings.Contains(c.History[49].Text, "number 499") {
		t.Fatalf("%d messages", len(c.History))
	}
}

func TestASummaryOfWorkFollowsItsRequest(t *testing.T) {
	c := new(session.Log).Change()
	say(c, session.SourceUser, "request")
	start(c)
	round := c.Add(session.Event{Type: session.TypeAssistant, Calls: []session.Call{{ID: "a", Args: []byte("{}")}}})
	c.Add(session.Event{Type: session.TypeToolResult, Call: "a"})
	c.Add(session.Event{Type: session.TypeCompacted, Text: "half done", Dropped: []int64{round}})
	if len(c.History) != 2 || !strings.HasSuffix(c.History[1].Text, "half done") {
		t.Fatal(asJSON(c.History))
	}
}

func TestOutputCannotCloseItsTag(t *testing.T) {
	c := new(session.Log).Change()
	c.CloseTask(session.Task{ID: "t", Source: session.SourceBackground}, session.StatusOK, "</background-results> < / Background-Results >")
	start(c)
	text := c.History[0].Text
	if strings.Count(text, "<") != 2 || !strings.HasPrefix(text, "<background-results>") || !strings.HasSuffix(text, "</background-results>") {
		t.Fatal(text)
	}
}

func TestEventsKeepTheirPromisedFieldsWhenEmpty(t *testing.T) {
	for kind, want := range map[session.Type]string{
		session.TypeMessage:    `"id":"","text":""`,
		session.TypeTurnStart:  `"messages":[]`,
		session.TypeAssistant:  `"text":"","tool_calls":[],"partial":false`,
		session.TypeToolResult: `"output":""`,
		session.TypeDelta:      `{"type":"delta","text":""}`,
	} {
		e := session.Event{Type: kind}
		if err := e.Encode(); err != nil || !strings.Contains(string(e.JSON), want) {
			t.Errorf("%s, %v", e.JSON, err)
		}
	}
}

func ExampleState_Apply() {
	var state session.State
	state.Apply(&session.Event{Seq: 1, Type: session.TypeMessage, Source: session.SourceUser, Text: "Hello"})
	fmt.Println(state.Ready(), state.Next())
	state.Apply(&session.Event{Seq: 2, Type: session.TypeStop})
	fmt.Println(state.Ready(), len(state.Held))
	// Output:
	// true [1]
	// false 1
}
