package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

// buttonValue is the form of a button's value: whether it allows, then the
// generation and seq of its approval event. A call's id may be too long for it, or be used again.
const buttonValue = "%t %d %d"

// question is a post whose buttons wait to be pressed.
type question struct {
	Call string `json:"call"`
	ID   string `json:"id"`
	Text Text   `json:"text"`
}

// ask posts an approval, with all of the call's arguments and the buttons at the end.
func (c *courier) ask(ctx context.Context, e *session.Event) error {
	if err := c.dropDrafts(ctx, 0); err != nil {
		return err
	}
	text := Text{{Text: "Allow "}, {Text: e.Name, Style: Code}, {Text: "?\n"}, {Text: string(e.Args), Style: CodeBlock, Lang: "json"}}
	parts := text.Split(c.info.MaxText)
	return c.eachPart(ctx, parts, func(i int) error {
		post := Post{Text: parts[i]}
		if i == len(parts)-1 {
			post.Buttons = []Button{
				{Label: "Approve", Value: fmt.Sprintf(buttonValue, true, c.at.Generation, e.Seq)},
				{Label: "Deny", Value: fmt.Sprintf(buttonValue, false, c.at.Generation, e.Seq)},
			}
		}
		id, err := c.send(ctx, c.chat, post)
		if err == nil && post.Buttons != nil {
			c.at.Questions = append(c.at.Questions, question{e.Call, id, post.Text})
		}
		return err
	})
}

// settle takes the buttons from a call's question, however it was answered.
func (c *courier) settle(ctx context.Context, call string) error {
	i := slices.IndexFunc(c.at.Questions, func(q question) bool { return q.Call == call })
	if i < 0 {
		return nil
	}
	q := c.at.Questions[i]
	if err := c.edit(ctx, c.chat, q.ID, Post{Text: q.Text}); err != nil && !errors.Is(err, ErrRefused) {
		return err
	}
	c.at.Questions = slices.Delete(c.at.Questions, i, i+1)
	return nil
}

// decide acts on a pressed button.
func (b *bot) decide(ctx context.Context, m Message) error {
	allow, err := b.press(ctx, b.info.key(m.Chat), m.Button)
	notice := "Denied"
	switch {
	case errors.Is(err, session.ErrInvalid):
		b.tell(m.Chat, "That call no longer waits for approval.")
		return nil
	case err != nil:
		return err
	case allow:
		notice = "Approved"
	}
	if !m.direct() {
		notice += " by " + cmp.Or(m.Name, m.Sender)
	}
	b.tell(m.Chat, notice+".")
	return nil
}

// press answers the approval that a button was made for, and never a later one.
func (b *bot) press(ctx context.Context, key session.Key, value string) (allow bool, err error) {
	var generation, seq int64
	if _, err := fmt.Sscanf(value, buttonValue, &allow, &generation, &seq); err != nil {
		return false, session.ErrInvalid
	}
	state, err := b.loop.State(ctx, key)
	if err != nil {
		return false, err
	}
	if state.Generation != generation || seq <= state.Turn.Seq {
		return false, session.ErrInvalid
	}
	for e, err := range session.Events(ctx, b.store, key, seq-1, seq) {
		if err != nil {
			return false, err
		}
		if e.Type == session.TypeApproval {
			return allow, b.loop.Decide(ctx, key, agentloop.Decision{Seq: e.Seq, Allow: allow})
		}
	}
	return false, session.ErrInvalid
}
