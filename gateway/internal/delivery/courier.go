package delivery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	linger    = 5 * time.Second        // that a courier stays with an idle chat
	draftTick = 400 * time.Millisecond // an answer that is quicker than this comes as one post
)

// courier carries one session to its chat. It exists only while there is
// something to carry, so an idle chat costs nothing but its stored position.
type courier struct {
	*bot
	chat      channel.Chat
	key       session.Key
	woken     chan struct{}
	replies   []channel.Text // guarded by bot.mu
	addressed atomic.Bool    // someone has written in the chat

	at      *position // nil until it is loaded
	unsaved bool
	live    live
}

func (c *courier) nudge() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *courier) run(ctx context.Context, closing <-chan struct{}) {
	pause, failure := newBackoff(), ""
	for {
		before := c.progress()
		err := c.follow(ctx, closing)
		if ctx.Err() != nil || errors.Is(err, agentloop.ErrShutdown) {
			return // without retiring, so that the chat still counts as pending
		}
		if err == nil && c.retire() {
			return
		}
		if err == nil || errors.Is(err, agentloop.ErrDeleted) || errors.Is(err, agentloop.ErrBehind) {
			continue
		}
		if c.progress() != before {
			pause.Reset()
		}
		if cause := c.mask(err); cause != failure {
			failure = cause
			c.log.Warn("cannot deliver; retrying", "session", c.key, "error", cause)
		}
		wait.Sleep(ctx, pause.NextBackOff())
	}
}

func (c *courier) progress() int64 {
	if c.at == nil {
		return 0
	}
	return c.at.Seq
}

// retire removes a courier that is done, unless it has been woken since.
func (c *courier) retire() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.woken) > 0 {
		return false
	}
	delete(c.couriers, c.chat)
	return true
}

// working reports whether a turn is open and does not wait for an approval.
func (c *courier) working() bool {
	return c.live.head.Running && !slices.ContainsFunc(c.at.Questions, func(q question) bool { return q.Node == session.Nobody })
}

// follow delivers until the chat is idle. The feed tells only how far the log
// has come and what is being streamed: events are read from the stored position.
func (c *courier) follow(ctx context.Context, closing <-chan struct{}) error {
	feed, err := c.loop.Watch(ctx, c.key, c.nudge)
	if err != nil {
		return err
	}
	defer feed.Close()
	c.live = live{head: feed.Head, began: time.Now()}
	if err := c.load(ctx, feed.Head); err != nil {
		return err
	}
	drafts := time.NewTicker(draftTick)
	defer drafts.Stop()
	for last, tick := false, false; ; {
		if err := c.step(ctx, feed, tick); err != nil {
			return err
		}
		if last {
			return c.checkHead(ctx)
		}
		next := drafts.C
		if !c.working() {
			next = time.After(linger)
		}
		tick = false
		select {
		case <-c.woken:
		case <-next:
			if !c.working() {
				return c.checkHead(ctx)
			}
			tick = true
		case <-closing:
			last = true
		}
	}
}

// checkHead keeps the courier from retiring if its feed, which may come from another node, lags behind the store.
func (c *courier) checkHead(ctx context.Context) error {
	head, err := session.HeadOf(ctx, c.store, c.key)
	if err == nil && (head.Generation != c.at.Generation || head.Seq > c.at.Seq) {
		c.nudge()
	}
	return err
}

// step delivers what is new: events, then replies, then on a tick the answer so far.
func (c *courier) step(ctx context.Context, feed *agentloop.Feed, tick bool) error {
	c.mu.Lock()
	replies := c.replies // first, so that the events before them are in the feed
	c.mu.Unlock()
	frames, ended := feed.Take()
	for _, frame := range frames {
		c.live.apply(frame)
	}
	if ended != nil {
		return ended
	}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	for _, reply := range replies {
		if _, err := c.send(ctx, c.chat, channel.Post{Text: reply}); c.unlessRefused(err) != nil {
			return err
		}
		c.mu.Lock()
		c.replies = c.replies[1:]
		c.mu.Unlock()
	}
	if !c.working() {
		return nil
	}
	if len(c.at.Questions) == 0 {
		c.showTyping(ctx)
	}
	if !tick {
		return nil
	}
	return c.showDraft(ctx)
}

// unlessRefused gives up a post that can never arrive, so that it holds up no other. It stays in the log.
func (c *courier) unlessRefused(err error) error {
	if errors.Is(err, channel.ErrRefused) {
		c.log.Warn("the chat app refused a post", "session", c.key, "error", c.mask(err))
		return nil
	}
	return err
}
