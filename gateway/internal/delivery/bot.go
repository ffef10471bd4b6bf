package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery/richtext"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	keptIDs    = 1024 // of the latest messages; the store knows the older ones
	keptPaces  = 4096 // chats whose last call is remembered
	maxReplies = 100  // that wait for one chat
)

// bot is the hub's side of one channel. To the channel it is the [channel.Inbox].
type bot struct {
	app   channel.Channel
	info  channel.Info
	store session.Store
	files func() attach.Service
	loop  *agentloop.Loop
	log   *slog.Logger

	calls, edits, refusals *rate.Limiter
	waiters                errgroup.Group // a goroutine for each entry of queue

	// mu is taken under the agent loop's locks, so the loop is never called with it held.
	mu       sync.Mutex
	status   Status
	tenure   *tenure // nil unless this node holds the bot
	queue    []*waiter
	couriers map[channel.Chat]*courier
	paces    *simplelru.LRU[string, *rate.Limiter]
	seen     *simplelru.LRU[messageKey, struct{}]
}

// tenure is one period in which this node holds the bot.
type tenure struct {
	ctx      context.Context
	closing  <-chan struct{} // closed when couriers are to deliver what is left
	couriers sync.WaitGroup
}

func newBot(c channel.Channel, store session.Store, log *slog.Logger) *bot {
	info := c.Info()
	info.MaxText = cmp.Or(info.MaxText, 4000)
	b := &bot{
		app: c, info: info, store: store, log: log.With("channel", info.Name),
		calls:    rate.NewLimiter(cmp.Or(info.Calls, rate.Inf), 1),
		edits:    rate.NewLimiter(cmp.Or(info.Edits, rate.Inf), 1),
		refusals: rate.NewLimiter(1, 20),
		status:   Status{Name: info.Name, State: StateStandby, Since: time.Now()},
		couriers: map[channel.Chat]*courier{},
	}
	b.waiters.SetLimit(maxQueued)
	b.paces, _ = simplelru.NewLRU[string, *rate.Limiter](keptPaces, nil) // fails only for a size below 1
	b.seen, _ = simplelru.NewLRU[messageKey, struct{}](keptIDs, nil)
	return b
}

func (b *bot) record(name string) string { return "channel/" + b.info.Name + "/" + name }

func (b *bot) run(ctx context.Context, loop *agentloop.Loop) {
	b.loop = loop
	session.Hold(ctx, b.store, "channel/"+b.info.Name, func(held context.Context) {
		delivering, abort := context.WithCancel(context.WithoutCancel(held))
		defer abort()
		t := &tenure{ctx: delivering, closing: held.Done()}
		b.setTenure(t, StateConnecting)

		journal := &follower{bot: b}
		var following sync.WaitGroup
		following.Go(func() { journal.run(held) })
		b.listen(held)
		_ = b.waiters.Wait() // none fails
		following.Wait()

		defer time.AfterFunc(flushTime, abort).Stop()
		if shuttingDown := ctx.Err() != nil; shuttingDown {
			journal.finish(delivering)
		} else {
			abort() // the lease is lost, and another node delivers
		}
		b.setTenure(nil, StateStandby)
		t.couriers.Wait()

		b.mu.Lock()
		defer b.mu.Unlock()
		clear(b.couriers)
	})
}

func (b *bot) setTenure(t *tenure, state State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tenure, b.status = t, Status{Name: b.info.Name, State: state, Since: time.Now()}
}

// listen keeps the channel connected until ctx ends.
func (b *bot) listen(ctx context.Context) {
	for pause := newBackoff(); ; {
		err := cmp.Or(b.app.Listen(ctx, b), errors.New("the connection has ended"))
		if ctx.Err() != nil {
			return
		}
		cause := b.mask(err)
		b.mu.Lock()
		last := b.status
		if b.status.Error = cause; last.State != StateRetrying {
			b.status.State, b.status.Since = StateRetrying, time.Now()
		}
		b.mu.Unlock()
		if cause != last.Error {
			b.log.Error("the chat app is not connected; retrying", "error", cause)
		}
		if last.State == StateConnected && time.Since(last.Since) > 10*time.Second {
			pause.Reset()
		}
		asked, _ := errors.AsType[channel.RetryAfter](err)
		if !wait.Sleep(ctx, max(time.Duration(asked), pause.NextBackOff())) {
			return
		}
	}
}

// Connected implements [channel.Inbox].
func (b *bot) Connected(name string) {
	b.mu.Lock()
	changed := b.status.State != StateConnected
	if changed {
		b.status.State, b.status.Since, b.status.Bot, b.status.Error = StateConnected, time.Now(), name, ""
	}
	b.mu.Unlock()
	if changed {
		b.log.Info("the chat app is connected", "bot", name)
	}
}

// wake has a chat's session followed until all of it is delivered.
// seq names the event that has just been committed, or is 0.
func (b *bot) wake(chat channel.Chat, seq int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.courierFor(chat, seq); c != nil {
		c.nudge()
	}
}

// tell wakes a chat in which someone has written. The reply, if there is one,
// is not in the log, and is posted after all that is.
func (b *bot) tell(chat channel.Chat, reply string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.courierFor(chat, 0)
	if c == nil {
		return
	}
	if reply != "" && len(c.replies) < maxReplies {
		c.replies = append(c.replies, b.split(channel.Plain(reply))...)
	}
	c.addressed.Store(true)
	c.nudge()
}

// courierFor starts a chat's courier if it has none and this node holds the bot. The caller holds b.mu.
func (b *bot) courierFor(chat channel.Chat, seq int64) *courier {
	if t := b.tenure; t != nil && b.couriers[chat] == nil {
		c := &courier{bot: b, chat: chat, key: b.keyOf(chat), woken: make(chan struct{}, 1)}
		b.couriers[chat] = c
		t.couriers.Go(func() {
			if c.awaitImport(t, seq) {
				c.run(t.ctx, t.closing)
			}
		})
	}
	return b.couriers[chat]
}

// split cuts a text into the platform's posts.
func (b *bot) split(text channel.Text) []channel.Text { return richtext.Split(text, b.info.MaxText) }

// mask returns the text of err without the channel's secrets.
func (b *bot) mask(err error) string {
	text := err.Error()
	for _, secret := range b.info.Secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return session.Excerpt(text, 500)
}

func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.3, MaxInterval: 30 * time.Second}
}
