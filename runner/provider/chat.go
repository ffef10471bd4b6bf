package provider

import (
	"bytes"
	"context"
	"errors"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/session"
)

// chat is the Chat Completions API.
type chat struct {
	completionTokens bool // the server prefers max_completion_tokens to max_tokens
}

func (a chat) open(ctx context.Context, client *sdk.Client, c *Config, q quirks) error {
	req := sdk.ChatCompletionRequest{Model: c.Name, ReasoningEffort: c.ReasoningEffort}
	older := req
	older.MaxTokens = c.MaxTokens //nolint:staticcheck // the only key that most other servers know
	refused := errors.Is(sdk.NewReasoningValidator().Validate(older), sdk.ErrReasoningModelMaxTokensDeprecated)
	if refused || a.completionTokens != q.has(otherLimitKey) {
		req.MaxCompletionTokens = c.MaxTokens
	} else {
		req = older
	}
	if !q.has(noStreamOptions) {
		req.StreamOptions = &sdk.StreamOptions{IncludeUsage: true}
	}
	_, err := client.CreateChatCompletionStream(ctx, req)
	return err
}

type chatMessage struct {
	Role    session.Role `json:"role"`
	Content any          `json:"content"` // *string, []sdk.ChatMessagePart or nil
	CallID  string       `json:"tool_call_id,omitempty"`
	Calls   []chatCall   `json:"tool_calls,omitempty"`

	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        *string         `json:"reasoning,omitempty"`
	Details          []*detail       `json:"reasoning_details,omitempty"`
	Extra            json.RawMessage `json:"extra_content,omitempty"`
}

type chatCall struct {
	ID       string           `json:"id"`
	Type     sdk.ToolType     `json:"type"`
	Function sdk.FunctionCall `json:"function"`
	Extra    json.RawMessage  `json:"extra_content,omitempty"`
}

// skipSignature is what Gemini takes in place of the signature of a call that it did not make.
const skipSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (chat) encode(body *bytes.Buffer, p prompt) error {
	if err := p.appendTools(body, `{"type":"function","function":{`, `}}`); err != nil {
		return err
	}
	history := p.messages
	if p.system != "" {
		history = append([]*session.Message{{Role: sdk.ChatMessageRoleSystem, Text: p.system}}, history...)
	}
	body.WriteString(`,"messages":[`)
	var message chatMessage // one for all, so that a long history makes no garbage
	for i, m := range history {
		message = chatMessage{Role: m.Role, Content: &m.Text, CallID: p.callID(m.Call)}
		if m.Role == session.RoleAssistant {
			message.setAssistant(m, p)
		} else if len(m.Images) > 0 {
			message.Content = chatParts(m)
		}
		if i > 0 {
			body.WriteByte(',')
		}
		if err := appendJSON(body, "", &message); err != nil {
			return err
		}
	}
	return body.WriteByte(']')
}

// setAssistant adds the calls of m, and its reasoning if it came from this model.
func (c *chatMessage) setAssistant(m *session.Message, p prompt) {
	if m.Text == "" {
		c.Content = nil
	}
	own := p.extraOf(m)
	c.Details, c.Extra = own.Details, own.Content
	switch {
	case own.Field == "reasoning_content":
		c.ReasoningContent = &m.Reasoning
	case own.Field == "reasoning":
		c.Reasoning = &m.Reasoning
	case p.quirks.has(needsReasoning):
		c.ReasoningContent = new(" ") // some servers take an empty one for a missing one
	}
	for i, call := range m.Calls {
		out := chatCall{ID: p.callID(call.ID), Type: sdk.ToolTypeFunction, Function: sdk.FunctionCall{Name: call.Name, Arguments: string(call.Args)}}
		if own.From != "" {
			out.Extra = call.Extra
		}
		if i == 0 && out.Extra == nil && p.quirks.has(needsSignature) {
			out.Extra = json.RawMessage(skipSignature)
		}
		c.Calls = append(c.Calls, out)
	}
}

