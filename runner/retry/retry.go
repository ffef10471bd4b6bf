// Package retry makes one dependable model out of several that fail now and then.
package retry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// The bounds on one model's attempts at one request.
const (
	maxAttempts = 5
	firstWait   = 250 * time.Millisecond
	maxWait     = time.Minute     // a model that asks for more is given up
	maxTime     = 4 * time.Minute // no attempt starts later than this after the first failure
)

// Temporary marks a failure that another attempt may not meet. No other error is retried.
type Temporary struct {
	Err   error
	After time.Duration // how long the provider asked us to wait, if it did
}

func (t *Temporary) Error() string { return t.Err.Error() }
func (t *Temporary) Unwrap() error { return t.Err }

// Model is a model with a name to show in notices.
type Model interface {
	runner.Model
	Name() string
}

// New returns a model that asks each of models in turn until one answers,
// retrying [Temporary] failures before it moves on. Every request starts with
// the first. Its [runner.ErrTooLong] is returned at once, since the caller can mend
// that. A fallback's is not, so that one small window costs no session its history.
func New[M Model](models ...M) runner.Model {
	c := make(chain, len(models))
	for i, m := range models {
		c[i] = m
	}
	return c
}

type chain []Model

func (c chain) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	var usage session.Usage // of all attempts
	failures := errors.New("no model is configured")
	for i, model := range c {
		reply, err := persist(ctx, model, req, out)
		usage = usage.Plus(reply.Usage)
		if err == nil && i > 0 {
			reply.Notices = append(reply.Notices, runner.Notice{Text: fmt.Sprintf("%s answered in place of %s (%v).", model.Name(), c[0].Name(), failures)})
		}
		if err == nil || ctx.Err() != nil || i == 0 && errors.Is(err, runner.ErrTooLong) {
			reply.Usage = usage
			return reply, err
		}
		if i > 0 {
			err = join(failures, err)
		}
		failures = err
		if i+1 < len(c) {
			out.Reset()
		}
	}
	return runner.Reply{Usage: usage}, failures
}

// join makes one failure of two, with the details of both.
func join(first, second error) error {
	var details []string
	for _, err := range []error{first, second} {
		if failure, ok := errors.AsType[*runner.Failure](err); ok {
			details = append(details, failure.Detail)
		}
	}
	return &runner.Failure{Err: fmt.Errorf("%w; then %w", first, second), Detail: strings.Join(details, "; then ")}
}

// persist asks one model until it answers, fails for good or runs out of attempts.
func persist(ctx context.Context, model Model, req runner.Request, out runner.Stream) (runner.Reply, error) {
	waits := backoff.ExponentialBackOff{InitialInterval: firstWait, RandomizationFactor: 0.25, Multiplier: 2.5, MaxInterval: maxWait}
	var deadline time.Time
	var usage session.Usage
	for attempt := 1; ; attempt++ {
		reply, err := model.Complete(ctx, req, out)
		usage = usage.Plus(reply.Usage)
		reply.Usage = usage
		failure, temporary := errors.AsType[*Temporary](err)
		if !temporary || ctx.Err() != nil {
			return reply, err
		}
		if attempt == 1 {
			deadline = time.Now().Add(maxTime)
		}
		// Adding the backoff spreads out the sessions that were all told the same time.
		delay := failure.After + waits.NextBackOff()
		switch {
		case failure.After > maxWait:
			return reply, fmt.Errorf("%w (it asks for a wait of %v)", err, failure.After.Round(time.Second))
		case attempt == maxAttempts || delay > time.Until(deadline):
			return reply, fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		out.Reset() // before the wait, so that a stop does not keep the broken answer
		out.Notice(fmt.Sprintf("Retrying in %v (attempt %d of %d): %v", delay.Round(100*time.Millisecond), attempt+1, maxAttempts, err))
		if !wait.Sleep(ctx, delay) {
			return reply, context.Cause(ctx)
		}
	}
}
