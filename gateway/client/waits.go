package client

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// Verdict answers an approval.
type Verdict int

// The verdicts.
const (
	Deny   Verdict = iota // also declines a request
	Once                  // allows this call, or this call's use of the host
	Always                // allows the host for good; only for an approval that has one
)

// reply is the answer to an approval or a request, as a body or as part of a frame.
type reply struct {
	Call   string  `json:"call"`
	Seq    int64   `json:"seq,omitempty"`
	Allow  *bool   `json:"allow,omitempty"`
	Always bool    `json:"always,omitempty"`
	Output *string `json:"output,omitempty"`
}

func verdictOn(approval *session.Event, v Verdict) *reply {
	return &reply{Call: approval.Call, Seq: approval.Seq, Allow: new(v == Once || v == Always), Always: v == Always}
}

func outputFor(request *session.Event, output string) *reply {
	return &reply{Call: request.Call, Seq: request.Seq, Output: &output}
}

// Decide answers an approval event. Only the first answer counts; a later one gets an [*Error].
func (c *Client) Decide(ctx context.Context, key string, approval *session.Event, v Verdict) error {
	return c.Call(ctx, http.MethodPost, sessionPath(key)+"/approve", verdictOn(approval, v), nil)
}

// Answer gives a request event its output. Only the first answer counts; a later one gets an [*Error].
func (c *Client) Answer(ctx context.Context, key string, request *session.Event, output string) error {
	return c.Call(ctx, http.MethodPost, sessionPath(key)+"/answer", outputFor(request, output), nil)
}

// Decide queues the answer to an approval event. A decision event or an error follows.
func (s *Session) Decide(approval *session.Event, v Verdict) error {
	return s.queueReply("approve", verdictOn(approval, v), func(e *session.Event) bool { return ends(e, approval) })
}

// Answer queues the output for a request event. A decision event or an error follows.
func (s *Session) Answer(request *session.Event, output string) error {
	return s.queueReply("answer", outputFor(request, output), func(e *session.Event) bool { return ends(e, request) })
}

// Approve queues the answer to a call's oldest approval. Prefer [Session.Decide], since a call can have several.
func (s *Session) Approve(call string, allow bool) error {
	return s.queueReply("approve", &reply{Call: call, Allow: &allow}, func(e *session.Event) bool {
		return e.Call == call && (e.Type == session.TypeDecision || e.Type == session.TypeToolResult)
	})
}

// Waits are a session's approval and request events that have no answer yet, the oldest first.
type Waits []*session.Event

// Apply takes in the next frame, and returns the waits that it ends.
func (w *Waits) Apply(f *Frame) (ended Waits) {
	if f.Type == session.TypeApproval || f.Type == session.TypeRequest {
		*w = append(*w, &f.Event)
	}
	*w = slices.DeleteFunc(*w, func(asked *session.Event) bool {
		over := f.Restarted || ends(&f.Event, asked)
		if over {
			ended = append(ended, asked)
		}
		return over
	})
	return ended
}

// ends reports whether e ends the wait that asked began. A wait that holds up
// running work outlasts its call's result, since a background task does.
func ends(e, asked *session.Event) bool {
	if e.Seq <= asked.Seq || e.Call != asked.Call {
		return false
	}
	return e.Type == session.TypeDecision && e.Host == asked.Host || e.Type == session.TypeToolResult && asked.Node == session.Nobody
}

// Waits returns what waits for an answer in a session. A missing session has none.
func (c *Client) Waits(ctx context.Context, key string) (waits Waits, err error) {
	var state struct{ Waits []struct{ Seq int64 } }
	err = c.Call(ctx, http.MethodGet, sessionPath(key), nil, &state)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "not_found" {
		return nil, nil
	}
	for _, wait := range state.Waits {
		for e, err := range c.events(ctx, key, wait.Seq-1, wait.Seq) {
			if err != nil {
				return nil, err
			}
			waits = append(waits, e)
		}
	}
	return waits, err
}
