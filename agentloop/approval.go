package agentloop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func (t host) Ask(ctx context.Context, q tools.Question) (tools.Answer, error) {
	return t.Await(ctx, q)
}

func (t host) Await(ctx context.Context, q tools.Question) (tools.Answer, error) {
	err := t.approve(ctx, t.call, q)
	c, _ := t.State().Call(t.call.ID)
	return tools.Answer{Always: c.Always}, err
}

func (t *turn) approve(ctx context.Context, call session.Call, q tools.Question) error {
	if origin := t.opened.Origin; origin.Scratch && origin.Notify == nil {
		return fmt.Errorf("%w: a stateless request has nobody to ask", tools.ErrDenied)
	}
	return t.slot.lend(t.ctx, func() error {
		if err := t.Record(ctx, session.Event{Type: session.TypeApproval, Host: q.Host, Call: call.ID, Name: call.Name, Args: call.Args}); err != nil {
			return err
		}
		o, timeout := t.owner, t.owner.loop.cfg.ApprovalTimeout
		if origin := t.opened.Origin; origin.Notify != nil {
			text := fmt.Sprintf("Session %s waits for approval to call %s", o.key.Name, call.Name)
			if origin.Notify.User == o.key.User { // nobody else may answer, or see the arguments
				text += fmt.Sprintf(" with %s\nAnswer there, or here with /approve %[2]s or /deny %[2]s", session.Excerpt(string(call.Args), 2000), o.key.Name)
			}
			if err := o.loop.Report(ctx, *origin.Notify, origin.Source, "", text); err != nil {
				return err
			}
		}

		patience, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, err := o.await(patience, func(s *session.State) bool { c, _ := s.Call(call.ID); return !c.Undecided() })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil && o.decide(ctx, "", call.ID, false) == nil {
			return fmt.Errorf("%w: nobody answered within %v", tools.ErrDenied, timeout)
		}
		if c, _ := o.state().Call(call.ID); c.Decision != session.StatusOK {
			return tools.ErrDenied
		}
		return nil
	})
}

var (
	errNothingToDecide = fmt.Errorf("%w: no such call waits for approval", session.ErrInvalid)
	errRepeated        = errors.New("the id has been used")
)

// Decide answers an approval; call "" means whichever waits. Only the first
// answer counts: a later one gets an [session.ErrInvalid].
func (l *Loop) Decide(ctx context.Context, key session.Key, call string, allow bool) error {
	o := l.use(key)
	defer o.release()
	return o.decide(ctx, "", call, allow)
}

// decide uses up the id, if there is one, even when nothing waits: a repeat must not answer a later approval.
func (o *owner) decide(ctx context.Context, id, call string, allow bool) error {
	status := session.StatusDenied
	if allow {
		status = session.StatusOK
	}
	var outcome error
	err := o.update(ctx, func(c *change) error {
		if _, repeated := c.used[id]; repeated {
			outcome = errRepeated
			return nil
		}
		for _, open := range c.Turn.Calls {
			if open.Undecided() && !c.Turn.Stopped && (call == "" || call == open.ID) {
				c.Add(session.Event{Type: session.TypeDecision, ID: id, Call: open.ID, Status: status})
				outcome = nil
				return nil
			}
		}
		if outcome = errNothingToDecide; id == "" {
			return outcome
		}
		c.Use(id)
		return nil
	})
	return cmp.Or(err, outcome)
}

// decisionCommand serves /approve and /deny, whose argument may name another of the user's sessions.
func (l *Loop) decisionCommand(allow bool, done string) func(context.Context, Invocation) (string, error) {
	return func(ctx context.Context, in Invocation) (string, error) {
		key := in.State.Key
		if _, isCall := in.State.Call(in.Args); !isCall && in.Args != "" {
			if key.Name, in.Args = in.Args, ""; in.ID != "" { // ids are unique only within their own session
				in.ID = fmt.Sprintf("%x", sha256.Sum256([]byte(in.State.Key.Name+"\x00"+in.ID)))
			}
		}
		if err := key.Validate(); err != nil {
			return "", err
		}
		o := l.use(key)
		defer o.release()
		switch err := o.decide(ctx, in.ID, in.Args, allow); {
		case errors.Is(err, errRepeated):
			return repeatedNotice, nil
		case errors.Is(err, errNothingToDecide):
			return "Nothing waits for approval.", nil
		default:
			return done, err
		}
	}
}
