package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/session"
)

// buttonValue is the form of a button's value: its choice, then the generation and
// seq of its approval event. A call's id may be too long for it, or be used again.
const buttonValue = "%s %d %d"

// The choices. Buttons that are already posted hold these words.
const (
	choiceOnce   = "true"
	choiceAlways = "always"
	choiceDeny   = "false"
)

// outcomes says what each choice has done.
var outcomes = map[string]string{choiceOnce: "Approved", choiceAlways: "Approved always", choiceDeny: "Denied"}

// question is a post whose buttons wait to be pressed, and what its approval event says.
type question struct {
	ID   string       `json:"id"`
	Text channel.Text `json:"text"`

	Call string       `json:"call"`
	Name string       `json:"name,omitempty"`
	Host string       `json:"host,omitempty"`
	Node session.Node `json:"node,omitempty"`
}

// endedBy reports whether a decision or a call's result ends the wait. That of running work outlasts the result.
func (q question) endedBy(e *session.Event) bool {
	if e.Type == session.TypeDecision {
		return e.Call == q.Call && e.Host == q.Host
	}
	return e.Call == q.Call && q.Node == session.Nobody
}

// ask posts an approval, with all of the call's arguments and the buttons at the end.
func (c *courier) ask(ctx context.Context, e *session.Event) error {
	if err := c.dropDrafts(ctx, 0); err != nil {
		return err
	}
	button := func(label, choice string) channel.Button {
		return channel.Button{Label: label, Value: fmt.Sprintf(buttonValue, choice, c.at.Generation, e.Seq)}
	}
	text := channel.Text{{Text: "Allow "}, {Text: e.Name, Style: channel.Code}}
	buttons := []channel.Button{button("Approve", choiceOnce), button("Deny", choiceDeny)}
	if e.Host != "" {
		text = append(text, channel.Text{{Text: " to reach "}, {Text: e.Host, Style: channel.Code}}...)
		buttons = []channel.Button{button("Once", choiceOnce), button("Always", choiceAlways), button("Deny", choiceDeny)}
	}
	parts := c.split(append(text, channel.Text{{Text: "?\n"}, {Text: string(e.Args), Style: channel.CodeBlock, Lang: "json"}}...))
	return c.eachPart(ctx, len(parts), func(i int) error {
		post := channel.Post{Text: parts[i]}
		if i == len(parts)-1 {
			post.Buttons = buttons
		}
		id, err := c.send(ctx, c.chat, post)
		if err == nil && post.Buttons != nil {
			c.at.Questions = append(c.at.Questions, question{ID: id, Text: post.Text, Call: e.Call, Name: e.Name, Host: e.Host, Node: e.Node})
		}
		return err
	})
}

// settle takes the buttons from the questions that e ends, and says so if nobody has answered them.
func (c *courier) settle(ctx context.Context, e *session.Event) error {
	for {
		i := slices.IndexFunc(c.at.Questions, func(q question) bool { return q.endedBy(e) })
		if i < 0 {
			return nil
		}
		q := c.at.Questions[i]
		if err := c.edit(ctx, c.chat, q.ID, channel.Post{Text: q.Text}); err != nil && !errors.Is(err, channel.ErrRefused) {
			return err
		}
		for _, part := range c.split(channel.Plain(q.unanswered(e))) {
			if _, err := c.send(ctx, c.chat, channel.Post{Text: part}); c.unlessRefused(err) != nil {
				return err
			}
		}
		c.at.Questions, c.unsaved = slices.Delete(c.at.Questions, i, i+1), true
	}
}

// unanswered says what has become of the question, or returns "" if e is a person's answer.
func (q question) unanswered(e *session.Event) string {
	subject := "The approval for " + cmp.Or(q.Host, q.Name, "that call")
	switch {
	case e.Expired:
		return subject + " has expired."
	case e.Type != session.TypeDecision, e.Status == session.StatusCancelled:
		return subject + " was cancelled."
	}
	return ""
}

// decide acts on a pressed button.
func (b *bot) decide(ctx context.Context, m channel.Message) error {
	outcome, err := b.press(ctx, b.keyOf(m.Chat), m.Button)
	switch {
	case errors.Is(err, session.ErrInvalid):
		outcome = "That call no longer waits for approval"
	case err != nil:
		return err
	case !isDirect(m):
		outcome += " by " + cmp.Or(m.Name, m.Sender)
	}
	b.tell(m.Chat, outcome+".")
	return nil
}

// press answers the approval that a button was made for, and never another.
func (b *bot) press(ctx context.Context, key session.Key, value string) (outcome string, err error) {
	var choice string
	var generation, seq int64
	if _, err := fmt.Sscanf(value, buttonValue, &choice, &generation, &seq); err != nil || outcomes[choice] == "" || seq <= 0 {
		return "", session.ErrInvalid
	}
	state, err := b.loop.State(ctx, key)
	if err != nil {
		return "", err
	}
	if state.Generation != generation {
		return "", session.ErrInvalid
	}
	return outcomes[choice], b.loop.Decide(ctx, key, agentloop.Decision{Seq: seq, Allow: choice != choiceDeny, Always: choice == choiceAlways})
}
