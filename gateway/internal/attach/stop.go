package attach

import (
	"context"
	"errors"
	"strings"
)

// ErrStopped is why a stop ends the work on the files of the messages before it.
var ErrStopped = errors.New("it was stopped")

// IsStop reports whether a user's text is a command that ends a session's work.
func IsStop(text string) bool {
	text = strings.TrimSpace(text)
	return strings.EqualFold(text, "/stop") || strings.EqualFold(text, "/new")
}

type slowWorkKey struct{}

// WithSlowWork returns a context under which [Service.Prepare] transcribes and scales only until
// slow ends. The message then goes on with its files as they are, so a stop behind it need not wait.
func WithSlowWork(ctx, slow context.Context) context.Context {
	return context.WithValue(ctx, slowWorkKey{}, slow)
}

func slowWork(ctx context.Context) context.Context {
	if slow, ok := ctx.Value(slowWorkKey{}).(context.Context); ok {
		return slow
	}
	return ctx
}
