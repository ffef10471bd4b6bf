package anthropic

import (
	"cmp"
	"slices"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// event is an event of the stream, or a whole answer.
type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Block   part   `json:"content_block"`
	Delta   part   `json:"delta"`
	Usage   usage  `json:"usage"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Error json.RawMessage `json:"error"`

	Content    []part `json:"content"` // of a whole answer
	StopReason string `json:"stop_reason"`
}

// part is the start of a block, or a piece to add to one.
type part struct {
	Type       string          `json:"type"`
	Text       wire.Piece      `json:"text"`
	Thinking   wire.Piece      `json:"thinking"`
	Signature  string          `json:"signature"`
	Data       string          `json:"data"`
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Input      json.RawMessage `json:"input"`
	Arguments  wire.Piece      `json:"partial_json"`
	StopReason string          `json:"stop_reason"`
}

// usage holds running totals, of which an event may leave out any.
type usage struct {
	Uncached   int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
	Cost       any   `json:"cost"` // OpenRouter
}

// decoder reads the events of the Messages API into a reply.
type decoder struct {
	*wire.Reply
	prompt *wire.Prompt
	blocks []*openBlock
}

type openBlock struct {
	span
	index    int
	call     *wire.Call
	streamed bool // the call's arguments come in pieces, and not with its start
}

func (*messages) Decoder(p *wire.Prompt, r *wire.Reply) wire.Decoder {
	return &decoder{Reply: r, prompt: p}
}

func (d *decoder) Decode(data []byte) error {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return wire.Unreadable(err)
	}
	if wire.Present(e.Error) != nil {
		return wire.InStream(data)
	}
	switch e.Type {
	case "ping":
		d.Pings++
	case "message_start":
		d.count(e.Message.Usage)
	case "content_block_start":
		d.start(e.Index, &e.Block)
	case "content_block_delta":
		d.add(e.Index, &e.Delta)
	case "message_delta":
		d.count(e.Usage)
		if e.Delta.StopReason != "" {
			return d.Finish(e.Delta.StopReason)
		}
	case "message_stop":
		d.Done = true
	case "message": // the server ignored "stream"
		for i := range e.Content {
			d.start(i, &e.Content[i])
		}
		d.count(e.Usage)
		d.Done = true
		return d.Finish(cmp.Or(e.StopReason, "end_turn"))
	}
	return nil
}

// count turns the API's three kinds of input into one, of which two are parts.
func (d *decoder) count(u usage) {
	old := d.Usage
	uncached := cmp.Or(u.Uncached, old.Input-old.Cached-old.CacheWrite)
	read, written := cmp.Or(u.CacheRead, old.Cached), cmp.Or(u.CacheWrite, old.CacheWrite)
	cost, _ := u.Cost.(float64)
	d.Usage = session.Usage{Input: uncached + read + written, Cached: read, CacheWrite: written, Output: cmp.Or(u.Output, old.Output), Cost: cost}
}

func (d *decoder) start(index int, p *part) {
	const overhead = 128 // of a block, so that empty ones count too
	b := &openBlock{span: span{Type: p.Type, Data: p.Data}, index: index}
	if p.Type == typeToolUse {
		b.call = &wire.Call{ID: p.ID, Name: p.Name, Args: p.Input}
		d.Calls = append(d.Calls, b.call)
	}
	d.blocks = append(d.blocks, b)
	d.Size += overhead + len(p.Data) + len(p.Input)
	d.add(index, p)
}

func (d *decoder) add(index int, p *part) {
	b := d.block(index)
	before := d.Size
	d.Write(&d.Text, p.Text)
	d.Write(&d.Reasoning, p.Thinking)
	b.Size += d.Size - before
	b.Signature = cmp.Or(p.Signature, b.Signature)
	d.Size += len(p.Signature) + len(p.Arguments)
	if b.call != nil && len(p.Arguments) > 0 {
		if !b.streamed {
			b.call.Args, b.streamed = nil, true
		}
		b.call.Args = append(b.call.Args, b.call.Joiner.Next(p.Arguments)...)
	}
}

// block returns the block with an index, or a stand-in if the server never started one.
func (d *decoder) block(index int) *openBlock {
	for _, b := range slices.Backward(d.blocks) {
		if b.index == index {
			return b
		}
	}
	return new(openBlock)
}

func (d *decoder) Extra() any {
	e, thought := extra{Signed: wire.Signed{From: d.prompt.Origin}, Digest: d.prompt.Digest}, false
	for _, b := range d.blocks {
		if b.Type == typeThinking && b.Signature == "" && d.End != runner.EndWhole {
			return nil // it was cut before it was signed
		}
		e.Blocks, thought = append(e.Blocks, b.span), thought || b.Type == typeThinking || b.Type == typeRedacted
	}
	if !thought {
		return nil
	}
	return e
}