func chatParts(m *session.Message) (parts []sdk.ChatMessagePart) {
	if m.Text != "" {
		parts = append(parts, sdk.ChatMessagePart{Type: sdk.ChatMessagePartTypeText, Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, sdk.ChatMessagePart{Type: sdk.ChatMessagePartTypeImageURL, ImageURL: &sdk.ChatMessageImageURL{URL: dataURL(image)}})
	}
	return parts
}

// chatChunk is an event of a stream, or a whole answer.
type chatChunk struct {
	Choices [1]struct {
		Delta   chatDelta        `json:"delta"`
		Message *chatDelta       `json:"message"`
		Finish  sdk.FinishReason `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Input    int64        `json:"prompt_tokens"`
		Output   int64        `json:"completion_tokens"`
		Total    int64        `json:"total_tokens"` // Gemini counts its thinking only here
		Details  cachedTokens `json:"prompt_tokens_details"`
		CacheHit int64        `json:"prompt_cache_hit_tokens"` // DeepSeek
	} `json:"usage"`
	Error   json.RawMessage `json:"error"`
	Message json.RawMessage `json:"message"` // of an error that is not wrapped
	Type    string          `json:"type"`
}

type cachedTokens struct {
	Cached int64 `json:"cached_tokens"`
}

type chatDelta struct {
	Content          any             `json:"content"` // text, or a list of parts
	Refusal          string          `json:"refusal"`
	ReasoningContent string          `json:"reasoning_content"`
	Reasoning        string          `json:"reasoning"`
	Details          []*detail       `json:"reasoning_details"`
	Calls            []fragment      `json:"tool_calls"`
	Extra            json.RawMessage `json:"extra_content"`
}

func (chat) decode(event []byte, r *reply) error {
	chunk := &r.chunk
	*chunk = chatChunk{}
	if err := json.Unmarshal(event, chunk); err != nil {
		return unreadable(err)
	}
	if present(chunk.Error) != nil || present(chunk.Message) != nil {
		return inStream(event)
	}
	if chunk.Type == "ping" { // Anthropic
		r.pings++
	}
	if u := chunk.Usage; u != nil {
		r.usage = session.Usage{Input: u.Input, Output: max(u.Output, u.Total-u.Input), Cached: max(u.Details.Cached, u.CacheHit)}
	}
	choice := &chunk.Choices[0]
	if whole := choice.Message; whole != nil && r.size == 0 {
		for i := range whole.Calls {
			whole.Calls[i].Index = &i
		}
		choice.Delta, r.finished = *whole, true
	}
	r.addDelta(&choice.Delta)
	switch choice.Finish {
	case "", sdk.FinishReasonNull:
		return nil
	case "error", "abort", "insufficient_system_resource":
		return fault{"the provider gave up on the answer: " + string(choice.Finish)}
	case "model_context_window_exceeded":
		if r.size == 0 {
			return inStream(event) // the request alone has filled it
		}
		r.cut = byLength
	case sdk.FinishReasonLength, "model_length":
		r.cut = byLength
	case sdk.FinishReasonContentFilter:
		r.cut = byFilter
	}
	r.finished = true
	return nil
}

func (r *reply) addDelta(d *chatDelta) {
	r.addContent(&r.text, d.Content)
	r.write(&r.text, d.Refusal)
	if d.ReasoningContent != "" { // a server that sends both keys sends the same text twice
		r.write(&r.reasoning, d.ReasoningContent)
		r.extra.Field = "reasoning_content"
	} else if d.Reasoning != "" {
		r.write(&r.reasoning, d.Reasoning)
		r.extra.Field = "reasoning"
	}
	if extra := present(d.Extra); extra != nil {
		r.extra.Content = extra
	}
	for _, piece := range d.Details {
		r.addDetail(piece)
	}
	for i := 0; i < len(d.Calls) && len(r.calls) <= maxCalls; i++ {
		r.addFragment(&d.Calls[i])
	}
}

// addContent writes text, or the parts that Mistral sends in its place, among which is its reasoning.
func (r *reply) addContent(to *flow, content any) {
	switch content := content.(type) {
	case string:
		r.write(to, content)
	case []any:
		for _, part := range content {
			r.addContent(to, part)
		}
	case map[string]any:
		r.addContent(&r.reasoning, content["thinking"])
		if content["type"] == "text" {
			r.addContent(to, content["text"])
		}
	}
}
