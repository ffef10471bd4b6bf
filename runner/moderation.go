package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/pulsegate/pulsegate/session"
)

// maxSearches is how many refused messages are sought one by one. Then all suspects go at once.
const maxSearches = 3

// sender makes a request of messages. A trial only asks whether they are accepted.
type sender func(ctx context.Context, messages []*session.Message, trial bool) error

// withoutModerated sends messages. What the provider's moderation refuses would fail
// every later request too, so it is found, taken out of the context for good, and told.
func (t *turn) withoutModerated(ctx context.Context, messages []*session.Message, send sender) error {
	for search := 1; ; search++ {
		refusal := send(ctx, messages, false)
		if !errors.Is(refusal, ErrModerated) || search > maxSearches {
			return refusal
		}
		t.session.Reset()
		if send(ctx, messages, true) == nil {
			continue // it goes by chance or by the answer, so no message can be blamed
		}
		t.session.Notice("The provider's moderation refuses something in this conversation. Looking for it.")
		refused, err := findModerated(ctx, messages, send)
		if err != nil {
			return err
		}
		if search < maxSearches {
			refused = refused[len(refused)-1:]
		}
		if err := t.withhold(ctx, refused, refusal); err != nil {
			return err
		}
		messages = cleared(messages, refused)
	}
}

// findModerated returns the fewest of the likeliest messages without which the
// rest are accepted, by bisection. The last of them is certain to be refused.
func findModerated(ctx context.Context, messages []*session.Message, send sender) ([]*session.Message, error) {
	var results, others []*session.Message
	for _, m := range slices.Backward(messages) {
		if m.Role == session.RoleTool {
			results = append(results, m)
		} else {
			others = append(others, m)
		}
	}
	suspects := slices.Concat(results, others)
	failure := send(ctx, cleared(messages, suspects), true)
	if errors.Is(failure, ErrModerated) || len(suspects) == 0 {
		return nil, fmt.Errorf("%w even without its messages; check the agent's prompt and memory, or choose another /model", cmp.Or(failure, ErrModerated))
	}
	last := sort.Search(len(suspects)-1, func(i int) bool {
		if failure != nil {
			return true
		}
		err := send(ctx, cleared(messages, suspects[:i+1]), true)
		if !errors.Is(err, ErrModerated) {
			failure = err
		}
		return err == nil
	})
	return suspects[:last+1], failure
}

// withhold takes messages out of the context. It fails if that leaves nothing to answer.
func (t *turn) withhold(ctx context.Context, refused []*session.Message, refusal error) error {
	request := seqs(t.request())
	if err := t.recordCompaction(ctx, session.Event{Cleared: seqs(refused)}); err != nil {
		return err
	}
	kept := func(seq int64) bool { return !slices.Contains(seqs(refused), seq) }
	if t.session.State().Turn.Answers && len(request) > 0 && !slices.ContainsFunc(request, kept) {
		return fmt.Errorf("%w because of your message, which is no longer sent; put it another way", refusal)
	}
	what := fmt.Sprint(len(refused), " messages")
	if m := refused[0]; len(refused) == 1 {
		kind := map[session.Role]string{session.RoleTool: "tool result", session.RoleUser: "message", session.RoleAssistant: "reply"}[m.Role]
		what = fmt.Sprintf("the %s that begins %q", kind, session.Excerpt(m.Text, 60))
	}
	return t.tell(ctx, Notice{
		Text: "The provider's moderation refuses " + what + ", which the model no longer sees.",
		Note: fmt.Sprintf("[The provider's moderation refused earlier content (event %d), which was removed. Do not fetch or write it again.]", refused[0].Seq),
	})
}

// cleared returns a copy of messages in which some have lost their content.
func cleared(messages, some []*session.Message) []*session.Message {
	gone := seqs(some)
	messages = slices.Clone(messages)
	for i, m := range messages {
		if _, found := slices.BinarySearch(gone, m.Seq); found {
			messages[i] = m.Cleared()
		}
	}
	return messages
}
