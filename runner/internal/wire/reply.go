package wire

import (
	"strings"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// The bounds on one reply. The longest that models write are near 0.5 MiB.
const (
	MaxReply = 8 << 20
	MaxCalls = 1024
)

// Reply is an answer that is being put together.
type Reply struct {
	Text, Reasoning Flow
	Calls           []*Call
	Usage           session.Usage
	End             runner.End

	Size     int  // bytes of content so far, of every kind
	Pings    int  // signs of life that carry nothing
	Finished bool // the model has said that it is through
	Done     bool // no further event is due
}

// Flow is text that arrives in pieces and is passed on in pieces.
type Flow struct {
	strings.Builder
	joiner Joiner
	sent   int
}

// Write adds a piece to one of r's flows.
func (r *Reply) Write(f *Flow, piece Piece) {
	text := f.joiner.Next(piece)
	f.WriteString(text)
	r.Size += len(text)
}

// Flush passes on what has been written since the last flush.
func (r *Reply) Flush(out runner.Stream) {
	r.Reasoning.flush(out.Reasoning)
	r.Text.flush(out.Text)
}

func (f *Flow) flush(send func(string)) {
	if f.sent < f.Len() {
		send(f.String()[f.sent:])
		f.sent = f.Len()
	}
}

// Finish ends the reply for a reason in the words of any provider. It returns
// an error if the reason is a failure, or a refusal of the request itself.
func (r *Reply) Finish(reason string) error {
	r.Finished, reason = true, strings.ToLower(reason)
	is := func(words ...string) bool { return ContainsAny(reason, words...) }
	empty := r.Text.Len()+r.Reasoning.Len()+len(r.Calls) == 0
	switch {
	case is("malformed", "function_call_filter", "unexpected_tool_call", "too_many_tool_calls", "schema_enforcement"):
		r.End = runner.EndBadCall
	case is("recitation"): // of the answer, so never the request's fault
		r.End = runner.EndFilter
	case is("filter", "refusal", "safety", "prohibited", "blocklist", "spii", "sensitive", "guardrail"):
		r.End = runner.EndFilter
		if empty {
			return InStream([]byte("content_filter ended the answer before it began: " + reason))
		}
	case is("context_window") && r.Size == 0:
		return InStream([]byte("the request alone fills the context window"))
	case is("length", "max_tokens", "max_output_tokens", "context_window"):
		r.End = runner.EndLength
	case is("error", "abort", "insufficient_system_resource"):
		return BrokenError("the provider gave up on the answer: " + reason)
	case !is("stop", "eos", "end", "tool", "function_call", "complete", "finish", "normal") || is("incomplete"):
		r.End = runner.EndEarly
	}
	return nil
}

// Result returns the finished reply.
func (r *Reply) Result() runner.Reply {
	result := runner.Reply{Text: r.Text.String(), Reasoning: r.Reasoning.String(), End: r.End}
	for i, c := range r.Calls {
		if c.Name != "" || len(c.Args) > 0 {
			result.Calls = append(result.Calls, c.finish(r.End, i == len(r.Calls)-1))
		}
	}
	return result
}
