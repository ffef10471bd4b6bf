// Package openai speaks OpenAI's Chat Completions and Responses APIs, with
// the additions of the many servers that imitate them.
package openai

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// client is what the two APIs share. go-openai addresses and signs each request
// and checks and encodes the model's settings; Do sends it.
type client struct {
	wire.Settings
	sdk  *sdk.Client
	http *wire.Client
}

func newClient(s wire.Settings, http *wire.Client) *client {
	c := &client{Settings: s, http: http}
	bare := *s.Base
	bare.RawQuery, bare.ForceQuery = "", false
	config := sdk.DefaultConfig(s.Key)
	config.BaseURL, config.HTTPClient = bare.String(), c
	if s.APIVersion != "" {
		config.APIType, config.APIVersion = sdk.APITypeAzure, s.APIVersion
	} else if s.Base.Query().Has("api-version") {
		config.APIType = sdk.APITypeCloudflareAzure // Azure's key header, with the URL left as it is
	}
	c.sdk = sdk.NewClientWithConfig(config)
	return c
}

func (c *client) Authorize(h http.Header) {
	if c.Key != "" {
		h.Set("Authorization", "Bearer "+c.Key)
	}
}

// exchange is what passes between an API and Do, around go-openai.
type exchange struct {
	prompt *wire.Prompt
	encode func(*bytes.Buffer, *wire.Prompt) error // appends the tools and the history
	body   io.ReadCloser                           // of the answer
}

type exchangeKey struct{}

func (x *exchange) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

// Do closes go-openai's gaps from below. It writes the history itself, since
// the library's types drop empty and unknown fields and are slow to encode. It
// keeps the headers of a refusal. And it hands over the answer's body, since
// the library's reader takes a broken stream for a whole one.
func (c *client) Do(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	var settings map[string]any
	if err := json.NewDecoder(req.Body).Decode(&settings); err != nil {
		return nil, err
	}
	// OpenAI sends requests with the same key to the same cache. The hash keeps names from it.
	if p := x.prompt; p.CacheKey != "" && runByOpenAI(c.Base) && !p.Quirks.Has(wire.NoCacheHints) {
		sum := sha256.Sum256([]byte(p.CacheKey))
		settings["prompt_cache_key"] = hex.EncodeToString(sum[:16])
	}
	resp, err := c.http.Post(req, settings, func(body *bytes.Buffer) error { return x.encode(body, x.prompt) })
	if err == nil {
		x.body = resp.Body
	}
	return resp, err
}

// IsAzure reports whether u is at Azure.
func IsAzure(u *url.URL) bool { return strings.HasSuffix(u.Hostname(), ".azure.com") }

// runByOpenAI tells OpenAI's own servers, and Azure's copies of them, from those that imitate them.
func runByOpenAI(u *url.URL) bool {
	return strings.HasSuffix(u.Hostname(), "api.openai.com") || IsAzure(u)
}

// NeedsResponses reports whether a model is known to refuse tools, or everything, on the chat API.
func NeedsResponses(s wire.Settings) bool {
	probe := sdk.ChatCompletionRequest{Model: s.Name, ReasoningEffort: s.Effort, Tools: make([]sdk.Tool, 1)}
	if errors.Is(sdk.NewReasoningValidator().Validate(probe), sdk.ErrReasoningToolsRequireResponses) {
		return true
	}
	return runByOpenAI(s.Base) && !strings.Contains(s.Base.Path, "/deployments/") && s.APIVersion == "" &&
		wire.ContainsAny(s.Name, "gpt-5", "gpt-6", "codex", "o1-pro", "o3-pro")
}

// extra is what a provider wants back with a message, kept in [session.Message.Extra].
type extra struct {
	wire.Signed
	Field   string            `json:"field,omitempty"`   // the key that the reasoning came under
	Content json.RawMessage   `json:"content,omitempty"` // Gemini's extra_content
	Details []*detail         `json:"details,omitempty"` // OpenRouter's reasoning_details
	Items   []json.RawMessage `json:"items,omitempty"`   // the Responses API's reasoning items
	Phase   string            `json:"phase,omitempty"`   // and whether the text was the final answer
}

// cacheUsage is the cache's share of a request's input.
type cacheUsage struct {
	Read    int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}

// pdfName stands for the name that a file must have, and that the history does not keep.
const pdfName = "document.pdf"

func dataURL(image session.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
