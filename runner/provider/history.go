package provider

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// prompt is a request in the shape that one server takes.
type prompt struct {
	system   string
	messages []*session.Message
	tools    []tools.Tool
	quirks   quirks
	origin   string

	withImages int // how many of the request's messages kept their images
}

// prepare reshapes req. The session's messages are shared, so any that must change is copied.
func (m *Model) prepare(req runner.Request, q quirks) prompt {
	p := prompt{system: req.System, tools: req.Tools, quirks: q, origin: m.origin}
	history := make([]*session.Message, 0, len(req.Messages)+1)
	if q.has(noSystem) && p.system != "" {
		history, p.system = append(history, &session.Message{Role: session.RoleUser, Text: p.system}), ""
	}
	var shown []*session.Message // tool messages hold only text, so their images follow the last of them
	bare := len(q.withoutImages(req.Messages))
	for i, msg := range req.Messages {
		if msg.Role != session.RoleTool {
			history, shown = append(history, shown...), nil
		}
		if len(msg.Images) > 0 && (i < bare || m.refused.has(msg)) {
			msg = withText(msg, strings.TrimSpace(msg.Text+"\n[An image was left out here: this model cannot read it.]"))
		}
		if len(msg.Images) > 0 {
			p.withImages++
		}
		if len(msg.Images) > 0 && msg.Role == session.RoleTool {
			shown = append(shown, &session.Message{Role: session.RoleUser, Text: "Images from tool call " + p.callID(msg.Call) + ":", Images: msg.Images})
			msg = withText(msg, cmp.Or(msg.Text, "The images follow."))
		}
		if len(req.Tools) == 0 && q.has(needsTools) {
			msg = callsAsText(msg)
		}
		if msg.Role == session.RoleTool || msg.Text != "" || len(msg.Images)+len(msg.Calls) > 0 {
			history = append(history, msg)
		}
	}
	p.messages = alternate(append(history, shown...), q.has(strictTurns))
	return p
}

// withText returns a copy of m with other text and no images.
func withText(m *session.Message, text string) *session.Message {
	c := *m
	c.Text, c.Images = text, nil
	return &c
}

// callsAsText retells a call or a result in words.
func callsAsText(m *session.Message) *session.Message {
	if m.Role == session.RoleTool {
		return &session.Message{Role: session.RoleUser, Text: "[Tool result]\n" + m.Text}
	}
	if len(m.Calls) == 0 {
		return m
	}
	text := []byte(m.Text)
	for _, c := range m.Calls {
		text = fmt.Appendf(text, "\n[Called %s with %s]", c.Name, c.Args)
	}
	return &session.Message{Role: m.Role, Text: string(bytes.TrimSpace(text))}
}

// alternate joins neighbours of one role, which many chat templates refuse. The
// strictest also want the user to begin, and the assistant to answer tool results.
func alternate(history []*session.Message, strict bool) []*session.Message {
	turns := make([]*session.Message, 0, len(history))
	for previous := session.Role(""); len(history) > 0; {
		role, n := history[0].Role, 1
		for n < len(history) && history[n].Role == role && role != session.RoleTool {
			n++
		}
		switch {
		case strict && role == session.RoleUser && previous == session.RoleTool:
			turns = append(turns, &session.Message{Role: session.RoleAssistant, Text: "I have the results."})
		case strict && role == session.RoleAssistant && previous == "":
			turns = append(turns, &session.Message{Role: session.RoleUser, Text: "Go on."})
		}
		turns, history, previous = append(turns, join(history[:n])), history[n:], role
	}
	return turns
}

// join makes one message of several. Only the last can have calls.
func join(run []*session.Message) *session.Message {
	if len(run) == 1 {
		return run[0]
	}
	var texts []string
	var images []session.Image
	for _, m := range run {
		if m.Text != "" {
			texts = append(texts, m.Text)
		}
		images = append(images, m.Images...)
	}
	joined := withText(run[len(run)-1], strings.Join(texts, "\n\n"))
	joined.Images = images
	return joined
}

// extraOf returns what this model wants back with m: nothing, if another wrote it.
func (p prompt) extraOf(m *session.Message) extra {
	if len(m.Extra) == 0 || p.quirks.has(noReasoning|staleReasoning) {
		return extra{}
	}
	var e extra
	if json.Unmarshal(m.Extra, &e) != nil || e.From != p.origin {
		return extra{}
	}
	return e
}

// callID returns id, or for a choosy server nine letters and digits that stand for it.
func (p prompt) callID(id string) string {
	if id == "" || !p.quirks.has(plainIDs) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:9]
}

// appendTools appends the key "tools", with the fields of each between before and after.
// Schemas are copied as they are, since an encoder would parse them again for every request.
func (p prompt) appendTools(body *bytes.Buffer, before, after string) error {
	if len(p.tools) == 0 {
		return nil
	}
	separator := `,"tools":[`
	for i := range p.tools {
		tool := &p.tools[i]
		description := &tool.Description
		if p.quirks.has(shortDescriptions) {
			description = new(fmt.Sprintf("%.*s", maxDescription, tool.Description))
		}
		body.WriteString(separator)
		body.WriteString(before)
		if err := cmp.Or(appendJSON(body, `"name":`, &tool.Name), appendJSON(body, `,"description":`, description)); err != nil {
			return err
		}
		body.WriteString(`,"parameters":`)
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

func dataURL(image session.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
