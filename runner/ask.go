package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/runner/internal/markup"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxBadCalls is how often the model is asked again for a call that it did not make properly.
const maxBadCalls = 2

const noteBadCall = "[Your last reply had a tool call that was malformed or written as text, so nothing ran. " +
	"Make the call through the tool-calling interface. If you only meant to show it, put it in a code block.]"

// ask requests the next reply, with a note after the history in this request only. A call
// that is written as text never runs, since it may be a quote; the model is asked again.
func (t *turn) ask(ctx context.Context, offered []tools.Tool, note string) (Reply, error) {
	if err := t.flushNotices(ctx); err != nil {
		return Reply{}, err
	}
	if err := t.clearImages(ctx); err != nil {
		return Reply{}, err
	}
	for attempt := 0; ; attempt++ {
		reply, err := t.askFitted(ctx, offered, note)
		if err != nil {
			return reply, err
		}
		rest, written := markup.CutCalls(reply.Text, t.hasTool)
		if !written && reply.End != EndBadCall {
			return reply, nil
		}
		if len(reply.Calls) == 0 && len(offered) > 0 && attempt < maxBadCalls {
			t.session.Reset()
			note = noteBadCall
			continue
		}
		if written {
			reply.Text = rest
			t.tellLater(Notice{Text: "The model wrote a tool call as text, which was removed and not run. If this goes on, its server may not be set up for tools."})
		}
		return reply, nil
	}
}

func (t *turn) hasTool(name string) bool { return t.tool(name).Name != "" }

// askWithin makes the request with a history that fits a space.
func (t *turn) askWithin(ctx context.Context, space space, refused bool, offered []tools.Tool, note string) (reply Reply, err error) {
	history, err := t.fit(ctx, space, refused)
	if err != nil {
		return Reply{}, err
	}
	err = t.withoutModerated(ctx, history, func(ctx context.Context, history []*session.Message, trial bool) (err error) {
		if note != "" {
			history = append(slices.Clip(history), &session.Message{Role: session.RoleUser, Text: note})
		}
		estimate := t.fixedTokens(offered) + Tokens(history...)
		req := Request{System: t.system, Messages: history, Tools: offered, Tokens: min(int(float64(estimate)*space.scale), t.Window)}
		if trial {
			return t.try(ctx, req)
		}
		if len(offered) == len(t.offered) { // without the tools it begins like no other request
			req.CacheKey = t.session.State().Key.String()
		}
		reply, err = t.complete(ctx, req, estimate, t.session)
		return err
	})
	return reply, err
}

// errAccepted ends a trial as soon as the model begins to answer.
var errAccepted = errors.New("the request was accepted")

// try finds out whether a request is accepted, without paying for its answer.
func (t *turn) try(ctx context.Context, req Request) error {
	trial, end := context.WithCancelCause(ctx)
	defer end(nil)
	_, err := t.complete(trial, req, 0, hidden{t.session, func() { end(errAccepted) }})
	if errors.Is(context.Cause(trial), errAccepted) {
		return nil
	}
	return err
}

// complete makes one request, counts its tokens, and returns its reply without the model's own
// markup. An estimate of the request, if given, is kept beside the provider's count to correct later ones.
func (t *turn) complete(ctx context.Context, req Request, estimate int, out Stream) (Reply, error) {
	if ctx.Err() != nil {
		return Reply{}, context.Cause(ctx)
	}
	live := newLive(out)
	defer live.close()
	reply, err := t.Model.Complete(ctx, req, live)
	t.outcome.Usage = t.outcome.Usage.Plus(reply.Usage)
	if err != nil {
		return Reply{}, err
	}
	answer, thought := markup.Clean(reply.Text, reply.End == EndWhole && len(reply.Calls) == 0)
	reply.Text, reply.Reasoning = answer, reply.Reasoning+thought
	live.finish(answer, t.hasTool)
	if !live.restarted { // otherwise the count is that of several attempts
		reply.Usage.Estimate = int64(estimate)
	}

	reply.Model, reply.Extra = cmp.Or(reply.Model, t.ModelName), storable(reply.Extra)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		call.Extra = storable(call.Extra)
		if storable(call.Args) == nil {
			call.Args, call.Fault = []byte("{}"), cmp.Or(call.Fault, "its arguments cannot be read")
		}
	}
	t.outcome.Model = reply.Model
	return reply, t.tell(ctx, reply.Notices...)
}

// storable returns a model's JSON, or nil if a log that held it could not be read again.
func storable(raw []byte) []byte {
	const open, shut = "[[[[[[[[", "]]]]]]]]" // events nest it deeper, and decoders limit the depth
	if len(raw) == 0 || !utf8.Valid(raw) || !json.Valid(raw) || !json.Valid(slices.Concat([]byte(open), raw, []byte(shut))) {
		return nil
	}
	return raw
}
