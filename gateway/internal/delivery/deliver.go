package delivery

import (
	"context"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery/richtext"
	"github.com/pulsegate/pulsegate/session"
)

// maxBacklog is how far back delivery starts in a log that has no position, so that an imported one is not replayed.
const maxBacklog = 24 * time.Hour

// position is how far a session has been delivered. It is stored after every new post.
type position struct {
	Generation int64      `json:"generation"`
	From       time.Time  `json:"from"`                // older events are passed over
	Seq        int64      `json:"seq"`                 // of the last event that is done
	Parts      int        `json:"parts,omitempty"`     // of the next event that are done
	Drafts     []draft    `json:"drafts,omitempty"`    // the posts of the answer under way
	Questions  []question `json:"questions,omitempty"` // the posts that have buttons
}

func (b *bot) positionName(key session.Key) string { return b.record("position/" + key.String()) }

// position returns the position in a session's present log, and whether the store has it in that form.
func (b *bot) position(ctx context.Context, head session.Head) (p position, stored bool, err error) {
	p, err = session.ReadRecord[position](ctx, b.store, b.positionName(head.Key))
	if err != nil {
		return p, false, err
	}
	fits := !p.From.IsZero() && p.Seq <= head.Seq
	if fits && p.Generation == head.Generation {
		return p, true, nil
	}
	if fits {
		fits, err = b.predates(ctx, head.Key, p)
	}
	if !fits {
		p = position{From: time.Now().Add(-maxBacklog)}
	}
	p.Generation = head.Generation
	return p, false, err
}

// load reads the position, unless the courier has it: its own may be ahead of the store's.
func (c *courier) load(ctx context.Context, head session.Head) error {
	if c.at != nil && c.at.Generation == head.Generation {
		return nil
	}
	p, stored, err := c.position(ctx, head)
	if err == nil {
		c.at, c.unsaved = &p, !stored
	}
	return err
}

// save stores the position, even if ctx has just ended, since what is posted must not be posted again.
func (c *courier) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	err := session.UpdateRecord(ctx, c.store, c.positionName(c.key), func(p *position) error {
		*p = *c.at
		return nil
	})
	c.unsaved = err != nil
	return err
}

// catchUp delivers the events that lie between the position and the head.
func (c *courier) catchUp(ctx context.Context) error {
	head := c.live.head
	if c.unsaved && head.Seq > 0 {
		if err := c.skipForkedHistory(ctx); err != nil {
			return err
		}
		if err := c.save(ctx); err != nil {
			return err
		}
	}
	for e, err := range session.Events(ctx, c.store, c.key, c.at.Seq, head.Seq) {
		if err == nil && !e.Time.Before(c.at.From) {
			err = c.deliver(ctx, e)
		}
		if err != nil {
			return err
		}
		changed := c.unsaved || c.at.Parts > 0
		c.at.Seq, c.at.Parts = e.Seq, 0
		if changed || e.Seq == head.Seq && !head.Running {
			if err := c.save(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *courier) deliver(ctx context.Context, e *session.Event) error {
	switch e.Type {
	case session.TypeAssistant:
		return c.answer(ctx, e)
	case session.TypeReport:
		return c.sayWithFiles(ctx, richtext.Markdown(e.Text), e.Files)
	case session.TypeApproval:
		return c.ask(ctx, e)
	case session.TypeDecision, session.TypeToolResult:
		if err := c.settle(ctx, e); err != nil || len(e.Files) == 0 {
			return err
		}
		return c.sayWithFiles(ctx, nil, e.Files)
	case session.TypeNotice:
		return c.say(ctx, channel.Text{{Text: e.Text, Style: channel.Italic}})
	case session.TypeTaskEnd:
		if e.Status == session.StatusAbandoned {
			return c.say(ctx, channel.Plain("Task "+e.Task+" did not end, and may still run."))
		}
	case session.TypeTurnEnd:
		return c.endTurn(ctx, e)
	}
	return nil
}

// endTurn says why a turn has not ended well. The operator's detail goes only to the owner's own chat.
func (c *courier) endTurn(ctx context.Context, e *session.Event) error {
	if err := c.dropDrafts(ctx, 0); err != nil || e.Error == "" {
		return err
	}
	text := "The turn failed: " + e.Error
	if e.Status == session.StatusStopped {
		text = "The turn was stopped: " + e.Error
	}
	if c.key.User == session.Owner {
		text += "\n" + e.Detail
	}
	return c.say(ctx, channel.Plain(text))
}

// answer turns the drafts into the final text.
func (c *courier) answer(ctx context.Context, e *session.Event) error {
	text := richtext.Markdown(e.Text)
	if e.Partial && e.Text != "" {
		text = append(text, channel.Span{Text: "\n(cut short)", Style: channel.Italic})
	}
	parts := c.split(text)
	if len(parts) == 0 {
		return nil // only calls; the drafts serve the next reply
	}
	err := c.eachPart(ctx, len(parts), func(i int) error { return c.putDraft(ctx, i, parts[i]) })
	if err == nil {
		err = c.dropDrafts(ctx, len(parts))
	}
	if err == nil {
		c.at.Drafts = nil
	}
	return err
}

func (c *courier) say(ctx context.Context, text channel.Text) error {
	return c.sayWithFiles(ctx, text, nil)
}

// eachPart posts those parts of an event that are not done yet. The last is saved along with the event's seq.
func (c *courier) eachPart(ctx context.Context, parts int, post func(i int) error) error {
	for c.at.Parts < parts {
		if err := c.unlessRefused(post(c.at.Parts)); err != nil {
			return err
		}
		if c.at.Parts++; c.at.Parts < parts {
			if err := c.save(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
