package delivery

import (
	"context"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// importTime is how long a courier waits for an import to bring its position.
const importTime = 10 * time.Minute

// awaitImport keeps an import into a running gateway from being posted again. An
// import stores the events first, and the chats' positions last. It reports false if the tenure ends first.
func (c *courier) awaitImport(t *tenure, seq int64) bool {
	began := time.Now()
	for pause := newBackoff(); !c.addressed.Load() && time.Since(began) < importTime && c.importing(t.ctx, seq, t.began); {
		select {
		case <-c.woken:
		case <-time.After(pause.NextBackOff()):
		case <-t.closing:
			return false
		}
	}
	return true
}

// importing reports whether the chat has no position, and the event that was
// just committed as seq is older than a time, and so was written elsewhere.
func (c *courier) importing(ctx context.Context, seq int64, before time.Time) bool {
	if seq == 0 {
		return false
	}
	if stored, err := c.store.Get(ctx, c.positionName(c.key)); err != nil || stored.Value != nil {
		return false
	}
	for e, err := range session.Events(ctx, c.store, c.key, seq-1, seq) {
		return err == nil && e.Time.Before(before.Truncate(time.Millisecond))
	}
	return false
}
