package agentloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// A call asks in one of two ways. Ask ends the run: the question and the turn's
// suspension are stored in one write, and the call is made again after the
// answer. Await blocks, and its wait lasts only as long as the work that it holds up.

// maxWaits is how many questions of running work a session can have open.
const maxWaits = 100

// Ask implements [tools.Host].
func (h *host) Ask(_ context.Context, q tools.Question) (tools.Answer, error) {
	e, question, err := h.question(q)
	if err != nil {
		return tools.Answer{}, err
	}
	if decision, ok := h.State().Decision(question); ok {
		return answer(decision)
	}
	h.asking.Lock()
	defer h.asking.Unlock()
	h.questions = append(h.questions, e)
	return tools.Answer{}, tools.ErrWaiting
}

// suspend stores the run's questions, and that the turn waits for their answers.
func (t *turn) suspend(ctx context.Context, usage session.Usage) error {
	t.asking.Lock()
	questions := t.questions
	t.asking.Unlock()
	err := t.update(ctx, func(c *change) error {
		if c.Turn.Stopped {
			return errStopped
		}
		var asked bool
		for _, e := range questions {
			if call, _ := c.Call(e.Call); call.Result == nil {
				asked = true
				if _, decided := c.Decision(session.QuestionOf(&e)); !decided { // if it is, the turn resumes at once
					t.addQuestion(c, e)
				}
			}
		}
		if !asked {
			return errors.New("a tool waits for an answer, but has asked nothing")
		}
		c.Add(session.Event{Type: session.TypeTurnWait, Usage: &usage, Millis: t.worked.Milliseconds()})
		return nil
	})
	if err != nil && !errors.Is(err, errClosed) { // closed: an attempt that seemed to fail was stored
		return err
	}
	for _, e := range questions {
		if err := t.forward(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// Await implements [tools.Host].
func (h *host) Await(ctx context.Context, q tools.Question) (tools.Answer, error) {
	e, question, err := h.question(q)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return tools.Answer{}, err
	}
	e.Node = h.lease.Node
	var asked int64
	err = h.owner.update(ctx, func(c *change) error {
		if len(c.Waits) >= maxWaits {
			return fmt.Errorf("%w: %d questions already wait for an answer", tools.ErrDenied, maxWaits)
		}
		h.addQuestion(c, e)
		wait, _ := c.Wait(question)
		asked = wait.Seq
		return nil
	})
	defer h.closeWait(ctx, question)
	if err != nil {
		return tools.Answer{}, err
	}
	if err := h.forward(ctx, e); err != nil {
		return tools.Answer{}, err
	}

	var decision session.Decision
	wait := func() { decision, err = h.awaitDecision(ctx, question, asked) }
	if h.hasTask.Load() {
		wait()
	} else if late := h.slot.Yield(h.ctx, wait); late != nil {
		return tools.Answer{}, late
	}
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return tools.Answer{}, err
	}
	return answer(decision)
}

func (h *host) awaitDecision(ctx context.Context, q session.Question, asked int64) (session.Decision, error) {
	now, err := h.owner.Await(ctx, func(s *session.State) bool {
		wait, _ := s.Wait(q)
		return wait.Seq != asked
	})
	if err != nil {
		return session.Decision{}, err
	}
	for e, err := range session.Events(ctx, h.owner.loop.cfg.Store, h.owner.key, asked, now.Seq) {
		if err != nil {
			return session.Decision{}, replica.Unavailable(err)
		}
		if decision, ok := session.DecisionOf(e, q); ok {
			return decision, nil
		}
	}
	return session.Decision{}, ErrDeleted
}

// closeWait ends a wait that is still open. If that cannot be stored, the wait expires.
func (h *host) closeWait(ctx context.Context, q session.Question) {
	if len(h.State().Waits) == 0 {
		return
	}
	_ = h.owner.update(context.WithoutCancel(ctx), func(c *change) error {
		if wait, open := c.Wait(q); open {
			c.CloseWait(wait)
		}
		return nil
	})
}

// question returns the event that asks q, and how the log knows it.
func (h *host) question(q tools.Question) (session.Event, session.Question, error) {
	e := session.Event{Type: session.TypeApproval, Call: h.call.ID, Name: h.call.Name, Args: h.call.Args, Host: q.Host}
	if q.Output {
		e.Type, e.Host = session.TypeRequest, ""
	}
	if h.opened.Temporary() && h.opened.Origin.Notify == nil {
		return e, session.Question{}, fmt.Errorf("%w: a stateless request has nobody to ask", tools.ErrDenied)
	}
	return e, session.QuestionOf(&e), nil
}

// addQuestion asks a question, unless it is open already.
func (t *turn) addQuestion(c *change, e session.Event) {
	if _, open := c.Wait(session.QuestionOf(&e)); !open {
		e.Expires = new(time.Now().Add(t.owner.loop.cfg.ApprovalTimeout).Truncate(time.Millisecond))
		c.Add(e)
	}
}

func answer(d session.Decision) (tools.Answer, error) {
	return tools.Answer{Always: d.Always, Output: d.Output}, tools.Denial(d)
}

// forward tells the session that gets the turn's reports of an open approval, once.
func (t *turn) forward(ctx context.Context, e session.Event) error {
	key, origin := t.owner.key, t.opened.Origin
	wait, open := t.State().Wait(session.QuestionOf(&e))
	if origin.Notify == nil || !open || e.Type != session.TypeApproval {
		return nil
	}
	text := fmt.Sprintf("Session %s waits for approval to call %s", key.Name, e.Name)
	if origin.Notify.User == key.User { // nobody else may answer, or see the arguments
		text += " with " + session.Excerpt(string(e.Args), 2000)
		approve := "/approve " + key.Name
		if e.Host != "" {
			text += "\nIt wants to reach " + e.Host + "."
			approve = fmt.Sprintf("%s (once), %[1]s always", approve)
		}
		text += fmt.Sprintf("\nAnswer there, or here with %s or /deny %s", approve, key.Name)
	}
	id := fmt.Sprintf("%s#%d.%d", key.Name, t.opened.Generation, wait.Seq)
	return t.owner.loop.Report(ctx, *origin.Notify, origin.Source, id, text)
}
