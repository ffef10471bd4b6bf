package shell

import (
	"sync"
	"time"
)

// clock counts down a command's time, and stands still while a person is being asked.
type clock struct {
	mu       sync.Mutex
	timer    *time.Timer // nil if there is no limit
	deadline time.Time
	left     time.Duration // while it stands still
	pauses   int
}

func startClock(limit time.Duration) *clock {
	if limit == 0 {
		return new(clock)
	}
	return &clock{timer: time.NewTimer(limit), deadline: time.Now().Add(limit)}
}

func (c *clock) expired() <-chan time.Time {
	if c.timer == nil {
		return nil
	}
	return c.timer.C
}

// pause stops the clock until resume is called. Pauses may overlap.
func (c *clock) pause() (resume func()) {
	if c.timer == nil {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left = time.Until(c.deadline)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pauses--; c.pauses == 0 {
			c.timer.Reset(c.left)
			c.deadline = time.Now().Add(c.left)
		}
	}
}
