package runner

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// A round is stale if an earlier one of the turn made the same calls and got the same
// results. Polling that sees a change is not. These count stale rounds in a row.
const (
	staleFailures = 2 // close the turn, if none of their calls worked
	staleWarning  = 2 // get the model a warning
	staleLimit    = 4 // close the turn
)

// round is a reply with calls, followed by their results.
type round []*session.Message

// checkProgress returns why the turn is going nowhere, or "" if it may go on.
func (t *turn) checkProgress() string {
	rounds := roundsSinceRequest(t.session.State())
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

// roundsSinceRequest returns the turn's rounds after the newest message that it took up.
func roundsSinceRequest(state *session.State) (rounds []round) {
	history := state.History
	for i, m := range slices.Backward(history) {
		if m.Seq < state.Turn.Seq || slices.Contains(state.Request, m.Seq) {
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
