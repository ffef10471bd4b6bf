package provider

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

const (
	askAgainAfter = 10 * time.Minute // a local server may be restarted with another window
	askSoonAfter  = time.Minute      // for one that failed to answer, or cuts prompts in silence

	// The limit on a reply, for an API that needs one.
	usualOutput   = 32_000 // a higher one would count against some rate limits
	unknownOutput = 8192   // if the server does not say what the model can write
	leastOutput   = 1024
)

// limits are what a server says of a model. What it does not say is 0.
type limits struct {
	window, output int
	cuts           bool // the server cuts a longer prompt without an error
	unloaded       bool // the server can tell the window only once it has loaded the model
	expires        time.Time
}

// maxOutput returns the limit for a reply that has free tokens of the window left.
func (l limits) maxOutput(free int) int {
	return min(cmp.Or(l.output, unknownOutput), usualOutput, max(free, leastOutput))
}

// limitCache holds the server's last answer.
type limitCache struct {
	last   atomic.Pointer[limits]
	asking chan struct{} // held by the one caller that asks
}

func (c *limitCache) get() limits {
	if last := c.last.Load(); last != nil {
		return *last
	}
	return limits{}
}

// Window returns the size of the model's context window in tokens: as configured, or
// as the server tells, or else [runner.DefaultWindow]. It may have to ask the server.
func (m *Model) Window(ctx context.Context) int { return m.window(m.currentLimits(ctx, false)) }

func (m *Model) window(l limits) int {
	window := cmp.Or(m.config.ContextWindow, l.window, runner.DefaultWindow)
	if l.cuts && l.window > 0 {
		return min(window, l.window)
	}
	return window
}

// currentLimits asks the server unless it has answered lately. With load, it may wait for the server to load the model.
func (m *Model) currentLimits(ctx context.Context, load bool) limits {
	current := func() (limits, bool) {
		l := m.limits.get()
		return l, time.Now().Before(l.expires) && (!l.unloaded || !load)
	}
	last, fresh := current()
	if fresh || last.window > 0 && len(m.limits.asking) > 0 { // the old answer will do meanwhile
		return last
	}
	select {
	case m.limits.asking <- struct{}{}:
		defer func() { <-m.limits.asking }()
	case <-ctx.Done():
		return last
	}
	last, fresh = current()
	if fresh {
		return last
	}
	found, lasts := m.discover(ctx, load)
	if ctx.Err() != nil {
		return last
	}
	if found.window == 0 {
		found.window, found.output, found.cuts = last.window, last.output, last.cuts
	}
	found.expires = time.Now().Add(lasts)
	m.limits.last.Store(&found)
	return found
}

// atLimit reports whether a reply has used up max_tokens, or the window that the server has told.
func (m *Model) atLimit(u session.Usage) bool {
	limit, window := int64(m.config.MaxTokens), int64(m.limits.get().window)
	return limit > 0 && u.Output >= limit || window > 0 && u.Total() >= window-1 // the last token may not be counted
}
