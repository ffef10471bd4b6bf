package delivery

import (
	"context"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// importTime is the longest that a courier waits for an import to bring its position.
const importTime = 10 * time.Minute

// awaitImport keeps an import into a running gateway from being posted again: it
// stores the events first, and the chats' positions last. An imported event is old
// when it is committed and any other is new, so a chat without a position waits for
// one as long as the event seq is old. It reports whether to deliver; at a shutdown, only a new event is.
func (c *courier) awaitImport(t *tenure, seq int64) bool {
	if seq == 0 {
		return true
	}
	var patience <-chan time.Time
	for pause := newBackoff(); !c.addressed.Load() && !c.hasPosition(t.ctx); {
		if patience == nil {
			patience = time.After(min(c.age(t.ctx, seq), importTime))
		}
		select {
		case <-patience:
			return true
		case <-t.closing:
			return c.age(t.ctx, seq) < flushTime
		case <-c.woken:
		case <-time.After(pause.NextBackOff()):
		}
	}
	return true
}

func (c *courier) hasPosition(ctx context.Context) bool {
	stored, err := c.store.Get(ctx, c.positionName(c.key))
	return err == nil && stored.Value != nil
}

// age returns how long ago an event was made, or 0 if it cannot be read.
func (c *courier) age(ctx context.Context, seq int64) time.Duration {
	for e, err := range session.Events(ctx, c.store, c.key, seq-1, seq) {
		if err == nil {
			return time.Since(e.Time)
		}
	}
	return 0
}
