package openai

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

type chat struct{ *client }

// Chat returns the Chat Completions API.
func Chat(s wire.Settings, http *wire.Client) wire.API { return chat{newClient(s, http)} }

func (a chat) Send(ctx context.Context, p *wire.Prompt) (io.ReadCloser, error) {
	req := sdk.ChatCompletionRequest{Model: a.Name, ReasoningEffort: a.Effort}
	older := req
	older.MaxTokens = a.MaxTokens //nolint:staticcheck // the only key that most other servers know
	refused := errors.Is(sdk.NewReasoningValidator().Validate(older), sdk.ErrReasoningModelMaxTokensDeprecated)
	if refused || runByOpenAI(a.Base) != p.Quirks.Has(wire.OtherLimitKey) {
		req.MaxCompletionTokens = a.MaxTokens
	} else {
		req = older
	}
	if !p.Quirks.Has(wire.NoStreamOptions) {
		req.StreamOptions = &sdk.StreamOptions{IncludeUsage: true}
	}
	x := &exchange{prompt: p, encode: a.encode}
	_, err := a.sdk.CreateChatCompletionStream(x.in(ctx), req)
	return x.body, err
}

type chatMessage struct {
	Role    session.Role `json:"role"`
	Content any          `json:"content"` // *string, []chatPart or nil
	CallID  string       `json:"tool_call_id,omitempty"`
	Calls   []chatCall   `json:"tool_calls,omitempty"`

	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        *string         `json:"reasoning,omitempty"`
	Details          []*detail       `json:"reasoning_details,omitempty"`
	Extra            json.RawMessage `json:"extra_content,omitempty"`
}

type chatPart struct {
	Type         string                   `json:"type"`
	Text         *string                  `json:"text,omitempty"`
	Image        *sdk.ChatMessageImageURL `json:"image_url,omitempty"`
	File         map[string]string        `json:"file,omitempty"`
	CacheControl json.RawMessage          `json:"cache_control,omitempty"`
}

type chatCall struct {
	ID       string           `json:"id"`
	Type     sdk.ToolType     `json:"type"`
	Function sdk.FunctionCall `json:"function"`
	Extra    json.RawMessage  `json:"extra_content,omitempty"`
}

// skipSignature is what Gemini takes in place of the signature of a call that it did not make.
const skipSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (a chat) encode(body *bytes.Buffer, p *wire.Prompt) error {
	if err := p.AppendTools(body, `{"type":"function","function":{`, `,"parameters":`, `}}`); err != nil {
		return err
	}
	cacheControl := a.CacheControl(p)
	separator := `,"messages":[`
	var message chatMessage // one for all, so that a long history makes no garbage
	add := func(m *session.Message, breakpoint bool) error {
		message = chatMessage{Role: m.Role, Content: &m.Text, CallID: p.CallID(m.Call)}
		switch {
		case m.Role == session.RoleAssistant:
			message.setAssistant(m, p)
		case breakpoint && cacheControl != "":
			message.Content = chatParts(m, json.RawMessage(cacheControl))
		case len(m.Images) > 0 || cacheControl != "": // a message keeps its form when the breakpoint moves on
			message.Content = chatParts(m, nil)
		}
		err := wire.AppendJSON(body, separator, &message)
		separator = ","
		return err
	}
	if p.System != "" || len(p.Messages) == 0 {
		if err := add(&session.Message{Role: sdk.ChatMessageRoleSystem, Text: p.System}, true); err != nil {
			return err
		}
	}
	previous, last := p.Breakpoints()
	for i, m := range p.Messages {
		if err := add(m, i == previous || i == last); err != nil {
			return err
		}
	}
	return body.WriteByte(']')
}

// setAssistant adds the calls of m, and its reasoning if it came from this model.
func (c *chatMessage) setAssistant(m *session.Message, p *wire.Prompt) {
	if m.Text == "" {
		c.Content = nil
	}
	own := wire.ExtraOf[extra](p, m)
	c.Details, c.Extra = own.Details, own.Content
	switch {
	case own.Field == "reasoning_content":
		c.ReasoningContent = &m.Reasoning
	case own.Field == "reasoning":
		c.Reasoning = &m.Reasoning
	case p.Quirks.Has(wire.NeedsReasoning):
		c.ReasoningContent = new(" ") // some servers take an empty one for a missing one
	}
	for i, call := range m.Calls {
		out := chatCall{ID: p.CallID(call.ID), Type: sdk.ToolTypeFunction, Function: sdk.FunctionCall{Name: call.Name, Arguments: string(call.Args)}}
		if own.From != "" {
			out.Extra = call.Extra
		}
		if i == 0 && out.Extra == nil && p.Quirks.Has(wire.NeedsSignature) {
			out.Extra = json.RawMessage(skipSignature)
		}
		c.Calls = append(c.Calls, out)
	}
}

// chatParts returns m's content as a list. Only its text can carry a cache breakpoint.
func chatParts(m *session.Message, cacheControl json.RawMessage) (parts []chatPart) {
	if m.Text != "" || len(m.Images) == 0 {
		parts = append(parts, chatPart{Type: "text", Text: &m.Text, CacheControl: cacheControl})
	}
	for _, image := range m.Images {
		if image.MIME == wire.PDF {
			parts = append(parts, chatPart{Type: "file", File: map[string]string{"filename": pdfName, "file_data": dataURL(image)}})
		} else {
			parts = append(parts, chatPart{Type: "image_url", Image: &sdk.ChatMessageImageURL{URL: dataURL(image)}})
		}
	}
	return parts
}
