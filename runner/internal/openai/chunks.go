package openai

import (
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// chunk is an event of the chat API's stream, or a whole answer.
type chunk struct {
	Choices [1]struct {
		Delta   delta  `json:"delta"`
		Message *delta `json:"message"`
		Finish  string `json:"finish_reason"`
		Native  string `json:"native_finish_reason"` // of the provider behind OpenRouter
	} `json:"choices"`
	Usage   *chatUsage      `json:"usage"`
	Error   json.RawMessage `json:"error"`
	Message json.RawMessage `json:"message"` // of an error that is not wrapped
	Type    string          `json:"type"`
}

type delta struct {
	Content          json.RawMessage `json:"content"` // text, or a list of parts
	Refusal          wire.Piece      `json:"refusal"`
	ReasoningContent wire.Piece      `json:"reasoning_content"`
	Reasoning        wire.Piece      `json:"reasoning"`
	Details          []*detail       `json:"reasoning_details"`
	Calls            []fragment      `json:"tool_calls"`
	Extra            json.RawMessage `json:"extra_content"`
}

type chatUsage struct {
	Input    int64      `json:"prompt_tokens"`
	Output   int64      `json:"completion_tokens"`
	Total    int64      `json:"total_tokens"` // Gemini counts its thinking only here
	Cache    cacheUsage `json:"prompt_tokens_details"`
	CacheHit int64      `json:"prompt_cache_hit_tokens"` // DeepSeek

	// OpenRouter's charge, and the provider's own if the key is the user's. Others give Cost other types.
	Cost   any  `json:"cost"`
	OwnKey bool `json:"is_byok"`
	Costs  struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

func (u *chatUsage) usage() session.Usage {
	cost, _ := u.Cost.(float64)
	if u.OwnKey {
		cost += u.Costs.Upstream
	}
	return session.Usage{Input: u.Input, Output: max(u.Output, u.Total-u.Input),
		Cached: max(u.Cache.Read, u.CacheHit), CacheWrite: u.Cache.Written, Cost: cost}
}

// chatDecoder reads chunks into a reply.
type chatDecoder struct {
	*wire.Reply
	extra extra
	calls []*call
	chunk chunk // kept here so that decoding allocates none
}

func (chat) Decoder(p *wire.Prompt, r *wire.Reply) wire.Decoder {
	return &chatDecoder{Reply: r, extra: extra{Signed: wire.Signed{From: p.Origin}}}
}

func (d *chatDecoder) Extra() any {
	signed := slices.ContainsFunc(d.Calls, func(c *wire.Call) bool { return c.Extra != nil })
	if e := &d.extra; signed || e.Field != "" || e.Content != nil || e.Details != nil {
		return e
	}
	return nil
}

func (d *chatDecoder) Decode(event []byte) error {
	c := &d.chunk
	*c = chunk{}
	if err := json.Unmarshal(event, c); err != nil {
		return wire.Unreadable(err)
	}
	if wire.Present(c.Error) != nil || wire.Present(c.Message) != nil {
		return wire.InStream(event)
	}
	if c.Type == "ping" { // Anthropic
		d.Pings++
	}
	if c.Usage != nil {
		d.Usage = c.Usage.usage()
	}
	choice := &c.Choices[0]
	if whole := choice.Message; whole != nil && d.Size == 0 {
		for i := range whole.Calls {
			whole.Calls[i].Index = &i
		}
		choice.Delta, d.Finished = *whole, true
	}
	d.addDelta(&choice.Delta)
	switch {
	case strings.HasPrefix(choice.Native, "MALFORMED"):
		return d.Finish(choice.Native)
	case choice.Finish == "" || choice.Finish == "null":
		return nil
	}
	return d.Finish(choice.Finish)
}

func (d *chatDecoder) addDelta(next *delta) {
	d.addContent(&d.Text, next.Content)
	d.Write(&d.Text, next.Refusal)
	if len(next.ReasoningContent) > 0 { // a server that sends both keys sends the same text twice
		d.Write(&d.Reasoning, next.ReasoningContent)
		d.extra.Field = "reasoning_content"
	} else if len(next.Reasoning) > 0 {
		d.Write(&d.Reasoning, next.Reasoning)
		d.extra.Field = "reasoning"
	}
	if extra := wire.Present(next.Extra); extra != nil {
		d.extra.Content = extra
	}
	for _, piece := range next.Details {
		d.addDetail(piece)
	}
	for i := 0; i < len(next.Calls) && len(d.Calls) <= wire.MaxCalls; i++ {
		d.addFragment(&next.Calls[i])
	}
}

// addContent writes text, or the parts that Mistral sends in its place, among which is its reasoning.
func (d *chatDecoder) addContent(to *wire.Flow, content json.RawMessage) {
	if len(content) >= len(`""`) && content[0] == '"' {
		d.Write(to, wire.Piece(content[1:len(content)-1]))
		return
	}
	var parts []struct {
		Type     string
		Text     wire.Piece
		Thinking json.RawMessage
	}
	if wire.Present(content) == nil || json.Unmarshal(content, &parts) != nil {
		return
	}
	for _, part := range parts {
		if part.Type == "text" {
			d.Write(to, part.Text)
		} else if to != &d.Reasoning {
			d.addContent(&d.Reasoning, part.Thinking)
		}
	}
}
