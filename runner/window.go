package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	minRoom     = 512
	maxRefusals = 4 // each "too long" from the provider halves the room
)

// space is what the history may take of the context window.
type space struct {
	room   int     // in estimated tokens
	result int     // of those, for one tool result
	scale  float64 // the model's tokens to an estimated one
}

// space returns what is left for the history beside the prompt, the tools and the reply.
func (t *turn) space() (space, error) {
	fixed, scale := t.fixedTokens(t.offered), t.scale()
	room, unscaled := int(float64(t.maxInput())/scale)-fixed, t.maxInput()-fixed
	if room < minRoom && unscaled < minRoom {
		return space{}, fmt.Errorf("a context window of %d tokens is too small: the prompt and tool schemas take about %d, and the reply %d; "+
			"raise it (context_window, or at the server) or give the agent fewer tools", t.Window, fixed, t.Window-t.maxInput())
	}
	room = max(room, minRoom) // the scale may be that of a dense history, which a compaction takes away
	// The scale moves with each request. A result's limit must not, or the cached start would.
	return space{room: room, result: min(max(unscaled, minRoom)/4, room/2), scale: scale}, nil
}

// maxInput returns the tokens of the window that are not kept free for the reply.
// That gets half at most, since its limit may have been set without knowing the window.
func (t *turn) maxInput() int {
	return t.Window - min(cmp.Or(t.MaxOutput, min(t.Window/8, 8192)), t.Window/2)
}

// askFitted requests a reply to the history, compacted first if it has to be.
func (t *turn) askFitted(ctx context.Context, offered []tools.Tool, note string) (Reply, error) {
	space, err := t.space()
	if err != nil {
		return Reply{}, err
	}
	for refusals := 0; ; refusals++ {
		reply, err := t.askWithin(ctx, space, refusals > 0, offered, note)
		if !errors.Is(err, ErrTooLong) {
			return reply, err
		}
		t.session.Reset()
		if known, ok := errors.AsType[*WindowError](err); ok && known.Window < t.Window {
			t.Window = known.Window
			t.offerTools()
			if offered != nil {
				offered = t.offered
			}
			return t.askFitted(ctx, offered, note)
		}
		if refusals == maxRefusals {
			return Reply{}, fmt.Errorf("%w; context_window (%d) may be more than the model has", err, t.Window)
		}
		half := min(space.room, Tokens(t.history(space)...)) / 2
		if refusals < maxRefusals-1 { // the request itself is given up last
			half = max(half, min(space.room, Tokens(t.request()...)*5/4+minRoom))
		}
		space.room = max(half, minRoom)
		space.result = min(space.result, space.room/4)
	}
}

// fit returns a history that fits its space, and a shorter one than before if that was refused.
func (t *turn) fit(ctx context.Context, space space, refused bool) ([]*session.Message, error) {
	history := t.history(space)
	if fits := Tokens(history...) <= space.room; !fits || refused {
		var err error
		if history, err = t.shorten(ctx, space, fits); err != nil {
			return nil, err
		}
	}
	whole := t.session.State().History
	if slices.ContainsFunc(whole[seenByModel(whole):], space.clips) {
		return history, t.tell(ctx, Notice{Text: "A tool's result is too long for the model's context window, so the model sees only its start and its end."})
	}
	return history, nil
}

// shorten compacts the history and returns it. If the model cannot write a summary, the
// session keeps all, and the rest of the turn's requests go without the oldest messages.
func (t *turn) shorten(ctx context.Context, space space, all bool) ([]*session.Message, error) {
	if !t.noSummary {
		err := t.compact(ctx, space, all)
		if !errors.Is(err, errNoSummary) {
			return t.history(space), err
		}
		t.noSummary = true
	}
	history := t.history(space)
	gap := &session.Message{Role: session.RoleUser, Text: "[Older messages are left out to fit the context window.]"}
	old := t.oldest(history, space.room-Tokens(gap))
	rest := slices.DeleteFunc(slices.Clone(history), func(m *session.Message) bool { return slices.Contains(old, m) })
	return slices.Insert(rest, 0, gap), t.tell(ctx, Notice{Text: "The model could not write a whole summary, so it answers without the oldest messages. " +
		"They are kept, and the next turn tries again; a higher max_tokens or another /model may help."})
}

func (s space) clips(m *session.Message) bool {
	return m.Role == session.RoleTool && len(m.Text) > s.result*bytesPerToken
}

// history returns the session's history with each tool result cut to its limit.
func (t *turn) history(space space) []*session.Message {
	history := t.session.State().History
	if !slices.ContainsFunc(history, space.clips) {
		return history
	}
	history = slices.Clone(history)
	for i, m := range history {
		if space.clips(m) {
			short := *m
			short.Text = clip(m.Text, space.result*bytesPerToken)
			history[i] = &short
		}
	}
	return history
}

// clip keeps both ends of a text that is longer than limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = "\n[… left out to fit the context window …]\n"
	end := max(0, limit-len(gap)) / 2
	return strings.ToValidUTF8(text[:end]+gap+text[len(text)-end:], "")
}
