package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery/richtext"
	"github.com/pulsegate/pulsegate/session"
)

const (
	typingEvery = 4 * time.Second
	typingTime  = 2 * time.Second // that a call for the indicator may hold up a chat

	// placeholder stands for an answer that has no text yet. In a chat with
	// no typing indicator it is posted after placeholderAfter of silence.
	placeholder      = "…"
	placeholderAfter = 1500 * time.Millisecond
)

// draft is a post that shows one part of an answer while that is being written.
type draft struct {
	ID   string       `json:"id"` // "" if the post was refused
	text channel.Text // what it shows; unknown after a restart
}

// live is what a courier knows of its session beyond the stored events.
type live struct {
	head     session.Head
	answer   []byte    // streamed since the last assistant event
	began    time.Time // the time of that event, or of the turn's start
	refused  bool      // a draft of this answer was
	typed    time.Time // when the indicator was last shown
	noTyping bool
}

func (l *live) apply(e *session.Event) {
	switch e.Type {
	case session.TypeDelta:
		if e.Reset {
			l.answer = nil
		}
		l.answer = append(l.answer, e.Text...)
	case session.TypeTurnStart, session.TypeAssistant, session.TypeTurnEnd:
		*l = live{head: l.head, began: time.Now(), noTyping: l.noTyping}
	}
	if e.Seq > 0 {
		l.head.Apply(e)
	}
}

// showTyping keeps the indicator up until there is a draft. A failure matters to nobody.
func (c *courier) showTyping(ctx context.Context) {
	typist, ok := c.app.(channel.Typist)
	if !ok || c.live.noTyping {
		c.live.noTyping = true
		return
	}
	if len(c.at.Drafts) > 0 || time.Since(c.live.typed) < typingEvery {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, typingTime)
	defer cancel()
	c.live.noTyping = errors.Is(typist.Typing(ctx, c.chat), errors.ErrUnsupported)
	c.live.typed = time.Now()
}

// showDraft brings the first part that is out of date up to the answer so far, if the limits have room.
func (c *courier) showDraft(ctx context.Context) error {
	if _, ok := c.app.(channel.Editor); !ok || c.live.refused || !c.idle(c.chat, len(c.at.Drafts) > 0) {
		return nil
	}
	parts := c.split(richtext.Markdown(string(c.live.answer)))
	if len(parts) == 0 && (len(c.at.Drafts) > 0 || c.live.noTyping && time.Since(c.live.began) > placeholderAfter) {
		parts = []channel.Text{channel.Plain(placeholder)}
	}
	for i, part := range parts {
		if i < len(c.at.Drafts) && slices.Equal(part, c.at.Drafts[i].text) {
			continue
		}
		err := c.putDraft(ctx, i, part)
		if c.live.refused = errors.Is(err, channel.ErrRefused); err != nil || !c.unsaved {
			return c.unlessRefused(err)
		}
		return c.save(ctx)
	}
	return c.dropDrafts(ctx, len(parts))
}

// putDraft makes the post of part i show text. One that cannot be edited, as when a person has deleted it, is posted anew.
func (c *courier) putDraft(ctx context.Context, i int, text channel.Text) error {
	for len(c.at.Drafts) <= i {
		c.at.Drafts = append(c.at.Drafts, draft{})
	}
	d, err := c.at.Drafts[i], channel.ErrRefused
	if slices.Equal(d.text, text) {
		return nil
	}
	if d.ID != "" {
		err = c.edit(ctx, c.chat, d.ID, channel.Post{Text: text})
	}
	if errors.Is(err, channel.ErrRefused) {
		d.ID, err = c.send(ctx, c.chat, channel.Post{Text: text})
		c.unsaved = true
	}
	if err == nil {
		c.at.Drafts[i] = draft{d.ID, text}
	}
	return err
}

// dropDrafts deletes all but the first n drafts, whose text the model has taken back.
func (c *courier) dropDrafts(ctx context.Context, n int) error {
	for last := len(c.at.Drafts) - 1; last >= n; last-- {
		if err := c.deletePost(ctx, c.chat, c.at.Drafts[last].ID); err != nil {
			return err
		}
		c.at.Drafts = c.at.Drafts[:last]
	}
	return nil
}
