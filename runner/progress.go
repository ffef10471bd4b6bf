package runner

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// A round is stale if an earlier one of the turn made the same calls and got the same
// results. Polling that sees a change is not. These count stale rounds in a row.
const (
	staleFailures = 2 // close the turn, if none of their calls worked
	staleWarning  = 2 // get the model a warning
	staleLimit    = 4 // close the turn
)

// minPause is how long a round must take to count as a wait. A model that waits between
// its looks at something slow is not stuck, so the count of stale rounds begins anew.
const minPause = 5 * time.Second

// round is a reply with calls, followed by their results.
type round []*session.Message

// checkProgress returns why the turn is going nowhere, or "" if it may go on.
func (t *turn) checkProgress() string {
	rounds := roundsSince(t.session.State(), t.paused)
	stale, failing := 0, 0
	for i, r := range slices.Backward(rounds) {
		if stale == staleLimit || !slices.ContainsFunc(rounds[:i], r.equal) {
			break
		}
		if failing == stale && r.failed() {
			failing++
		}
		stale++
	}
	switch {
	case failing >= staleFailures:
		return "the same call failed again and again"
	case stale >= staleLimit:
		return fmt.Sprintf("it repeated its calls %d times with no new result", stale)
	case stale == staleWarning:
		t.tellLater(Notice{Text: "The model is repeating its calls with no new result, and has been told so.",
			Note: "[You are repeating calls whose results do not change. Do something else, or answer.]"})
	}
	return ""
}

// roundsSince returns the turn's rounds after seq, and after the newest message that it took up.
func roundsSince(state *session.State, seq int64) (rounds []round) {
	history := state.History
	for i, m := range slices.Backward(history) {
		if m.Seq <= max(seq, state.Turn.Seq) || slices.Contains(state.Request, m.Seq) {
			break
		}
		if end := i + 1 + len(m.Calls); len(m.Calls) > 0 && end <= len(history) {
			rounds = append(rounds, history[i:end])
		}
	}
	slices.Reverse(rounds)
	return rounds
}

func (r round) equal(other round) bool {
	sameCall := func(a, b session.Call) bool { return a.Name == b.Name && bytes.Equal(a.Args, b.Args) }
	sameResult := func(a, b *session.Message) bool {
		return a.Text == b.Text && session.ImageBytes(a.Images) == session.ImageBytes(b.Images)
	}
	return slices.EqualFunc(r[0].Calls, other[0].Calls, sameCall) && slices.EqualFunc(r[1:], other[1:], sameResult)
}

func (r round) failed() bool {
	return !slices.ContainsFunc(r[1:], func(result *session.Message) bool { return !result.Failed })
}
