package agentloop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

var errTasksLeft = errors.New("stopped tasks are still ending")

// end stores the end of the turn, for as long as that takes.
func (t *turn) end(outcome runner.Outcome, err error) {
	o, l := t.owner, t.owner.loop
	how := session.Closing{Status: session.StatusDone, Answer: outcome.Answer, Notices: outcome.Notices, Model: outcome.Model, Usage: outcome.Usage}
	switch {
	case err == nil:
	case errors.Is(err, errStopped), errors.Is(err, errClosed), errors.Is(err, ErrShutdown),
		errors.Is(err, ErrUnavailable), errors.Is(err, session.ErrLeaseLost):
		how.Status = session.StatusInterrupted // or stopped, if the log says so
	default:
		how.Status, how.Error = session.StatusError, err.Error()
		if failure, ok := errors.AsType[*runner.Failure](err); ok {
			how.Detail = failure.Detail
		}
		l.cfg.Log.Warn("turn failed", "session", o.key, "error", err)
	}
	if how.Answer == nil {
		if streamed := o.streamed(); streamed != "" {
			how.Answer = &session.Event{Type: session.TypeAssistant, Text: streamed, Partial: true}
		}
	}
	_ = l.persist(l.turns.ctx, o.key, func(ctx context.Context) (err error) { // if it fails, a sweep closes the turn
		if how.Report, err = t.deliver(ctx, how); err != nil {
			return err
		}
		for {
			if err := t.update(func(c *change) error { return t.close(c, how) }); !errors.Is(err, errTasksLeft) {
				return err
			}
			_, _ = o.await(l.turns.ctx, func(s *session.State) bool { return !s.TasksEnding() && (o.stopping == nil || len(s.Tasks) == 0) })
		}
	})
}

// close adds the turn's last events. A stopped turn ends only when all else that the stop ends is gone.
func (t *turn) close(c *change, how session.Closing) error {
	if c.Turn.Stopped && c.TasksEnding() && t.owner.loop.turns.ctx.Err() == nil {
		return errTasksLeft
	}
	c.CloseTurn(how)
	if c.Resting() && c.Wakes == session.MaxWakes {
		c.Add(session.Event{Type: session.TypeReport, Source: session.SourceAgent, Text: fmt.Sprintf(
			"Tasks and sub-agents have woken this session %d times in a row. Further results wait for your next message.", session.MaxWakes)})
	}
	return nil
}

// persist repeats a write for as long as the store is unavailable, and once more after ctx has ended.
// Since a write that failed may have been stored, write must do nothing if it finds its work done.
func (l *Loop) persist(ctx context.Context, key session.Key, write func(context.Context) error) error {
	pause := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: time.Second}
	for attempt := 0; ; attempt++ {
		last := ctx.Err() != nil
		err := write(context.WithoutCancel(ctx))
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if attempt == 0 || last {
			l.cfg.Log.Error("cannot store finished work", "session", key, "error", err, "retrying", !last)
		}
		if last {
			return err
		}
		wait.Sleep(ctx, pause.NextBackOff())
	}
}
