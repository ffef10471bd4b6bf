package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// compactNow serves /compact.
func (t *turn) compactNow(ctx context.Context) error {
	space, err := t.space()
	if err != nil {
		return err
	}
	return t.compact(ctx, space, true)
}

// compact makes the history fit its space, with as much to spare as the current
// request allows. Old tool output goes first; if that is not enough, or if all
// is set, older messages give way to a summary. A failure changes nothing.
func (t *turn) compact(ctx context.Context, space space, all bool) error {
	room := space.room
	if err := t.refuseOversized(ctx, room-summaryTokens(room)-64); err != nil {
		return err
	}
	history := t.history(space)
	if cleared, ok := clearOutput(history, room/2); ok && !all {
		return t.recordCompaction(ctx, session.Event{Cleared: cleared})
	}
	keep := room / 2
	if all {
		keep = 0
	}
	old := t.oldest(history, keep)
	if len(old) == 0 {
		return nil
	}
	t.session.Notice("Summarising the earlier conversation to free the context window.")
	var summary string
	err := t.withoutModerated(ctx, old, func(ctx context.Context, old []*session.Message, _ bool) (err error) {
		summary, err = t.summarise(ctx, old, room)
		return err
	})
	if err != nil {
		return fmt.Errorf("summarising the conversation (/new starts afresh): %w", err)
	}
	return t.recordCompaction(ctx, session.Event{Text: summary, Dropped: seqs(old)})
}

func (t *turn) recordCompaction(ctx context.Context, e session.Event) error {
	if len(e.Cleared)+len(e.Dropped) == 0 {
		return nil
	}
	e.Type = session.TypeCompacted
	return t.session.Record(ctx, e)
}

// request returns the messages that the turn is to answer.
func (t *turn) request() (messages []*session.Message) {
	state := t.session.State()
	for _, m := range state.History {
		if slices.Contains(state.Request, m.Seq) {
			messages = append(messages, m)
		}
	}
	return messages
}

// refuseOversized takes the largest of the request's messages out of the
// context until the rest fit, and fails if that leaves nothing to answer.
func (t *turn) refuseOversized(ctx context.Context, limit int) error {
	request := t.request()
	slices.SortStableFunc(request, func(a, b *session.Message) int { return cmp.Compare(Tokens(b), Tokens(a)) })
	size, n := Tokens(request...), 0
	for rest := size; rest > limit && n < len(request); n++ {
		rest -= Tokens(request[n]) - Tokens(request[n].Cleared())
	}
	if n == 0 {
		return nil
	}
	if err := t.recordCompaction(ctx, session.Event{Cleared: seqs(request[:n])}); err != nil {
		return err
	}
	err := fmt.Errorf("the message is too large for the model's context window (about %d tokens, with room for %d); "+
		"shorten it, or put it in a file in the workspace", size, limit)
	if n < len(request) {
		return t.tell(ctx, Notice{Text: fmt.Sprintf("%d of the messages were left out: %v.", n, err)})
	}
	return err
}

// clearOutput picks the oldest results without which the history fits limit. It spares the newest round.
func clearOutput(history []*session.Message, limit int) (cleared []int64, ok bool) {
	size := Tokens(history...)
	var picked []*session.Message
	for _, m := range history[:seenByModel(history)] {
		if size <= limit {
			break
		}
		if m.Role != session.RoleTool {
			continue
		}
		if gain := Tokens(m) - Tokens(m.Cleared()); gain > 0 {
			picked, size = append(picked, m), size-gain
		}
	}
	return seqs(picked), size <= limit
}

// seenByModel returns how many messages there are up to and including the model's last reply.
func seenByModel(history []*session.Message) int {
	n := len(history)
	for n > 0 && history[n-1].Role != session.RoleAssistant {
		n--
	}
	return n
}

// oldest returns what must go so that only the request and, within limit, the newest whole rounds are left.
func (t *turn) oldest(history []*session.Message, limit int) []*session.Message {
	request := t.request()
	others := slices.DeleteFunc(slices.Clone(history), func(m *session.Message) bool { return slices.Contains(request, m) })
	size, cut := Tokens(request...), len(others)
	for i, m := range slices.Backward(others) {
		size += Tokens(m)
		if size > limit {
			break
		}
		if m.Role != session.RoleTool {
			cut = i
		}
	}
	return others[:cut]
}

// seqs returns the messages' seqs in ascending order, as a compacted event lists them.
func seqs(messages []*session.Message) (list []int64) {
	for _, m := range messages {
		list = append(list, m.Seq)
	}
	slices.Sort(list)
	return list
}
