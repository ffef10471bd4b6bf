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

// Tokens are estimated from bytes, on the high side for prose and code, since
// no one tokenizer fits all models. A provider's refusal corrects a low guess.
const (
	bytesPerToken    = 3
	tokensPerMessage = 8
	tokensPerImage   = 1500
	minRoom          = 512
	maxRefusals      = 4 // each "too long" from the provider halves the room
)

// ask requests a reply to the history, compacted first if it has to be. A
// note follows the history in this request only.
func (t *turn) ask(ctx context.Context, offered []tools.Tool, note string) (Reply, error) {
	room, err := t.room()
	if err != nil {
		return Reply{}, err
	}
	if err := t.clearImages(ctx); err != nil {
		return Reply{}, err
	}
	for refusals := 0; ; refusals++ {
		history, err := t.fit(ctx, room, refusals > 0)
		var reply Reply
		if err == nil {
			if note != "" {
				history = append(slices.Clip(history), &session.Message{Role: session.RoleUser, Text: note})
			}
			reply, err = t.complete(ctx, Request{t.Prompt, history, offered}, t.session)
		}
		if !errors.Is(err, ErrTooLong) {
			return reply, err
		}
		if refusals == maxRefusals {
			return Reply{}, fmt.Errorf("%w; context_window (%d) may be more than the model has", err, t.Window)
		}
		t.session.Reset()
		half := min(room, Tokens(t.history(room)...)) / 2
		if refusals < maxRefusals-1 { // the request itself is given up last
			half = max(half, min(room, Tokens(t.request()...)*5/4+minRoom))
		}
		room = max(half, minRoom)
	}
}

// room is how many tokens of the window are left for the history.
func (t *turn) room() (int, error) {
	fixed := Request{System: t.Prompt, Tools: t.Tools}.Tokens()
	reply := cmp.Or(t.MaxOutput, min(t.Window/8, 8192))
	if room := t.Window - fixed - reply; room >= minRoom {
		return room, nil
	}
	return 0, fmt.Errorf("a context_window of %d tokens is too small: the prompt and tool schemas take about %d, and the reply %d; "+
		"raise it or give the agent fewer tools", t.Window, fixed, reply)
}

// fit returns a history of at most room tokens, and a shorter one than before if that was refused.
func (t *turn) fit(ctx context.Context, room int, refused bool) ([]*session.Message, error) {
	history := t.history(room)
	fits := Tokens(history...) <= room
	if fits && !refused {
		return history, nil
	}
	if err := t.compact(ctx, room, fits); err != nil {
		return nil, err
	}
	return t.history(room), nil
}

// history returns the session's history with no result above a quarter of the room.
func (t *turn) history(room int) []*session.Message {
	history, limit := t.session.State().History, room/4*bytesPerToken
	tooLong := func(m *session.Message) bool { return m.Role == session.RoleTool && len(m.Text) > limit }
	if !slices.ContainsFunc(history, tooLong) {
		return history
	}
	history = slices.Clone(history)
	for i, m := range history {
		if tooLong(m) {
			short := *m
			short.Text = clip(m.Text, limit)
			history[i] = &short
		}
	}
	return history
}

// Tokens estimates how much of a context window the request takes.
func (r Request) Tokens() int {
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema()) + 64
	}
	return size/bytesPerToken + Tokens(r.Messages...)
}

// Tokens estimates how much of a context window messages take.
func Tokens(messages ...*session.Message) (n int) {
	for _, m := range messages {
		n += tokensPerMessage + m.TextSize()/bytesPerToken + len(m.Images)*tokensPerImage
	}
	return n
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
