// Package wire holds what the providers' APIs have in common: the [Prompt] that
// goes out, the [Client] that sends it, and the [Reply] that is put together
// from the answer. The packages beside it each implement an [API].
package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json"
)

// API is one format of requests and answers.
type API interface {
	// Send makes a request, and returns the body of its answer or a [*Refusal].
	Send(ctx context.Context, p *Prompt) (io.ReadCloser, error)
	// Decoder returns what reads the answer to p into r.
	Decoder(p *Prompt, r *Reply) Decoder
	// Authorize adds the key to a request that is not for a reply.
	Authorize(h http.Header)
}

// Decoder reads the events of one answer.
type Decoder interface {
	Decode(event []byte) error
	// Extra returns what the model wants back with its reply, or nil.
	Extra() any
}

// Settings are what an [API] needs of a model's config.
type Settings struct {
	Base       *url.URL
	Key        string
	Name       string
	APIVersion string
	MaxTokens  int
	Effort     string
	CacheTTL   time.Duration // 0: set no cache breakpoints
}

// CacheControl returns the JSON that marks a cache breakpoint, or "" if p is to have none.
func (s Settings) CacheControl(p *Prompt) string {
	switch {
	case s.CacheTTL == 0 || p.CacheKey == "" || p.Quirks.Has(NoCacheHints):
		return ""
	case s.CacheTTL == time.Hour:
		return `{"type":"ephemeral","ttl":"1h"}`
	}
	return `{"type":"ephemeral"}`
}

// AppendJSON appends prefix and the JSON form of v.
func AppendJSON(body *bytes.Buffer, prefix string, v any) error {
	body.WriteString(prefix)
	if err := json.NewEncoder(body).EncodeWithOption(v, json.DisableHTMLEscape()); err != nil {
		return err
	}
	body.Truncate(body.Len() - len("\n"))
	return nil
}

// Present returns raw, or nil if it is null.
func Present(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return raw
}

// ContainsAny reports whether s holds any of the phrases.
func ContainsAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s, phrase) })
}
