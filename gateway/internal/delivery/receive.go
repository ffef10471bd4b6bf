package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

type messageKey struct {
	chat channel.Chat
	id   string
}

// Receive implements [channel.Inbox].
func (b *bot) Receive(ctx context.Context, m channel.Message, ack func()) error {
	// Both "!stop" and "/stop" are commands, since some platforms keep the slash to themselves.
	if name, ok := strings.CutPrefix(strings.TrimSpace(m.Text), "!"); ok && b.loop.IsCommand("/"+name) {
		m.Text = "/" + name
	}
	wanted, err := b.wants(ctx, m)
	if wanted {
		if b.enqueue(ctx, m, ack) {
			return nil
		}
		err = b.take(ctx, ctx, m)
	}
	if err != nil {
		return fmt.Errorf("storing a message: %w", err)
	}
	ack()
	return nil
}

func isDirect(m channel.Message) bool { return m.Chat.ID == m.Sender }

// wants reports whether m is new, for the bot, and from someone who may speak.
// Where the bot already takes part, a command needs no mention.
func (b *bot) wants(ctx context.Context, m channel.Message) (bool, error) {
	if b.repeated(m) {
		return false, nil
	}
	if !isDirect(m) && !m.Addressed && m.Button == "" {
		if !b.loop.IsCommand(m.Text) {
			return false, nil
		}
		if head, err := session.HeadOf(ctx, b.store, b.keyOf(m.Chat)); err != nil || head.Seq == 0 && !b.queued(m.Chat) {
			return false, err
		}
	}
	return b.admits(ctx, m)
}

func (b *bot) repeated(m channel.Message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return m.ID != "" && b.seen.Contains(messageKey{m.Chat, m.ID})
}

// take stores a message, or carries out a command or a button. It fails only if another
// attempt may succeed. Once fetching has ended, the message goes without its files.
func (b *bot) take(ctx, fetching context.Context, m channel.Message) (err error) {
	command := b.loop.IsCommand(m.Text)
	if m.Button != "" {
		err = b.decide(ctx, m)
	} else {
		err = b.submit(ctx, fetching, m, command)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil, errors.Is(err, agentloop.ErrUnavailable):
		return err
	// To hold back the acknowledgement of these would hold up every other chat, maybe for good.
	case command:
		b.tell(m.Chat, "That command failed: "+err.Error())
	case errors.Is(err, session.ErrInvalid), errors.Is(err, agentloop.ErrBusy):
		b.tell(m.Chat, "That message was not taken: "+err.Error())
	default:
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen.Add(messageKey{m.Chat, m.ID}, struct{}{})
	return nil
}

func (b *bot) submit(ctx, fetching context.Context, m channel.Message, command bool) error {
	in := agentloop.Input{Key: b.keyOf(m.Chat), ID: m.ID, Text: m.Text, Literal: !command}
	if in.Key.User == session.Owner {
		in.Agent = b.info.Access.Agent
	}
	if !command && len(m.Files) > 0 {
		if _, stored, err := b.store.Find(ctx, in.Key, in.ID); stored || err != nil {
			return err
		}
		var faults string
		if in.Files, faults = b.fetchFiles(fetching, in.Key.User, m.Files); ctx.Err() != nil {
			return ctx.Err()
		}
		if admitted, err := b.admits(ctx, m); !admitted { // they may have been removed during the download
			return err
		}
		if faults != "" {
			b.tell(m.Chat, faults)
			if in.Text == "" && len(in.Files) == 0 {
				return nil
			}
			in.Text += "\n\n[" + faults + "]" // so that the model does not make up what it cannot see
		}
	}
	if !command && !isDirect(m) {
		in.Text = session.Excerpt(cmp.Or(m.Name, m.Sender), 64) + ": " + in.Text
	}
	return b.loop.Send(attach.WithSlowWork(ctx, fetching), in, func(r agentloop.Receipt) { b.tell(m.Chat, r.Notice) })
}
