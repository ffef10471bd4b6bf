package provider

import (
	"fmt"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// The bounds on one reply. The longest that models write are near 0.5 MiB.
const (
	maxReply = 8 << 20
	maxCalls = 1024
)

var errTooBig = fmt.Errorf("the reply is over %d MiB or %d tool calls; set max_tokens to end it sooner", maxReply>>20, maxCalls)

// cut says why a reply ended early.
type cut int

const (
	byLength cut = iota + 1
	byFilter
)

// reply is an answer that is being put together.
type reply struct {
	out             runner.Stream
	text, reasoning flow
	calls           []*call
	extra           extra
	usage           session.Usage
	cut             cut

	size     int  // bytes of content so far, of every kind
	pings    int  // signs of life that carry nothing
	finished bool // the model has said that it is through
	done     bool // no further event is due

	chunk     chatChunk // kept here so that decoding allocates none
	items     int       // the Responses items that are finished,
	itemsText int       // and the length of their text
}

// flow is text that is passed on in pieces.
type flow struct {
	strings.Builder
	sent int
}

func (f *flow) flush(send func(string)) {
	if f.sent < f.Len() {
		send(f.String()[f.sent:])
		f.sent = f.Len()
	}
}

func (r *reply) write(f *flow, s string) {
	f.WriteString(s)
	r.size += len(s)
}

// flush passes on what has been written since the last flush.
func (r *reply) flush() {
	r.reasoning.flush(r.out.Reasoning)
	r.text.flush(r.out.Text)
}

// extra is what a provider wants back with a message, kept in [session.Message.Extra].
type extra struct {
	From    string            `json:"from"`              // the origin of the model that wrote it
	Field   string            `json:"field,omitempty"`   // the key that the reasoning came under
	Content json.RawMessage   `json:"content,omitempty"` // Gemini's extra_content
	Details []*detail         `json:"details,omitempty"` // OpenRouter's reasoning_details
	Items   []json.RawMessage `json:"items,omitempty"`   // the Responses API's reasoning items
	Phase   string            `json:"phase,omitempty"`   // and whether the text was the final answer
}

// result returns the finished reply of the model with the given origin.
func (r *reply) result(origin string) (runner.Reply, error) {
	result := runner.Reply{Text: r.text.String(), Reasoning: r.reasoning.String(), Cut: r.cut != 0, Usage: r.usage}
	e := &r.extra
	keep := e.Field != "" || e.Content != nil || e.Details != nil || e.Items != nil || e.Phase != ""
	for i, c := range r.calls {
		if c.name != "" || len(c.args) > 0 {
			result.Calls = append(result.Calls, c.finish(r.cut, i == len(r.calls)-1))
			keep = keep || c.extra != nil
		}
	}
	var err error
	if keep {
		e.From = origin
		result.Extra, err = json.Marshal(e)
	}
	return result, err
}

// present returns raw, or nil if it is null.
func present(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return raw
}
