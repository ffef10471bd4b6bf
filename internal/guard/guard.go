// Package guard runs code that the gateway cannot vouch for: tools, tasks, models and commands.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// patience is how long code may take to return once its context has ended.
const patience = 10 * time.Second

// ErrStillRunning marks work that was told to end and is not known to have.
var ErrStillRunning = errors.New("it did not end when told to, and may still be running")

// Recover calls run, and turns a panic into an error.
func Recover(run func() error) (err error) {
	defer Catch(&err)
	return run()
}

// Catch logs a panic and turns it into an error. It must be deferred.
func Catch(err *error) {
	if p := recover(); p != nil {
		slog.Error("panic", "value", p, "stack", string(debug.Stack()))
		*err = fmt.Errorf("panic: %v", p)
	}
}

// Run is [Recover] for code that should return when ctx ends. If it has not
// ten seconds later, it is left behind with [ErrStillRunning], so that it cannot wedge a session.
func Run[T any](ctx context.Context, run func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		done <- Recover(func() (err error) {
			value, err = run()
			return err
		})
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(patience):
		slog.Error("a tool or task ignores its cancellation and was left behind")
		return *new(T), ErrStillRunning
	}
}
