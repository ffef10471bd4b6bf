package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// PDF is the media type of the one kind of [session.Image] that is not a picture.
const PDF = "application/pdf"

const maxDescription = 1024

// Quirks is a set of ways in which a server departs from the rest. They are
// learned from its refusals, since a URL says little of what is behind it.
type Quirks uint32

// The quirks.
const (
	OtherLimitKey     Quirks = 1 << iota // wants max_completion_tokens for max_tokens, or the reverse
	NoStreamOptions                      // refuses stream_options
	NoCacheHints                         // refuses cache breakpoints or a cache key
	NeedsReasoning                       // wants reasoning_content on every assistant message
	NeedsSignature                       // wants a thought signature on every batch of calls
	NeedsBudget                          // thinks only within a fixed number of tokens
	NoReasoning                          // takes no reasoning back
	NeedsTools                           // refuses calls in the history of a request without tools
	PlainIDs                             // refuses other providers' call ids
	StrictTurns                          // refuses a user message after a tool's
	NoSystem                             // has no system role
	ShortDescriptions                    // refuses a tool's description of more than maxDescription characters

	// These may be the fault of one history, so they are not held against the server.

	StaleReasoning // cannot verify reasoning that it once wrote
	NoOldImages    // takes the images of the newest message that has any, but not all
	NoImages
)

// Has reports whether q holds any of some.
func (q Quirks) Has(some Quirks) bool { return q&some != 0 }

// Prompt is a request in the shape that one server takes.
type Prompt struct {
	System    string
	Messages  []*session.Message
	Tools     []tools.Tool
	CacheKey  string
	MaxOutput int // the longest reply that the model and its window allow, for an API that needs a limit
	Quirks    Quirks
	Origin    string // marks this model's reasoning, which no other can read

	// Digest is left by an API that has to know later what exactly it sent.
	Digest uint32
}

// Signed starts every [Decoder.Extra].
type Signed struct {
	From string `json:"from"` // the [Prompt.Origin] of the model that wrote it
}

func (s Signed) origin() string { return s.From }

// ExtraOf returns what the model of p wants back with m: nothing, if another wrote it.
func ExtraOf[E interface{ origin() string }](p *Prompt, m *session.Message) (none E) {
	if len(m.Extra) == 0 || p.Quirks.Has(NoReasoning|StaleReasoning) {
		return none
	}
	var extra E
	if json.Unmarshal(m.Extra, &extra) != nil || extra.origin() != p.Origin {
		return none
	}
	return extra
}

// CallID returns id, or for a choosy server its [PlainID].
func (p *Prompt) CallID(id string) string {
	if id == "" || !p.Quirks.Has(PlainIDs) {
		return id
	}
	return PlainID(id)
}

// PlainID returns nine letters and digits that stand for id.
func PlainID(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:9]
}

// Breakpoints returns the messages after which to cache: the one that ended the
// request before, and the last. Providers look for an earlier entry only a few
// blocks back from a breakpoint, which one wide batch of calls would outrun.
func (p *Prompt) Breakpoints() (previous, last int) {
	for i, m := range slices.Backward(p.Messages) {
		if m.Role == session.RoleAssistant {
			return i - 1, len(p.Messages) - 1
		}
	}
	return -1, len(p.Messages) - 1
}

// AppendTools appends the key "tools". Each tool's name and description follow before, and its schema
// stands between key and after. Schemas are copied, since an encoder would parse them for every request.
func (p *Prompt) AppendTools(body *bytes.Buffer, before, key, after string) error {
	if len(p.Tools) == 0 {
		return nil
	}
	separator := `,"tools":[`
	for i := range p.Tools {
		tool := &p.Tools[i]
		description := &tool.Description
		if p.Quirks.Has(ShortDescriptions) {
			description = new(fmt.Sprintf("%.*s", maxDescription, tool.Description))
		}
		body.WriteString(separator)
		body.WriteString(before)
		if err := cmp.Or(AppendJSON(body, `"name":`, &tool.Name), AppendJSON(body, `,"description":`, description)); err != nil {
			return err
		}
		body.WriteString(key)
		if tool.Schema != nil {
			body.Write(tool.Schema())
		} else {
			body.WriteString(`{"type":"object","properties":{}}`)
		}
		body.WriteString(after)
		separator = ","
	}
	return body.WriteByte(']')
}
