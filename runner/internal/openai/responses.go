package openai

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

type responses struct{ *client }

// Responses returns the Responses API, used without state: the provider stores
// nothing, and its reasoning comes back to it encrypted.
func Responses(s wire.Settings, http *wire.Client) wire.API { return responses{newClient(s, http)} }

func (a responses) Send(ctx context.Context, p *wire.Prompt) (io.ReadCloser, error) {
	req := sdk.CreateResponseRequest{Model: a.Name, MaxOutputTokens: a.MaxTokens, Store: new(false)}
	if !p.Quirks.Has(wire.NoReasoning) {
		req.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
	}
	if a.Effort != "" {
		req.Reasoning = &sdk.ResponseReasoning{Effort: a.Effort}
	}
	x := &exchange{prompt: p, encode: a.encode}
	_, err := a.sdk.CreateResponseStream(x.in(ctx), req)
	return x.body, err
}

type functionCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (a responses) encode(body *bytes.Buffer, p *wire.Prompt) error {
	if cacheControl := a.CacheControl(p); cacheControl != "" { // OpenRouter then sets the breakpoint
		body.WriteString(`,"cache_control":` + cacheControl)
	}
	// Strict schemas, the default here, would make every argument required.
	if err := p.AppendTools(body, `{"type":"function","strict":false,`, `,"parameters":`, `}`); err != nil {
		return err
	}
	if p.System != "" {
		if err := wire.AppendJSON(body, `,"instructions":`, p.System); err != nil {
			return err
		}
	}
	input := make([]any, 0, len(p.Messages))
	for _, m := range p.Messages {
		own := wire.ExtraOf[extra](p, m)
		for _, item := range own.Items {
			input = append(input, item)
		}
		switch {
		case m.Role == session.RoleTool:
			input = append(input, &sdk.ResponseFunctionCallOutput{Type: "function_call_output", CallID: p.CallID(m.Call), Output: &m.Text})
		case len(m.Images) > 0:
			input = append(input, &sdk.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: inputParts(m)})
		case m.Text != "":
			input = append(input, &sdk.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: &m.Text, Phase: own.Phase})
		}
		for _, c := range m.Calls {
			input = append(input, &functionCall{"function_call", p.CallID(c.ID), c.Name, string(c.Args)})
		}
	}
	return wire.AppendJSON(body, `,"input":`, input)
}

func inputParts(m *session.Message) (parts []any) {
	if m.Text != "" {
		parts = append(parts, sdk.ResponseInputText{Type: "input_text", Text: m.Text})
	}
	for _, image := range m.Images {
		if image.MIME == wire.PDF {
			parts = append(parts, sdk.ResponseInputFile{Type: "input_file", Filename: pdfName, FileData: dataURL(image)})
		} else {
			parts = append(parts, sdk.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: dataURL(image)})
		}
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
		Input  int64      `json:"input_tokens"`
		Output int64      `json:"output_tokens"`
		Cache  cacheUsage `json:"input_tokens_details"`
		Cost   any        `json:"cost"` // OpenRouter
	} `json:"usage"`
}

// responseDecoder reads the events of the Responses API into a reply.
type responseDecoder struct {
	*wire.Reply
	extra     extra
	items     int // how many are finished,
	itemsText int // and the length of their text
}

func (responses) Decoder(p *wire.Prompt, r *wire.Reply) wire.Decoder {
	return &responseDecoder{Reply: r, extra: extra{Signed: wire.Signed{From: p.Origin}}}
}

func (d *responseDecoder) Extra() any {
	if d.extra.Items == nil && d.extra.Phase == "" {
		return nil
	}
	return &d.extra
}

func (d *responseDecoder) Decode(event []byte) error {
	var e struct {
		Type     sdk.ResponseStreamEventType `json:"type"`
		Delta    wire.Piece                  `json:"delta"`
		Item     json.RawMessage             `json:"item"`
		Response json.RawMessage             `json:"response"`
	}
	if err := json.Unmarshal(event, &e); err != nil {
		return wire.Unreadable(err)
	}
	switch e.Type {
	case sdk.ResponseStreamEventOutputTextDelta, sdk.ResponseStreamEventRefusalDelta:
		d.Write(&d.Text, e.Delta)
	case sdk.ResponseStreamEventReasoningSummaryTextDelta, sdk.ResponseStreamEventReasoningTextDelta:
		d.Write(&d.Reasoning, e.Delta)
	case sdk.ResponseStreamEventReasoningSummaryPartDone:
		d.Write(&d.Reasoning, wire.Piece(`\n\n`))
	case sdk.ResponseStreamEventFunctionArgumentsDelta: // the finished item repeats them
		d.Size += len(e.Delta)
	case sdk.ResponseStreamEventOutputItemDone:
		return d.addItem(e.Item)
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		return d.end(e.Response)
	case "":
		return d.end(event)
	case sdk.ResponseStreamEventError:
		return wire.InStream(event)
	case "keepalive":
		d.Pings++
	}
	return nil
}

// addItem takes from a finished item what its deltas did not bring.
func (d *responseDecoder) addItem(raw json.RawMessage) error {
	var item struct {
		Type      string                      `json:"type"`
		Content   []sdk.ResponseOutputContent `json:"content"`
		Phase     string                      `json:"phase"`
		Encrypted string                      `json:"encrypted_content"`
		CallID    string                      `json:"call_id"`
		Name      string                      `json:"name"`
		Arguments wire.Piece                  `json:"arguments"`
	}
	if err := json.Unmarshal(raw, &item); err != nil {
		return wire.Unreadable(err)
	}
	d.items++
	d.Size += len(raw)
	switch item.Type {
	case "message":
		if d.Text.Len() == d.itemsText {
			for _, part := range item.Content {
				d.Text.WriteString(cmp.Or(part.Text, part.Refusal))
			}
		}
		d.itemsText, d.extra.Phase = d.Text.Len(), item.Phase
	case "reasoning":
		if item.Encrypted != "" || len(item.Content) > 0 { // otherwise it only refers to what was not stored
			d.extra.Items = append(d.extra.Items, raw)
		}
	case "function_call":
		d.Calls = append(d.Calls, &wire.Call{ID: item.CallID, Name: item.Name, Args: []byte(new(wire.Joiner).Next(item.Arguments))})
	}
	return nil
}

func (d *responseDecoder) end(raw json.RawMessage) error {
	var end response
	if err := json.Unmarshal(raw, &end); err != nil {
		return wire.Unreadable(err)
	}
	u := end.Usage
	cost, _ := u.Cost.(float64)
	d.Usage = session.Usage{Input: u.Input, Output: u.Output, Cached: u.Cache.Read, CacheWrite: u.Cache.Written, Cost: cost}
	switch {
	case wire.Present(end.Error) != nil:
		return wire.InStream(end.Error)
	case end.Status != sdk.ResponseStatusCompleted && end.Status != sdk.ResponseStatusIncomplete:
		return wire.ErrCutOff
	}
	for _, item := range end.Output[min(d.items, len(end.Output)):] {
		if err := d.addItem(item); err != nil {
			return err
		}
	}
	d.Done = true
	return d.Finish(string(end.Status) + " " + end.Incomplete.Reason)
}
