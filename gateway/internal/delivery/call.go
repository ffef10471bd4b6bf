package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery/richtext"
	"github.com/pulsegate/pulsegate/internal/wait"
)

// callTime bounds one call to a platform.
const callTime = 30 * time.Second

// limits returns the limiters that a call for a chat must pass. The chat's own
// comes last, so that no other wait can bring two of its calls closer together.
func (b *bot) limits(chat channel.Chat, edit bool) (all []*rate.Limiter) {
	if edit {
		all = append(all, b.edits)
	}
	all = append(all, b.calls)
	if b.info.Pace == nil {
		return all
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	pace, ok := b.paces.Get(chat.ID)
	if !ok {
		pace = rate.NewLimiter(rate.Every(b.info.Pace(chat.ID)), 1)
		b.paces.Add(chat.ID, pace)
	}
	return append(all, pace)
}

// idle reports whether a call could be made at once. Drafts are shown only then, so they never queue ahead of answers.
func (b *bot) idle(chat channel.Chat, edit bool) bool {
	return !slices.ContainsFunc(b.limits(chat, edit), func(l *rate.Limiter) bool { return l.Limit() != rate.Inf && l.Tokens() < 1 })
}

// call calls the platform within its limits, and again for as long as it asks for a wait.
func (b *bot) call(ctx context.Context, chat channel.Chat, edit bool, do func(context.Context) error) error {
	for {
		for _, limit := range b.limits(chat, edit) {
			if err := limit.Wait(ctx); err != nil {
				return err
			}
		}
		bounded, cancel := context.WithTimeout(ctx, callTime)
		err := do(bounded)
		cancel()
		if asked, limited := errors.AsType[channel.RetryAfter](err); !limited || !wait.Sleep(ctx, max(time.Duration(asked), 100*time.Millisecond)) {
			return err
		}
	}
}

// post makes a call with a post. If that is refused, a style or a link may be why, so it tries without them.
func (b *bot) post(ctx context.Context, chat channel.Chat, edit bool, p channel.Post, do func(context.Context, channel.Post) error) error {
	attempt := func(ctx context.Context) error { return do(ctx, p) }
	err := b.call(ctx, chat, edit, attempt)
	if plain := richtext.Unstyled(p.Text); errors.Is(err, channel.ErrRefused) && !slices.Equal(plain, p.Text) {
		p.Text = plain
		err = b.call(ctx, chat, edit, attempt)
	}
	return err
}

func (b *bot) send(ctx context.Context, chat channel.Chat, p channel.Post) (id string, err error) {
	err = b.post(ctx, chat, false, p, func(ctx context.Context, p channel.Post) (err error) {
		id, err = b.app.Send(ctx, chat, p)
		return err
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.SendError = ""; err != nil {
		b.status.SendError = b.mask(err)
	}
	return id, err
}

// edit is refused by a channel that is no [channel.Editor].
func (b *bot) edit(ctx context.Context, chat channel.Chat, id string, p channel.Post) error {
	editor, ok := b.app.(channel.Editor)
	if !ok {
		return channel.ErrRefused
	}
	return b.post(ctx, chat, true, p, func(ctx context.Context, p channel.Post) error { return editor.Edit(ctx, chat, id, p) })
}

// deletePost deletes a post, if the platform lets it.
func (b *bot) deletePost(ctx context.Context, chat channel.Chat, id string) error {
	editor, ok := b.app.(channel.Editor)
	if !ok || id == "" {
		return nil
	}
	if err := b.call(ctx, chat, true, func(ctx context.Context) error { return editor.Delete(ctx, chat, id) }); !errors.Is(err, channel.ErrRefused) {
		return err
	}
	return nil
}
