package gateway

import (
	"context"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/tools"
)

// masked returns a tool whose results, errors, progress and tasks show no secret.
func masked(tool tools.Tool, m mask.Masker) tools.Tool {
	run := tool.Run
	tool.Run = func(ctx context.Context, call tools.Call) (tools.Result, error) {
		call.Host = maskedHost{call.Host, m}
		result, err := run(ctx, call)
		result.Text = m.String(result.Text)
		return result, maskError(err, m)
	}
	return tool
}

type maskedHost struct {
	tools.Host
	mask mask.Masker
}

func (h maskedHost) Progress(text string) { h.Host.Progress(h.mask.String(text)) }

func (h maskedHost) StartTask(ctx context.Context, task tools.Task) (string, error) {
	run, recent := task.Run, task.Recent
	task.Title = h.mask.String(task.Title)
	task.Run = func(ctx context.Context) (string, error) {
		text, err := run(ctx)
		return h.mask.String(text), maskError(err, h.mask)
	}
	if recent != nil {
		task.Recent = func() string { return h.mask.String(recent()) }
	}
	return h.Host.StartTask(ctx, task)
}

// maskedError is still what its cause is, to [errors.Is].
type maskedError struct {
	cause error
	text  string
}

func maskError(err error, m mask.Masker) error {
	if err == nil {
		return nil
	}
	return maskedError{err, m.String(err.Error())}
}

func (e maskedError) Error() string { return e.text }

func (e maskedError) Unwrap() error { return e.cause }
