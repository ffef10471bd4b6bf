// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
)

// Host is Anthropic's own.
const Host = "api.anthropic.com"

const (
	version   = "2023-06-01"
	minBudget = 1024 // tokens of thinking
)

type messages struct {
	wire.Settings
	http *wire.Client
}

// Messages returns the Messages API.
func Messages(s wire.Settings, http *wire.Client) wire.API { return &messages{s, http} }

func (a *messages) Authorize(h http.Header) {
	h.Set("Anthropic-Version", version)
	if a.Key == "" {
		return
	}
	h.Set("X-Api-Key", a.Key)
	if a.Base.Hostname() != Host { // some of its imitators read only this
		h.Set("Authorization", "Bearer "+a.Key)
	}
}

func (a *messages) Send(ctx context.Context, p *wire.Prompt) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.Base.JoinPath("messages").String(), nil)
	if err != nil {
		return nil, err
	}
	a.Authorize(req.Header)
	resp, err := a.http.Post(req, a.settings(p), func(body *bytes.Buffer) error {
		e := encoder{body: body, prompt: p, cacheControl: a.CacheControl(p), digested: body.Len()}
		return e.encode()
	})
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func (a *messages) settings(p *wire.Prompt) map[string]any {
	limit := cmp.Or(a.MaxTokens, p.MaxOutput)
	settings := map[string]any{"model": a.Name, "max_tokens": limit, "stream": true}
	switch {
	case a.Effort == "":
	case a.Effort == "none":
		settings["thinking"] = map[string]any{"type": "disabled"}
	case p.Quirks.Has(wire.NeedsBudget):
		budget := cmp.Or(map[string]int{"low": 2048, "medium": 8192}[a.Effort], 16384)
		settings["thinking"] = map[string]any{"type": "enabled", "budget_tokens": max(minBudget, min(budget, limit/2))}
	default:
		settings["thinking"] = map[string]any{"type": "adaptive", "display": "summarized"}
		settings["output_config"] = map[string]any{"effort": a.Effort}
	}
	return settings
}

// extra is what lets a reply with thinking go back exactly as it came.
type extra struct {
	wire.Signed
	// Digest is that of the request which the reply answered. A signature is bound to all
	// that came before it, so after a compaction or a new prompt the thinking would be refused.
	Digest uint32 `json:"digest"`
	Blocks []span `json:"blocks"`
}

// span is a block of a reply without its content, which the message has.
type span struct {
	Type      string `json:"type"`
	Size      int    `json:"size,omitempty"` // bytes of the message's text or reasoning
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"` // of redacted thinking
}

// The types of the blocks of a reply.
const (
	typeText     = "text"
	typeThinking = "thinking"
	typeRedacted = "redacted_thinking"
	typeToolUse  = "tool_use"
)
