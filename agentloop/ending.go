package agentloop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// end stores how the run has ended, for as long as that takes.
func (t *turn) end(outcome runner.Outcome, cause error) error {
	l, key := t.owner.loop, t.owner.key
	if errors.Is(cause, tools.ErrWaiting) {
		cause = l.persist(l.turns.Context(), key, func(ctx context.Context) error { return t.suspend(ctx, outcome.Usage) })
		if cause == nil {
			return nil
		}
	}
	how := t.closing(outcome, cause)
	return l.persist(l.turns.Context(), key, func(ctx context.Context) (err error) {
		if how.Report, err = t.report(ctx, how); err != nil {
			return err
		}
		return t.close(ctx, how)
	})
}

func (t *turn) closing(outcome runner.Outcome, cause error) session.Closing {
	how := session.Closing{Status: session.StatusDone, Answer: outcome.Answer, Notices: outcome.Notices, Model: outcome.Model, Usage: outcome.Usage}
	if how.Answer == nil {
		how.Answer = t.partialReply()
	}
	switch {
	case cause == nil:
	case errors.Is(cause, errStopped), errors.Is(cause, errClosed), errors.Is(cause, ErrShutdown),
		errors.Is(cause, ErrUnavailable), errors.Is(cause, session.ErrLeaseLost):
		how.Status = session.StatusInterrupted // CloseTurn makes it stopped if the log has a stop
	default:
		how.Status, how.Error = session.StatusError, cause.Error()
		if failure, ok := errors.AsType[*runner.Failure](cause); ok {
			how.Detail = failure.Detail
		}
		t.owner.loop.cfg.Log.Warn("turn failed", "session", t.owner.key, "error", how.Error, "detail", how.Detail)
	}
	return how
}

// close stores the turn's last events. A stopped turn ends only after the tasks that the stop ends.
func (t *turn) close(ctx context.Context, how session.Closing) error {
	shutdown := t.owner.loop.turns.Context()
	for {
		var closed bool
		err := t.update(ctx, func(c *change) error {
			closed = !c.Turn.Stopped || !c.TasksEnding() || shutdown.Err() != nil
			if c.Turn.Reply != nil { // the draft was stored as that reply, even if its write seemed to fail
				how.Answer = nil
			}
			if closed {
				c.CloseTurn(how)
			}
			return nil
		})
		if err != nil || closed {
			return err
		}
		_, _ = t.owner.Await(shutdown, func(s *session.State) bool { return !s.TasksEnding() })
	}
}

// report stores what the turn has to tell another session, ahead of its end. If a crash
// falls between the two, the turn is carried on, and the id keeps the report from doubling.
func (t *turn) report(ctx context.Context, how session.Closing) (text string, err error) {
	l, s := t.owner.loop, t.opened
	if s.Origin.Notify == nil || s.HasCaller() || len(s.Request) == 0 || t.State().Turn.Stopped {
		return "", nil
	}
	files := slices.Clone(t.State().Sent)
	if text = l.cfg.Report(s.Origin, how); text == "" && len(files) == 0 {
		return "", nil
	}
	for i := 0; i < len(files) && s.Origin.Notify.User != s.Key.User; i++ { // users share no files
		files[i], err = session.CopyFile(ctx, l.cfg.Store, s.Key.User, s.Origin.Notify.User, files[i].ID)
		if errors.Is(err, session.ErrNotFound) { // the session has been deleted
			return "", err
		} else if err != nil {
			return "", replica.Unavailable(err)
		}
	}
	id := fmt.Sprintf("%s#%d.%d", s.Key.Name, s.Generation, s.Requested)
	return text, l.Report(ctx, *s.Origin.Notify, s.Origin.Source, id, text, files...)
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
