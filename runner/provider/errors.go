package provider

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/retry"
)

const (
	maxReason = 600 // characters of a provider's words that are shown
	minSecret = 7   // shorter keys are placeholders, such as "ollama"
)

// fault is an answer that went wrong on the way.
type fault struct{ text string }

func (f fault) Error() string { return f.text }

func unreadable(err error) error { return fault{"the answer is unreadable: " + err.Error()} }

// refusal is a provider's own report of a failure.
type refusal struct {
	status int
	header http.Header
	body   []byte
}

// inStream returns the refusal in an event of an answer that began well.
func inStream(event []byte) error {
	return &refusal{status: http.StatusOK, body: bytes.Clone(event[:min(len(event), maxErrorBody)])}
}

func (r *refusal) Error() string {
	switch {
	case r.isPage():
		return fmt.Sprintf("HTTP %d, with a web page", r.status)
	case r.status == http.StatusOK:
		return reason(r.body)
	}
	return fmt.Sprintf("HTTP %d: %s", r.status, cmp.Or(reason(r.body), r.header.Get("Location"), http.StatusText(r.status)))
}

func (r *refusal) isPage() bool { return bytes.HasPrefix(bytes.TrimSpace(r.body), []byte("<")) }

// reason finds the words meant for people in the many shapes of an error.
func reason(body []byte) string {
	var (
		list   []json.RawMessage
		text   string
		apiErr sdk.APIError
		outer  struct {
			Error, Detail json.RawMessage
			Metadata      struct{ Raw json.RawMessage } // OpenRouter quotes its own provider here
		}
	)
	_ = json.Unmarshal(body, &outer) // other shapes leave it empty
	for _, inner := range []json.RawMessage{outer.Error, outer.Metadata.Raw} {
		if bytes.HasPrefix(inner, []byte("{")) {
			return reason(inner)
		}
	}
	switch {
	case json.Unmarshal(body, &list) == nil && len(list) == 1: // Gemini
		return reason(list[0])
	case json.Unmarshal(outer.Metadata.Raw, &text) == nil && text != "":
		return reason([]byte(text))
	case json.Unmarshal(body, &apiErr) == nil && apiErr.Message != "":
		return apiErr.Message
	case json.Unmarshal(outer.Error, &text) == nil && text != "", json.Unmarshal(outer.Detail, &text) == nil && text != "":
		return text
	}
	return string(bytes.TrimSpace(body))
}

// says reports whether the refusal holds any of the lower-case phrases.
func (r *refusal) says(phrases ...string) bool {
	return containsAny(strings.ToLower(string(r.body)), phrases...)
}

// tooLong reports whether a shorter history would mend the refusal. A wrong yes costs the session its context.
func (r *refusal) tooLong() bool {
	switch {
	case r.outOfQuota() || r.forbidden() || r.outputTooLarge() || r.longDescription():
		return false
	case r.status == http.StatusRequestEntityTooLarge:
		return true
	case r.status == http.StatusTooManyRequests: // a rate limit speaks of tokens too
		return r.says("request too large")
	case r.isPage() || r.says(`"loc":`, `'loc':`, "failed_generation"): // Pydantic quotes the user, and Groq the model
		return false
	case r.says("context size has been exceeded"): // llama.cpp's slots have filled what they share
		return false
	case r.says("string_above_max_length"): // also the code for ids, names and settings
		return r.says(".content'", ".text'", ".output'", ".arguments'")
	}
	return r.says(
		"context_length_exceeded", "context_window_exceeded", "exceed_context_size",
		"context length", "context window", "context size", "context limit",
		"prompt is too long", "prompt too long", "prompt exceeds max length", "input is too long", "too large for model",
		"maximum prompt length", "maximum model length", "input token count", "prompt token count", "model token limit",
		"reduce the length of the messages", "range of input length", "input tokens exceed")
}

func (r *refusal) forbidden() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

// outputTooLarge reports whether the reply's limit alone is more than a rate limit allows.
func (r *refusal) outputTooLarge() bool {
	return r.says("request too large") && r.says("output tokens per minute")
}

