package delivery

import (
	"context"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/internal/wait"
)

// maxQueued bounds the messages that wait for files, over all chats. A further one holds up the bot.
const maxQueued = 64

// waiter is a message that waits for files: its own, or those of an earlier message of its chat.
type waiter struct {
	chat         channel.Chat
	stopFetching context.CancelCauseFunc
	done         chan struct{}
}

// enqueue has m taken in the background if it must wait for files, and reports
// whether it must. So a download or transcription holds up no other chat, and a stop in its own ends it.
func (b *bot) enqueue(ctx context.Context, m channel.Message, ack func()) bool {
	b.mu.Lock()
	ahead := slices.DeleteFunc(slices.Clone(b.queue), func(w *waiter) bool { return w.chat != m.Chat })
	if len(ahead)+len(m.Files) == 0 || m.Button != "" {
		b.mu.Unlock()
		return false
	}
	fetching, stopFetching := context.WithCancelCause(ctx)
	own := &waiter{m.Chat, stopFetching, make(chan struct{})}
	b.queue = append(b.queue, own)
	b.mu.Unlock()

	if attach.IsStop(m.Text) {
		for _, w := range ahead {
			w.stopFetching(attach.ErrStopped)
		}
	}
	b.waiters.Go(func() error {
		defer b.dequeue(own)
		for _, w := range ahead {
			<-w.done
		}
		for pause := newBackoff(); ctx.Err() == nil; wait.Sleep(ctx, pause.NextBackOff()) {
			wanted, err := b.wants(ctx, m) // again, since much can change during a download
			if wanted {
				err = b.take(ctx, fetching, m)
			}
			if err == nil {
				ack()
				break
			}
			if ctx.Err() == nil {
				b.log.Warn("cannot store a message; retrying", "error", b.mask(err))
			}
		}
		return nil
	})
	return true
}

func (b *bot) dequeue(w *waiter) {
	w.stopFetching(nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = slices.DeleteFunc(b.queue, func(other *waiter) bool { return other == w })
	close(w.done)
}

func (b *bot) queued(chat channel.Chat) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.queue, func(w *waiter) bool { return w.chat == chat })
}
