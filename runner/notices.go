package runner

import (
	"context"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// whyCut ends the sentence "The reply was cut short …".
var whyCut = map[End]string{
	EndLength:  "by the model's output limit",
	EndFilter:  "by the provider's content filter",
	EndBadCall: "by a malformed tool call",
	EndEarly:   "by the provider",
}

// whyEmpty ends the sentence "The turn was closed because …".
var whyEmpty = map[End]string{
	EndWhole:   "the model gave an empty reply",
	EndLength:  "the model reached its output limit (max_tokens) before it began to answer",
	EndFilter:  "the provider's content filter withheld the reply",
	EndBadCall: "the model's tool calls were malformed",
	EndEarly:   "the provider ended the reply before it began",
}

// tell stores each notice that has not been told in this turn, or is not in the history with its note.
func (t *turn) tell(ctx context.Context, notices ...Notice) error {
	for _, n := range notices {
		if slices.Contains(t.told, n.Text) {
			continue
		}
		t.told = append(t.told, n.Text)
		switch {
		case n.Note == "":
			if err := t.session.Record(ctx, n.event()); err != nil {
				return err
			}
		case !slices.ContainsFunc(t.session.State().History, func(m *session.Message) bool { return m.Text == n.Note }):
			t.tellLater(n)
		}
	}
	return nil
}

// tellLater stores a notice after the present reply and its calls. A note that came
// between a request and its reply would show the model a history that it never answered.
func (t *turn) tellLater(n Notice) { t.outcome.Notices = append(t.outcome.Notices, n.event()) }

func (t *turn) flushNotices(ctx context.Context) error {
	for ; len(t.outcome.Notices) > 0; t.outcome.Notices = t.outcome.Notices[1:] {
		if err := t.session.Record(ctx, t.outcome.Notices[0]); err != nil {
			return err
		}
	}
	return nil
}

func (n Notice) event() session.Event {
	return session.Event{Type: session.TypeNotice, Text: n.Text, Note: n.Note}
}
