package agentloop

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

var (
	errStopped = errors.New("stopped")
	errClosed  = errors.New("the turn is no longer open")
)

// turn is the turn that this node runs for a session. To the runner it is the session.
type turn struct {
	owner     *owner
	lease     session.Lease
	opened    *session.State  // the session when the turn began
	ctx       context.Context // ends with the turn
	cancel    context.CancelCauseFunc
	slot      slot
	began     time.Time
	workspace string
	spoke     bool // some text has been streamed

	storing sync.WaitGroup // until the write of its start has returned
	void    atomic.Bool    // that write failed
}

func (o *owner) newTurn(opened *session.State, lease session.Lease) *turn {
	ctx, cancel := context.WithCancelCause(o.loop.turns.ctx)
	t := &turn{owner: o, lease: lease, opened: opened, ctx: ctx, cancel: cancel, began: time.Now()}
	t.slot = slot{slots: o.loop.slots, user: o.key.User, origin: &t.opened.Origin, expire: cancel}
	return t
}

// start makes t the session's turn and starts its goroutine. The owner's mu is held.
func (t *turn) start() {
	o := t.owner
	if t.opened.Turn.Stopped || o.stopping != nil {
		t.cancel(errStopped)
	}
	o.turn = t
	run := func(context.Context) { t.run() }
	if o.spawn(o.loop.turns, run) {
		return
	}
	t.cancel(ErrShutdown) // its start was stored just as turns ended, so it only gets closed
	if !o.spawn(o.loop.waiters, run) {
		o.turn = nil // or not even that, as in a crash
	}
}

func (t *turn) run() {
	o := t.owner
	stop := context.AfterFunc(t.lease.Context, func() { t.cancel(session.ErrLeaseLost) })
	var outcome runner.Outcome
	err := guard.Recover(func() (err error) {
		outcome, err = t.work(t.ctx)
		return err
	})
	stop()
	t.cancel(nil)
	if t.storing.Wait(); !t.void.Load() {
		t.end(outcome, err)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.turn = nil; !t.open(&o.log.State) { // one whose end could not be stored would only fail again
		o.dispatch()
	}
}

func (t *turn) work(ctx context.Context) (runner.Outcome, error) {
	cfg := &t.owner.loop.cfg
	if err := t.slot.take(ctx); err != nil {
		return runner.Outcome{}, err
	}
	defer t.slot.leave()
	cfg.Observer.GotSlot(time.Since(t.began))
	agent, err := cfg.Agent(ctx, t.opened)
	if err != nil {
		return runner.Outcome{}, err
	}
	t.workspace = agent.Workspace
	if extra := t.opened.Origin.Prompt; extra != "" {
		agent.Prompt += "\n\n" + extra
	}
	return runner.Run(ctx, agent, t)
}

// open reports whether s still has this turn open.
func (t *turn) open(s *session.State) bool {
	return !t.void.Load() && s.Running && s.Turn.Seq == t.opened.Turn.Seq && s.Turn.Node == t.lease.Node && s.Generation == t.opened.Generation
}

// update changes the session, provided that the turn is still open and still this node's.
func (t *turn) update(decide func(*change) error) error {
	return t.owner.update(context.Background(), func(c *change) error {
		if !t.open(&c.State) || c.node != t.lease.Node {
			return errClosed
		}
		return decide(c)
	})
}

func (t *turn) State() *session.State {
	if now := t.owner.state(); now.Seq >= t.opened.Seq {
		return now
	}
	return t.opened // which is still being stored
}

// Record waits out a failure of the store for a call's result, which could not be had again.
func (t *turn) Record(_ context.Context, e session.Event) error {
	if e.Type != session.TypeToolResult {
		return t.update(func(c *change) error { c.Add(e); return nil })
	}
	return t.owner.loop.persist(t.ctx, t.owner.key, func(context.Context) error {
		return t.update(func(c *change) error {
			if call, open := c.Call(e.Call); open && call.Result == nil {
				c.Add(e)
			}
			return nil
		})
	})
}

func (t *turn) Inject(_ context.Context, all bool) error {
	if len(t.State().Waiting) == 0 {
		return nil
	}
	return t.update(func(c *change) error {
		next := c.NextResults()
		if all {
			next = c.Next()
		}
		if len(next) > 0 && !c.Turn.Stopped {
			c.Add(session.Event{Type: session.TypeInjected, Messages: next})
		}
		return nil
	})
}

func (t *turn) Bind(call session.Call) (tools.Call, error) {
	if t.lease.Expired() {
		return tools.Call{}, session.ErrLeaseLost
	}
	return tools.Call{Call: call, Session: t.owner.key, Agent: t.opened.Agent, Origin: t.opened.Origin.Source, Expiry: t.lease.Expiry, Host: host{t, call}}, nil
}

func (t *turn) Text(text string) {
	if !t.spoke {
		t.spoke = true
		t.owner.loop.cfg.Observer.FirstToken(time.Since(t.began))
	}
	t.stream(func(o *owner) {
		o.signalDelta(len(o.answer), text)
		o.extend(text)
	})
}

func (t *turn) Reset() {
	t.stream(func(o *owner) {
		o.show("")
		o.signalDelta(0, "")
	})
}

func (t *turn) Reasoning(text string) { t.emit(session.Event{Type: session.TypeReasoning, Text: text}) }
func (t *turn) Notice(text string)    { t.emit(session.Event{Type: session.TypeNotice, Text: text}) }

// host is a turn as one of its calls sees it.
type host struct {
	*turn
	call session.Call
}

func (t host) Progress(text string) {
	t.emit(session.Event{Type: session.TypeProgress, Call: t.call.ID, Text: text})
}

func (t *turn) emit(frame session.Event) {
	t.stream(func(o *owner) {
		o.signal(Signal{Frame: &frame})
		o.emit(frame)
	})
}

// stream sends live frames, unless the turn has been closed.
func (t *turn) stream(send func(*owner)) {
	t.storing.Wait()
	o := t.owner
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.turn == t && t.open(&o.log.State) {
		send(o)
	}
}
