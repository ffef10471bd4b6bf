package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/internal/schema"
	"github.com/pulsegate/pulsegate/runner/internal/markup"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxWidth is how many calls of a batch run at once.
const maxWidth = 8

// round stores a reply and makes its calls.
func (t *turn) round(ctx context.Context, reply Reply) error {
	makeUnique(reply.Calls, t.session.State().History)
	if err := t.session.Record(ctx, *t.assistant(reply)); err != nil {
		return err
	}
	start := time.Now()
	err := t.makeCalls(ctx, reply.Calls)
	if time.Since(start) >= minPause {
		t.paused = t.session.State().Seq
	}
	if errors.Is(err, tools.ErrWaiting) { // the notices cannot wait that long, and their notes have no place in an open round
		for i := range t.outcome.Notices {
			t.outcome.Notices[i].Note = ""
		}
		return cmp.Or(t.flushNotices(ctx), err)
	}
	return err
}

// finishRound makes the calls that a wait has left without a result.
func (t *turn) finishRound(ctx context.Context) error {
	var calls []session.Call
	for _, open := range t.session.State().Turn.Calls {
		if open.Result == nil {
			calls = append(calls, open.Call)
		}
	}
	return t.makeCalls(ctx, calls)
}

// makeCalls runs batch after batch, and stores each result as it comes. A call
// that waits lets its batch finish, and holds up the batches after it.
func (t *turn) makeCalls(ctx context.Context, calls []session.Call) error {
	calls = slices.Clone(calls)
	for i, call := range calls {
		calls[i] = t.resolve(call)
	}
	var waiting atomic.Bool
	for rest := calls; len(rest) > 0; {
		width := max(1, t.concurrent(rest))
		batch, ctx := errgroup.WithContext(ctx)
		batch.SetLimit(maxWidth)
		for _, call := range rest[:width] {
			batch.Go(func() error {
				result, err := t.call(ctx, call)
				if errors.Is(err, tools.ErrWaiting) {
					waiting.Store(true)
					return nil
				} else if err != nil {
					return err
				}
				return t.session.Record(ctx, result)
			})
		}
		if err := batch.Wait(); err != nil {
			return err
		}
		if waiting.Load() {
			return tools.ErrWaiting
		}
		rest = rest[width:]
	}
	return nil
}

// concurrent counts the calls at the start that may overlap.
func (t *turn) concurrent(calls []session.Call) int {
	for i, call := range calls {
		if !t.tool(call.Name).Concurrent {
			return i
		}
	}
	return len(calls)
}

// resolve returns the call that is meant: of the tool itself, with arguments of the types that it takes.
func (t *turn) resolve(call session.Call) session.Call {
	if call.Fault != "" {
		return call
	}
	if call.Name == callTool && !slices.ContainsFunc(t.Tools, named(callTool)) {
		call = unwrapCall(call)
	}
	if tool := t.tool(call.Name); tool.Schema != nil {
		call.Args = schema.Convert(tool.Schema(), call.Args)
	}
	if scrap := markup.InArguments(call.Args); scrap != "" {
		call.Fault = "an argument holds " + scrap + ", a scrap of your own call syntax; write the call again without it"
	}
	return call
}

// tool returns the named tool, whether or not it was offered, or one that tells the model of its mistake.
func (t *turn) tool(name string) tools.Tool {
	for _, list := range [][]tools.Tool{t.offered, t.Tools} {
		if i := slices.IndexFunc(list, named(name)); i >= 0 {
			return list[i]
		}
	}
	return tools.Tool{Run: func(context.Context, tools.Call) (tools.Result, error) {
		return tools.Result{}, fmt.Errorf("there is no tool named %q; use one of those on offer", name)
	}}
}

func named(name string) func(tools.Tool) bool {
	return func(tool tools.Tool) bool { return tool.Name == name }
}

// denial returns the no that a call has had. It holds even if the tool, under a new config, would no longer ask.
func (t *turn) denial(id string) error {
	call, _ := t.session.State().Call(id)
	for _, decision := range call.Decisions {
		if err := tools.Denial(decision); err != nil {
			return err
		}
	}
	return nil
}

// call returns the result event of a call, or an error if it waits or the turn ended first.
func (t *turn) call(ctx context.Context, call session.Call) (session.Event, error) {
	if ctx.Err() != nil {
		return session.Event{}, context.Cause(ctx)
	}
	bound, err := t.session.Bind(call)
	if err != nil {
		return session.Event{}, err
	}
	bound.Workspace = t.Workspace
	start := time.Now()
	result, err := guard.Run(ctx, func() (tools.Result, error) {
		if call.Fault != "" {
			return tools.Result{}, errors.New("the call was not made: " + call.Fault)
		}
		if err := t.denial(call.ID); err != nil {
			return tools.Result{}, err
		}
		return t.tool(call.Name).Run(ctx, bound)
	})
	status := session.StatusOK
	switch {
	case err == nil:
	case errors.Is(err, tools.ErrStillRunning):
		status = session.StatusAbandoned
	case ctx.Err() != nil:
		return session.Event{}, context.Cause(ctx)
	case errors.Is(err, tools.ErrWaiting):
		return session.Event{}, err
	case errors.Is(err, tools.ErrDenied):
		status = session.StatusDenied
	default:
		status = session.StatusError
	}
	return session.Event{Type: session.TypeToolResult, Call: call.ID, Name: call.Name, Status: status,
		Output: bound.Bound(tools.Describe(result.Text, err)), Images: result.Images, Files: result.Files,
		Millis: time.Since(start).Milliseconds()}, nil
}

// makeUnique gives a new id to each call that has none, or one that the history or an earlier call has.
func makeUnique(calls []session.Call, history []*session.Message) {
	used := map[string]bool{"": true}
	for i, call := range calls {
		if used[call.ID] || slices.ContainsFunc(history, func(m *session.Message) bool { return m.Call == call.ID }) {
			calls[i].ID = "call_" + rand.Text()
		}
		used[calls[i].ID] = true
	}
}
