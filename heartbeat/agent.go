package heartbeat

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"
)

// State is a copy of what a [Manager] knows of an agent.
type State struct {
	Agent    string
	Running  bool // the manager is started, and the agent is enabled and not paused
	Paused   bool
	Degraded bool // the agent paused itself, after too many errors

	Ticks, Actions       int64
	LastTick, LastAction time.Time
	ConsecutiveErrors    int
	LastError            string
	Problem              Problem // as the last assessment found it
}

// agent is an agent's loop: a timer, and a goroutine only while it beats.
// The manager's mu guards it, and is held for the methods in this file.
type agent struct {
	m        *Manager
	cfg      Config
	hours    hours
	strategy Strategy

	state       State
	failedTurns int // the consecutive errors that only a successful turn clears

	ctx     context.Context // nil unless the loop is started
	cancel  context.CancelFunc
	timer   *time.Timer // nil unless it ticks
	beating bool        // maybe still for a loop that has been ended
	woken   bool
}

func (a *agent) snapshot() State {
	state := a.state
	state.Running = a.timer != nil
	return state
}

// start starts the loop if it should run. The first sleep counts from lastTick, unless that is zero.
func (a *agent) start(lastTick time.Time) {
	if !a.m.started || !a.cfg.Enabled {
		return
	}
	if a.ctx == nil {
		a.ctx, a.cancel = context.WithCancel(context.Background())
		a.m.opts.Log.Info("heartbeat started", "agent", a.cfg.Agent, "interval", a.cfg.Interval)
	}
	if a.timer == nil && !a.state.Paused {
		var timer *time.Timer
		timer = time.AfterFunc(a.sleep(lastTick), func() { a.tick(&timer) })
		a.timer = timer
	}
	a.serveWake()
}

func (a *agent) sleep(lastTick time.Time) time.Duration {
	sleep := a.cfg.Interval
	if !lastTick.IsZero() {
		sleep = min(sleep, max(0, sleep-time.Since(lastTick)))
	}
	return sleep + rand.N(a.cfg.Jitter+1)
}

// serveWake starts the beat that a wake has asked for, if the agent is free.
func (a *agent) serveWake() {
	if a.woken && !a.beating && a.ctx != nil {
		a.woken = false
		go a.begin(nil).run()
	}
}

func (a *agent) stop() {
	a.stopTicking()
	if a.ctx != nil {
		a.cancel()
		a.ctx = nil
		a.m.opts.Log.Info("heartbeat stopped", "agent", a.cfg.Agent)
	}
}

func (a *agent) stopTicking() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

func (a *agent) pause() {
	a.state.Paused = true
	a.stopTicking()
}

func (a *agent) resume() {
	a.state.Paused, a.state.Degraded = false, false
	a.keepErrors(0)
	a.start(time.Time{})
}

// keepErrors clears all errors but those of n failed turns.
func (a *agent) keepErrors(n int) {
	a.failedTurns, a.state.ConsecutiveErrors = n, n
	if n == 0 {
		a.state.LastError = ""
	}
}

// active reports whether a time is within the agent's active hours.
func (a *agent) active(t time.Time) bool {
	hours := a.hours
	if a.cfg.Timezone == "" && a.m.opts.Zone != nil {
		hours.zone = cmp.Or(a.m.opts.Zone(), hours.zone)
	}
	return hours.contains(t)
}
