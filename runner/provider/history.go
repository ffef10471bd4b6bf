package provider

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// prepare reshapes req for a server with the quirks q. The session's messages are shared, so any that must change is copied.
func (m *Model) prepare(req runner.Request, q wire.Quirks) *prompt {
	p := &prompt{Prompt: wire.Prompt{System: req.System, CacheKey: req.CacheKey, Quirks: q, Origin: m.origin}}
	p.Tools, p.toolsLeftOut = m.refusedTools.filter(req.Tools)
	history := make([]*session.Message, 0, len(req.Messages)+1)
	if q.Has(wire.NoSystem) && p.System != "" {
		history, p.System = append(history, &session.Message{Role: session.RoleUser, Text: p.System}), ""
	}
	asText := len(p.Tools) == 0 && q.Has(wire.NeedsTools)
	var shown []*session.Message // where tool messages hold only text, their images follow the last of them
	bare := len(withoutImages(req.Messages, q))
	for i, msg := range req.Messages {
		if msg.Role != session.RoleTool {
			history, shown = append(history, shown...), nil
		}
		if len(msg.Images) > 0 && (i < bare || m.refusedImages.has(imageKey(msg))) {
			p.newImagesLeftOut = p.newImagesLeftOut || !slices.ContainsFunc(req.Messages[i:], isReply)
			msg = withText(msg, strings.TrimSpace(msg.Text+"\n[An image was left out here: this model cannot read it.]"))
		}
		if len(msg.Images) > 0 {
			p.withImages++
		}
		if len(msg.Images) > 0 && msg.Role == session.RoleTool && (asText || m.config.API != apiAnthropic) {
			shown = append(shown, &session.Message{Role: session.RoleUser, Text: "Images from tool call " + p.CallID(msg.Call) + ":", Images: msg.Images})
			msg = withText(msg, cmp.Or(msg.Text, "The images follow."))
		}
		if asText {
			msg = callsAsText(msg)
		}
		if msg.Role == session.RoleTool || msg.Text != "" || len(msg.Images)+len(msg.Calls) > 0 {
			history = append(history, msg)
		}
	}
	p.Messages = alternate(append(history, shown...), q.Has(wire.StrictTurns))
	return p
}

// prompt is a [wire.Prompt] with what was left out of it.
type prompt struct {
	wire.Prompt
	withImages       int  // how many of the request's messages kept their images
	newImagesLeftOut bool // of a message that the model has not yet answered
	toolsLeftOut     []string
}

func isReply(m *session.Message) bool { return m.Role == session.RoleAssistant }

// withoutImages returns the start of history whose images q leaves out.
func withoutImages(history []*session.Message, q wire.Quirks) []*session.Message {
	if q.Has(wire.NoImages) {
		return history
	}
	if q.Has(wire.NoOldImages) {
		for i, m := range slices.Backward(history) {
			if len(m.Images) > 0 {
				return history[:i]
			}
		}
	}
	return nil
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
