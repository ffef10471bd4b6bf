package agentloop

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

var errNotWaiting = fmt.Errorf("%w: no such call waits for an answer", session.ErrInvalid)

// Decision answers an approval or a request. Call and Seq say which; with neither, it is the oldest that waits.
type Decision struct {
	Call string
	Seq  int64 // of the event that asked

	Allow  bool
	Always bool    // allows the approval's host for good
	Output *string // answers a request, in place of Allow
}

// Decide stores a decision. Only the first counts: a later one gets a [session.ErrInvalid].
func (l *Loop) Decide(ctx context.Context, key session.Key, d Decision) error {
	return l.update(ctx, key, func(c *change) error {
		e, err := d.event(&c.State)
		if err == nil {
			c.Add(e)
		}
		return err
	})
}

// event returns the event that stores d.
func (d Decision) event(s *session.State) (session.Event, error) {
	for _, wait := range s.Waits {
		if !d.answers(wait) || wait.Node == session.Nobody && s.Turn.Stopped {
			continue
		}
		decision := session.Decision{Question: wait.Question, Status: session.StatusOK, Always: d.Always}
		switch {
		case d.Always && (!d.Allow || wait.Host == ""):
			return session.Event{}, fmt.Errorf("%w: only a host can be allowed always", session.ErrInvalid)
		case d.Output != nil:
			decision.Output = tools.Describe(*d.Output, nil)
		case !d.Allow:
			decision.Status = session.StatusDenied
		}
		return decision.Event(), nil
	}
	return session.Event{}, errNotWaiting
}

// answers reports whether d is meant for a wait. A request takes an output or a denial.
func (d Decision) answers(wait session.Wait) bool {
	fits := d.Output == nil
	if wait.Type == session.TypeRequest {
		fits = !d.Allow
	}
	return fits && (d.Call == "" || d.Call == wait.Call) && (d.Seq == 0 || d.Seq == wait.Seq)
}

// decisionCommand serves /approve and /deny, whose argument may name a call, or another of the user's sessions.
func (l *Loop) decisionCommand(allow bool, done string) func(context.Context, Invocation) (string, error) {
	return func(ctx context.Context, in Invocation) (string, error) {
		d, key, id := Decision{Allow: allow}, in.State.Key, in.ID
		target, scope := cutScope(in.Args)
		d.Always = allow && scope == "always"
		if slices.ContainsFunc(in.State.Waits, func(w session.Wait) bool { return w.Call == target }) {
			d.Call = target
		} else if target != "" {
			key.Name, id = target, foreignID(in)
		}
		if err := key.Validate(); err != nil {
			return "", err
		}
		// The id is used up even if nothing waits, so that a repeat cannot answer a later question.
		return l.once(ctx, key, session.Event{Type: session.TypeDecision, ID: id}, func(c *change) (string, error) {
			e, err := d.event(&c.State)
			if errors.Is(err, errNotWaiting) {
				return "Nothing waits for approval.", nil
			} else if err != nil {
				return "", err
			}
			e.ID = id
			c.Add(e)
			return done, nil
		})
	}
}

// cutScope splits a last word "once" or "always" from a command's arguments.
func cutScope(args string) (rest, scope string) {
	i := strings.LastIndexByte(args, ' ') + 1
	if last := strings.ToLower(args[i:]); last == "once" || last == "always" {
		return strings.TrimSpace(args[:i]), last
	}
	return args, ""
}

// foreignID is what a command's id is stored as in another session, since ids are unique only within their own.
func foreignID(in Invocation) string {
	if in.ID == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(in.State.Key.Name+"\x00"+in.ID)))
}
