package provider

import (
	"bytes"
	"cmp"
	"context"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/session"
)

// responses is the Responses API, used without state: the provider stores
// nothing, and its reasoning comes back to it encrypted.
type responses struct{}

func (responses) open(ctx context.Context, client *sdk.Client, c *Config, q quirks) error {
	req := sdk.CreateResponseRequest{Model: c.Name, MaxOutputTokens: c.MaxTokens, Store: new(false)}
	if !q.has(noReasoning) {
		req.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
	}
	if c.ReasoningEffort != "" {
		req.Reasoning = &sdk.ResponseReasoning{Effort: c.ReasoningEffort}
	}
	_, err := client.CreateResponseStream(ctx, req)
	return err
}

type functionCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (responses) encode(body *bytes.Buffer, p prompt) error {
	// Strict schemas, the default here, would make every argument required.
	if err := p.appendTools(body, `{"type":"function","strict":false,`, `}`); err != nil {
		return err
	}
	if p.system != "" {
		if err := appendJSON(body, `,"instructions":`, p.system); err != nil {
			return err
		}
	}
	input := make([]any, 0, len(p.messages))
	for _, m := range p.messages {
		own := p.extraOf(m)
		for _, item := range own.Items {
			input = append(input, item)
		}
		switch {
		case m.Role == session.RoleTool:
			input = append(input, &sdk.ResponseFunctionCallOutput{Type: "function_call_output", CallID: p.callID(m.Call), Output: &m.Text})
		case len(m.Images) > 0:
			input = append(input, &sdk.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: inputParts(m)})
		case m.Text != "":
			input = append(input, &sdk.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: &m.Text, Phase: own.Phase})
		}
		for _, c := range m.Calls {
			input = append(input, &functionCall{"function_call", p.callID(c.ID), c.Name, string(c.Args)})
		}
	}
	return appendJSON(body, `,"input":`, input)
}

func inputParts(m *session.Message) (parts []any) {
	if m.Text != "" {
		parts = append(parts, sdk.ResponseInputText{Type: "input_text", Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, sdk.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: dataURL(image)})
	}
	return parts
}

// response is the last event's summary of the answer, or a whole answer.
type response struct {
	Status     sdk.ResponseStatus            `json:"status"`
	Error      json.RawMessage               `json:"error"`
	Incomplete sdk.ResponseIncompleteDetails `json:"incomplete_details"`
	Output     []json.RawMessage             `json:"output"`
	Usage      struct {
		Input   int64        `json:"input_tokens"`
		Output  int64        `json:"output_tokens"`
		Details cachedTokens `json:"input_tokens_details"`
	} `json:"usage"`
}

func (responses) decode(event []byte, r *reply) error {
	var e struct {
		Type     sdk.ResponseStreamEventType `json:"type"`
		Delta    string                      `json:"delta"`
		Item     json.RawMessage             `json:"item"`
		Response json.RawMessage             `json:"response"`
	}
	if err := json.Unmarshal(event, &e); err != nil {
		return unreadable(err)
	}
	switch e.Type {
	case sdk.ResponseStreamEventOutputTextDelta, sdk.ResponseStreamEventRefusalDelta:
		r.write(&r.text, e.Delta)
	case sdk.ResponseStreamEventReasoningSummaryTextDelta, sdk.ResponseStreamEventReasoningTextDelta:
		r.write(&r.reasoning, e.Delta)
	case sdk.ResponseStreamEventReasoningSummaryPartDone:
		r.write(&r.reasoning, "\n\n")
	case sdk.ResponseStreamEventFunctionArgumentsDelta: // the finished item repeats them
		r.size += len(e.Delta)
	case sdk.ResponseStreamEventOutputItemDone:
		return r.addItem(e.Item)
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		return r.endResponse(e.Response)
	case "":
		return r.endResponse(event)
	case sdk.ResponseStreamEventError:
		return inStream(event)
	case "keepalive":
		r.pings++
	}
	return nil
}

// addItem takes from a finished item what its deltas did not bring.
func (r *reply) addItem(raw json.RawMessage) error {
	var item struct {
		Type      string                      `json:"type"`
		Content   []sdk.ResponseOutputContent `json:"content"`
		Phase     string                      `json:"phase"`
		Encrypted string                      `json:"encrypted_content"`
		CallID    string                      `json:"call_id"`
		Name      string                      `json:"name"`
		Arguments arguments                   `json:"arguments"`
	}
	if err := json.Unmarshal(raw, &item); err != nil {
		return unreadable(err)
	}
	r.items++
	r.size += len(raw)
	switch item.Type {
	case "message":
		if r.text.Len() == r.itemsText {
			for _, part := range item.Content {
				r.text.WriteString(cmp.Or(part.Text, part.Refusal))
			}
		}
		r.itemsText, r.extra.Phase = r.text.Len(), item.Phase
	case "reasoning":
		if item.Encrypted != "" || len(item.Content) > 0 { // otherwise it only refers to what was not stored
			r.extra.Items = append(r.extra.Items, raw)
		}
	case "function_call":
		r.calls = append(r.calls, &call{id: item.CallID, name: item.Name, args: []byte(item.Arguments)})
	}
	return nil
}

func (r *reply) endResponse(raw json.RawMessage) error {
	var end response
	if err := json.Unmarshal(raw, &end); err != nil {
		return unreadable(err)
	}
	switch {
	case present(end.Error) != nil:
		return inStream(end.Error)
	case end.Status == sdk.ResponseStatusIncomplete && end.Incomplete.Reason == "content_filter":
		r.cut = byFilter
	case end.Status == sdk.ResponseStatusIncomplete:
		r.cut = byLength
	case end.Status != sdk.ResponseStatusCompleted:
		return errCutOff
	}
	for _, item := range end.Output[min(r.items, len(end.Output)):] {
		if err := r.addItem(item); err != nil {
			return err
		}
	}
	r.usage = session.Usage{Input: end.Usage.Input, Output: end.Usage.Output, Cached: end.Usage.Details.Cached}
	r.done = true
	return nil
}
