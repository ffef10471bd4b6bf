package anthropic

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// block is a part of a message's content.
type block struct {
	Type   string  `json:"type"`
	Text   string  `json:"text,omitempty"`
	Source *source `json:"source,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature *string `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	CallID  string `json:"tool_use_id,omitempty"`
	Content any    `json:"content,omitempty"` // []block
	IsError bool   `json:"is_error,omitempty"`
}

type source struct {
	Type string `json:"type"`
	MIME string `json:"media_type"`
	Data []byte `json:"data"`
}

// encoder writes the tools, the system prompt and the history. It keeps the
// prompt's digest, which covers all that it writes but the cache breakpoints.
type encoder struct {
	body         *bytes.Buffer
	prompt       *wire.Prompt
	cacheControl string
	digested     int // bytes of body
	err          error
}

func (e *encoder) encode() error {
	p := e.prompt
	e.err = p.AppendTools(e.body, `{`, `,"input_schema":`, `}`)
	if system := appendText(nil, p.System); system != nil {
		e.body.WriteString(`,"system":[`)
		e.write("", system, true) // all of an agent's sessions can share the cache up to here
		e.body.WriteByte(']')
	}
	e.body.WriteString(`,"messages":[{"role":"user","content":[`)
	separator, open := "", session.RoleUser
	if len(p.Messages) == 0 || p.Messages[0].Role == session.RoleAssistant { // the user must begin
		e.write(separator, appendText(nil, "Go on."), false)
		separator = ","
	}
	previous, last := p.Breakpoints()
	for i, m := range p.Messages {
		role, blocks := session.RoleUser, []block(nil)
		switch m.Role {
		case session.RoleAssistant:
			role, blocks = m.Role, e.assistant(m)
		case session.RoleTool:
			blocks = []block{{Type: "tool_result", CallID: callID(m.Call), Content: content(m), IsError: m.Failed}}
		default:
			blocks = content(m)
		}
		if role != open {
			separator, open = `]},{"role":"`+string(role)+`","content":[`, role
		}
		e.write(separator, blocks, i == previous || i == last)
		separator = ","
	}
	e.digest()
	e.body.WriteString(`]}]`)
	return e.err
}

// write appends blocks after a separator. The last may be a cache breakpoint.
func (e *encoder) write(separator string, blocks []block, breakpoint bool) {
	for i := range blocks {
		e.err = cmp.Or(e.err, wire.AppendJSON(e.body, separator, &blocks[i]))
		separator = ","
	}
	if breakpoint && e.cacheControl != "" && e.err == nil {
		e.digest()
		e.body.Truncate(e.body.Len() - len("}"))
		e.body.WriteString(`,"cache_control":` + e.cacheControl + "}")
		e.digested = e.body.Len()
	}
}

// digest brings the prompt's digest up to date, and returns it.
func (e *encoder) digest() uint32 {
	e.prompt.Digest = crc32.Update(e.prompt.Digest, crc32.IEEETable, e.body.Bytes()[e.digested:])
	e.digested = e.body.Len()
	return e.prompt.Digest
}

// assistant returns a reply's blocks, with its thinking if the signatures still hold.
func (e *encoder) assistant(m *session.Message) []block {
	if own := wire.ExtraOf[extra](e.prompt, m); own.Blocks != nil && own.Digest == e.digest() {
		if blocks, ok := rebuild(m, own.Blocks); ok {
			return blocks
		}
	}
	blocks := appendText(nil, m.Text)
	for _, call := range m.Calls {
		blocks = append(blocks, toolUse(call))
	}
	return orPlaceholder(blocks)
}

// rebuild puts a reply's blocks back in their order. It fails if the message no longer is what the model wrote.
func rebuild(m *session.Message, spans []span) (blocks []block, ok bool) {
	text, reasoning, calls := m.Text, m.Reasoning, m.Calls
	for _, s := range spans {
		switch {
		case s.Size < 0:
			return nil, false
		case s.Type == typeText && s.Size <= len(text):
			blocks, text = appendText(blocks, text[:s.Size]), text[s.Size:]
		case s.Type == typeThinking && s.Size <= len(reasoning):
			blocks = append(blocks, block{Type: s.Type, Thinking: new(reasoning[:s.Size]), Signature: &s.Signature})
			reasoning = reasoning[s.Size:]
		case s.Type == typeRedacted:
			blocks = append(blocks, block{Type: s.Type, Data: s.Data})
		case s.Type == typeToolUse && len(calls) > 0:
			blocks, calls = append(blocks, toolUse(calls[0])), calls[1:]
		default:
			return nil, false
		}
	}
	return blocks, text == "" && len(calls) == 0 && len(blocks) > 0
}

func toolUse(call session.Call) block {
	return block{Type: typeToolUse, ID: callID(call.ID), Name: call.Name, Input: call.Args}
}

// content returns the images and documents of m, and then its text.
func content(m *session.Message) (blocks []block) {
	for _, image := range m.Images {
		kind := "image"
		if image.MIME == wire.PDF {
			kind = "document"
		}
		blocks = append(blocks, block{Type: kind, Source: &source{"base64", image.MIME, image.Data}})
	}
	return orPlaceholder(appendText(blocks, m.Text))
}

// The API refuses a text block that is blank, and a message with no block.

func appendText(blocks []block, text string) []block {
	if strings.TrimSpace(text) == "" {
		return blocks
	}
	return append(blocks, block{Type: typeText, Text: text})
}

func orPlaceholder(blocks []block) []block {
	if len(blocks) == 0 {
		return appendText(nil, "(empty)")
	}
	return blocks
}

// callID replaces the ids of other providers that this API refuses.
func callID(id string) string {
	if id == "" || strings.ContainsFunc(id, func(r rune) bool { return !wire.IsNameRune(r) }) {
		return wire.PlainID(id)
	}
	return id
}