func (r *refusal) longDescription() bool {
	return r.says(".description'") && r.says("too long")
}

func (r *refusal) tooManyTools() bool {
	return r.says("'tools'") && r.says("array too long", "maximum number of items") ||
		r.says("maximum tools limit", "function declarations can be specified")
}

// outOfQuota tells an empty account from a rate limit, which has the same status.
func (r *refusal) outOfQuota() bool {
	return r.status == http.StatusPaymentRequired ||
		r.says("insufficient_quota", "insufficient balance", "credit balance", "billing_hard_limit", "perday", "per-day")
}

// retryAfter returns how long the provider asked us to wait.
func (r *refusal) retryAfter() time.Duration {
	value := r.header.Get("Retry-After")
	if when, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(when))
	}
	if _, rest, ok := strings.Cut(string(r.body), `"retryDelay":`); ok && value == "" { // Gemini
		value, _, _ = strings.Cut(strings.TrimLeft(rest, ` "`), "s")
	}
	seconds, _ := strconv.ParseFloat(value, 64)
	if ms, err := strconv.ParseFloat(r.header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	}
	if seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	return 0
}

// advice says what the user can change, and whether waiting may do instead.
func (r *refusal) advice() (fix string, temporary bool) {
	switch s := r.status; {
	case r.outOfQuota():
		return "check the account's credit and quota", false
	case r.outputTooLarge():
		return "lower max_tokens", false
	case r.tooManyTools():
		return "offer fewer tools, with an MCP server's include or exclude list, or the agent's tools list", false
	case s == http.StatusTooManyRequests || s == http.StatusRequestTimeout || s == http.StatusConflict || s >= 500:
		return "", true
	case s == http.StatusOK && !r.isPage():
		return "", true
	case r.forbidden() || r.says("api key", "api_key"):
		return "check api_key, and that it may use this model", false
	case !r.isPage() && r.says("model", "deployment") && (s == http.StatusNotFound || r.says("not exist", "not found", "not a valid", "invalid model", "model_not_found")):
		return "check the model's name", false
	case r.says("/responses") && s != http.StatusNotFound:
		return "try api: responses", false
	case s < 400 || s == http.StatusNotFound || s == http.StatusMethodNotAllowed:
		return "check base_url, which usually ends in /v1", false
	}
	return "", false
}

// explain turns err into words for the user, marked as too long or temporary if it is.
func (m *Model) explain(err error) error {
	var fix string
	var wait time.Duration
	_, temporary := errors.AsType[fault](err)
	if r, ok := errors.AsType[*refusal](err); ok {
		if r.tooLong() {
			return fmt.Errorf("%w: %s", runner.ErrTooLong, m.describe(err))
		}
		fix, temporary = r.advice()
		wait = r.retryAfter()
	} else if u, ok := errors.AsType[*url.Error](err); ok {
		err, fix, temporary = u.Err, "check base_url, and that the server is up", !hopeless(u.Err)
	}
	text := m.describe(err)
	if fix != "" {
		text += " (" + fix + ")"
	}
	if temporary {
		return &retry.Temporary{Err: errors.New(text), After: wait}
	}
	return errors.New(text)
}

// hopeless reports whether a failure to connect comes from a wrong address.
func hopeless(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	return untrusted || dns != nil && dns.IsNotFound || errors.Is(err, http.ErrSchemeMismatch)
}

// describe names the model and quotes err, on one short line and without secrets.
func (m *Model) describe(err error) string {
	text := err.Error()
	for _, secret := range m.secrets() {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return fmt.Sprintf("%s at %s: %.*s", m.Name(), m.base.Host, maxReason, strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "))
}

// secrets lists all that is sent and might be a credential.
func (m *Model) secrets() []string {
	password, _ := m.base.User.Password()
	secrets := []string{m.config.APIKey, password}
	for _, value := range m.config.Headers {
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // after any "Bearer"
	}
	for name, values := range m.base.Query() {
		if name != "api-version" {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}
