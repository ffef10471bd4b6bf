package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/internal/guard"
)

// attempt is one assessment, and the turn that may follow. An agent has one at a time.
type attempt struct {
	Tick
	agent    *agent
	ctx      context.Context
	strategy Strategy
	timer    *time.Timer // that set it off; nil after a wake
}

// tick counts a tick, and assesses it if the agent is free. The timer is read under the lock that it was set under.
func (a *agent) tick(timer **time.Timer) {
	a.m.mu.Lock()
	if *timer != a.timer { // it fired as it was stopped
		a.m.mu.Unlock()
		return
	}
	a.state.Ticks, a.state.LastTick = a.state.Ticks+1, time.Now()
	var next *attempt
	if !a.beating && a.active(a.state.LastTick) {
		next = a.begin(a.timer)
	} else {
		a.timer.Reset(a.sleep(time.Time{}))
	}
	name, ticks := a.cfg.Agent, a.state.Ticks
	a.m.mu.Unlock()

	a.m.opts.Log.Debug("heartbeat tick", "agent", name, "tick", ticks)
	if next != nil {
		next.run()
	}
}

// begin returns an attempt, which must be run. The manager's mu is held.
func (a *agent) begin(timer *time.Timer) *attempt {
	a.beating = true
	a.m.beats.Add(1)
	return &attempt{
		Tick:  Tick{Config: a.cfg, State: a.snapshot(), Log: a.m.opts.Log, woken: timer == nil},
		agent: a, ctx: a.ctx, strategy: a.strategy, timer: timer,
	}
}

func (t *attempt) run() {
	defer t.end()
	a := t.agent
	busy := !t.woken && a.m.loop.Busy(t.ctx, t.State)
	var prompt string
	var err error
	if !busy {
		prompt, err = t.assess()
	}
	current := t.update(func() {
		if t.timer != nil && t.timer == a.timer { // ticks go on during the turn, to be counted and skipped
			a.timer.Reset(a.sleep(time.Time{}))
		}
		if !busy {
			a.state.Problem = t.Problem
		}
		if prompt != "" {
			a.state.Actions, a.state.LastAction = a.state.Actions+1, time.Now()
		} else if !busy && err == nil { // that shows that the strategy works, and nothing about turns
			a.keepErrors(a.failedTurns)
		}
	})
	switch {
	case err != nil:
		t.fail(err, 0)
	case current && prompt != "":
		if err := t.act(prompt); err == nil {
			t.update(func() { a.keepErrors(0) })
		} else if !errors.Is(err, ErrStopped) {
			t.fail(err, 1)
		}
	}
}

func (t *attempt) end() {
	m := t.agent.m
	defer m.beats.Done()
	m.mu.Lock()
	defer m.mu.Unlock()
	t.agent.beating = false
	t.agent.serveWake()
}

// update changes the agent, unless its loop has been ended since the attempt began.
func (t *attempt) update(change func()) (current bool) {
	m := t.agent.m
	m.mu.Lock()
	before := t.agent.snapshot()
	current = t.ctx == t.agent.ctx
	if current {
		change()
	}
	after := t.agent.snapshot()
	m.mu.Unlock()
	if after != before && m.opts.OnChange != nil {
		m.opts.OnChange(t.ctx, before, after)
	}
	return current
}

// assess runs the strategy, and returns the prompt to act on, if any.
func (t *attempt) assess() (_ string, err error) {
	defer guard.Catch(&err)
	ctx, cancel := context.WithTimeout(t.ctx, t.Config.CheckTimeout)
	defer cancel()
	if err := t.strategy.BuildContext(ctx, &t.Tick); err != nil {
		return "", fmt.Errorf("building the context: %w", err)
	}
	if t.woken {
		t.Reason = ReasonWake
	} else if act, err := t.strategy.ShouldAct(ctx, &t.Tick); err != nil {
		return "", fmt.Errorf("deciding whether to act: %w", err)
	} else if !act {
		return "", nil
	}
	prompt, err := t.strategy.BuildPrompt(ctx, &t.Tick)
	if err != nil {
		return "", fmt.Errorf("building the prompt: %w", err)
	}
	return prompt, nil
}

func (t *attempt) act(prompt string) (err error) {
	defer guard.Catch(&err)
	m, limit := t.agent.m, t.Config.ExecutionTimeout
	beat := Beat{Config: t.Config, Prompt: prompt, Reason: cmp.Or(t.Reason, ReasonWork)}
	if m.opts.LoopTimesOut {
		return m.loop.Act(t.ctx, beat)
	}
	ctx, cancel := context.WithTimeoutCause(t.ctx, limit, fmt.Errorf("the turn timed out after %v", limit))
	defer cancel()
	err = m.loop.Act(ctx, beat)
	return cmp.Or(context.Cause(ctx), err)
}

// fail counts an error, which stands for so many failed turns, and pauses the agent at its limit.
func (t *attempt) fail(err error, turns int) {
	a := t.agent
	var state State
	var pauses bool
	if !t.update(func() {
		a.failedTurns += turns
		a.state.ConsecutiveErrors++
		a.state.LastError = err.Error()
		pauses = !a.state.Paused && a.state.ConsecutiveErrors >= a.cfg.MaxConsecutiveErrors
		if pauses {
			a.state.Degraded = true
			a.pause()
		}
		state = a.snapshot()
	}) {
		return
	}
	opts := &a.m.opts
	opts.Log.Warn("heartbeat failed", "agent", state.Agent, "errors", state.ConsecutiveErrors, "error", err)
	if pauses {
		opts.Log.Error("heartbeat paused", "agent", state.Agent, "errors", state.ConsecutiveErrors, "error", err)
	}
}
