package agentloop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/slots"
	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

var errClosed = errors.New("the turn is no longer open")

// turn is one run of a turn on this node: from its start, or from an answer that
// it waited for, to its end or its next wait. To the runner it is the session.
type turn struct {
	draft
	owner  *owner
	lease  session.Lease
	opened *session.State  // the session when the run began
	ctx    context.Context // ends with the run
	cancel context.CancelCauseFunc

	slot      *slots.Slot
	workspace string
	worked    time.Duration // in all of the turn's runs; known when this one has ended

	asking    sync.Mutex
	questions []session.Event // are stored when the run ends
}

// startTurn begins the run that s gives to this node. At a shutdown it returns nil, and the sweep closes the turn.
func (o *owner) startTurn(s *session.State, lease session.Lease) *turn {
	t := &turn{owner: o, lease: lease, opened: s}
	t.draft = draft{owner: o, began: time.Now(), generation: s.Generation, after: s.Turn.Run}
	t.ctx, t.cancel = context.WithCancelCause(o.loop.turns.Context())
	if !o.start(o.loop.turns, t.run) {
		t.cancel(ErrShutdown)
		o.loop.Recheck(o.key)
		return nil
	}
	return t
}

func (t *turn) run() {
	stopWatching := context.AfterFunc(t.lease.Context, func() { t.cancel(session.ErrLeaseLost) })
	outcome, err := t.execute()
	stopWatching()

	if t.end(outcome, err) != nil {
		defer t.owner.loop.Recheck(t.owner.key) // the sweep closes it
	}
	t.owner.work.removeTurn()
	t.owner.RepeatChanged() // the write that ended this turn may have started the next
}

// execute holds a slot while the runner runs the turn.
func (t *turn) execute() (_ runner.Outcome, err error) {
	defer guard.Catch(&err)
	defer t.cancel(nil)
	cfg, origin := &t.owner.loop.cfg, t.opened.Origin
	limit := time.Duration(origin.Timeout * float64(time.Second))
	t.slot, err = t.owner.loop.slots.Take(t.ctx, slots.Claim{
		User: t.owner.key.User, Automatic: origin.Automatic(), Worked: t.opened.Turn.Worked, Limit: limit,
		Expire: func() { t.cancel(fmt.Errorf("the turn timed out after %v", limit)) },
	})
	if err != nil {
		return runner.Outcome{}, err
	}
	defer func() { t.worked = t.slot.Close() }()
	cfg.Observer.GotSlot(time.Since(t.began))

	agent, err := cfg.Agent(t.ctx, t.opened)
	if err != nil {
		return runner.Outcome{}, err
	}
	if origin.Prompt != "" {
		agent.Prompt += "\n\n" + origin.Prompt
	}
	agent.Model = withImages{agent.Model, cfg.Store, t.owner.key.User}
	t.workspace = agent.Workspace
	return runner.Run(t.ctx, agent, t)
}

// isOpen reports whether this run is still the session's.
func (t *turn) isOpen(s *session.State) bool {
	return s.Running && !s.Turn.Suspended && s.Turn.Run == t.opened.Turn.Run && s.Generation == t.opened.Generation
}

// update changes the session, provided that the run is still open and its
// lease still this node's. It works after a stop too, so that finished work is kept.
func (t *turn) update(ctx context.Context, decide func(*change) error) error {
	return t.owner.update(context.WithoutCancel(ctx), func(c *change) error {
		if !t.isOpen(&c.State) || c.Node != t.lease.Node {
			return errClosed
		}
		return decide(c)
	})
}

// State implements [runner.Session].
func (t *turn) State() *session.State { return t.owner.State() }

// Record implements [runner.Session].
func (t *turn) Record(ctx context.Context, e session.Event) error {
	if e.Type == session.TypeToolResult {
		return t.recordResult(e)
	}
	return t.update(ctx, func(c *change) error {
		if seq := c.Add(e); e.Type == session.TypeAssistant {
			c.OnStored(func() { t.clearDraft(seq) })
		}
		return nil
	})
}

// recordResult waits out a failure of the store, since a call's result could not be had again.
func (t *turn) recordResult(result session.Event) error {
	l, key := t.owner.loop, t.owner.key
	return l.persist(t.ctx, key, func(ctx context.Context) error {
		result, err := l.storeImages(ctx, key.User, result)
		if err != nil {
			return err
		}
		return t.update(ctx, func(c *change) error {
			if call, open := c.Call(result.Call); open && call.Result == nil {
				c.Add(result)
			}
			return nil
		})
	})
}

// Inject implements [runner.Session].
func (t *turn) Inject(ctx context.Context, all bool) error {
	next := (*session.State).NextResults
	if all {
		next = (*session.State).Next
	}
	if len(next(t.State())) == 0 {
		return nil
	}
	return t.update(ctx, func(c *change) error {
		if seqs := next(&c.State); len(seqs) > 0 && !c.Turn.Stopped {
			c.Add(session.Event{Type: session.TypeInjected, Messages: seqs})
		}
		return nil
	})
}

// Bind implements [runner.Session].
func (t *turn) Bind(call session.Call) (tools.Call, error) {
	if t.lease.Expired() {
		return tools.Call{}, session.ErrLeaseLost
	}
	return tools.Call{
		Call: call, Session: t.owner.key, Agent: t.opened.Agent, Origin: t.opened.Origin.Source,
		Expiry: t.lease.Expiry, Host: &host{turn: t, call: call},
	}, nil
}

// host is a turn as one of its calls sees it. It implements [tools.Host].
type host struct {
	*turn
	call    session.Call
	hasTask atomic.Bool // the call has started work that goes on beside the turn
}

func (h *host) Progress(text string) {
	h.show(session.TypeProgress, h.call.ID, text)
}
