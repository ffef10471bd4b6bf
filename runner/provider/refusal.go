package provider

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/tools"
)

// refusal tells what a provider's refusal means. Providers share few codes, so much is known by its words.
type refusal struct{ *wire.Refusal }

// tooLong reports whether a shorter history would mend the refusal. A wrong yes costs the session its context.
func (r refusal) tooLong() bool {
	switch {
	case r.outOfQuota() || r.forbidden() || r.outputTooLarge() || r.longDescription():
		return false
	case r.Status == http.StatusRequestEntityTooLarge:
		return true
	case r.Status == http.StatusTooManyRequests: // a rate limit speaks of tokens too
		return r.Says("request too large")
	case r.IsPage() || r.Says(`"loc":`, `'loc':`, "failed_generation"): // Pydantic quotes the user, and Groq the model
		return false
	case r.Says("context size has been exceeded"): // llama.cpp's slots have filled what they share
		return false
	case r.Says("string_above_max_length"): // also the code for ids, names and settings
		return r.Says(".content'", ".text'", ".output'", ".arguments'")
	}
	return r.Says(
		"context_length_exceeded", "context_window_exceeded", "exceed_context_size",
		"context length", "context window", "context size", "context limit",
		"prompt is too long", "prompt too long", "prompt exceeds max length", "input is too long", "too large for model",
		"maximum prompt length", "maximum model length", "input token count", "prompt token count", "model token limit",
		"reduce the length of the messages", "range of input length", "input tokens exceed")
}

func (r refusal) forbidden() bool {
	return r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden
}

// outputTooLarge reports whether the reply's limit alone is more than a rate limit allows.
func (r refusal) outputTooLarge() bool {
	return r.Says("request too large") && r.Says("output tokens per minute")
}

func (r refusal) longDescription() bool {
	return r.Says(".description'") && r.Says("too long")
}

func (r refusal) tooManyTools() bool {
	return r.Says("'tools'") && r.Says("array too long", "maximum number of items") ||
		r.Says("maximum tools limit", "function declarations can be specified")
}

// outOfQuota tells an empty account from a rate limit, which has the same status.
func (r refusal) outOfQuota() bool {
	return r.Status == http.StatusPaymentRequired ||
		r.Says("insufficient_quota", "insufficient balance", "credit balance", "billing_hard_limit", "perday", "per-day")
}

// moderated reports whether the provider refuses what the request says, rather than its form.
func (r refusal) moderated() bool {
	if r.IsPage() || r.Status == http.StatusTooManyRequests || r.Says(`"loc":`, `'loc':`, "failed_generation") {
		return false
	}
	return r.Status == http.StatusUnavailableForLegalReasons || r.Says(
		"content_filter", "content filter", "content_policy", "content policy", "content management policy", "usage policy",
		"was flagged", "flagged as", "content exists risk", "considered high risk", "data_inspection_failed", "datainspectionfailed",
		"inappropriate content", "sensitive content", "prohibited_content", "敏感")
}

func (r refusal) unknownModel() bool {
	return !r.IsPage() && r.Status < 500 && r.Says("model", "deployment") && !r.unknownRoute() && !r.Says("no endpoints") &&
		(r.Status == http.StatusNotFound || r.Says("not exist", "not found", "not a valid", "invalid model", "model_not_found", "unknown model"))
}

func (r refusal) unknownRoute() bool {
	return r.Says("unexpected endpoint", "unknown endpoint", "invalid url", "unknown url", "unrecognized request url", "no route")
}

// wrongAddress reports whether no model API answered. OpenRouter also
// says 404 when none of its providers suits a request, and gives the reason.
func (r refusal) wrongAddress() bool {
	notFound := r.Status == http.StatusNotFound && !r.Says("no endpoints")
	return notFound || r.IsPage() || r.unknownRoute() || r.Status/100 == 3 || r.Status == http.StatusMethodNotAllowed
}

// passing reports whether the same request may succeed later.
func (r refusal) passing() bool {
	switch r.Status {
	case http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusConflict:
		return true
	case http.StatusOK:
		return !r.IsPage() && !r.unknownRoute() && (r.busy() || !r.Says("invalid_request", "authentication_error", "permission_error"))
	}
	return r.Status >= 500
}

func (r refusal) busy() bool {
	return r.Status == http.StatusTooManyRequests || r.Says("rate_limit", "rate limit", "overloaded", "busy", "try again", "loading")
}

// The patterns are compiled on first use, to keep start-up short.
var (
	waitPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:"retryDelay": *"|(?:try again|retry) (?:in|after) )((?:\d+(?:\.\d+)? ?(?:ms|milli|h|m|s))+)`)
	})
	windowPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:maximum context length is |maximum model length of |"n_ctx": *|tokens (?:>|\\u003e) )(\d+)`)
	})
	toolPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:function_?declarations|tools)[.\[](\d+)\]?\.(?:custom\.|function\.)?(?:parameters|input_schema)`)
	})
)

// retryAfter returns how long the provider asked us to wait, in a header or else in words.
func (r refusal) retryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if when, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(when))
	}
	seconds, _ := strconv.ParseFloat(value, 64)
	if ms, err := strconv.ParseFloat(r.Header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	}
	if seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	words := strings.ToLower(r.find(waitPattern()))
	wait, _ := time.ParseDuration(strings.NewReplacer(" ", "", "milli", "ms").Replace(words))
	return wait
}

// window returns the size of the context window if the refusal gives it, or 0.
func (r refusal) window() int {
	tokens, _ := strconv.Atoi(r.find(windowPattern()))
	return tokens
}

// badSchema returns the tool whose schema is refused, if that is the complaint.
func (r refusal) badSchema(offered []tools.Tool) (tool tools.Tool, ok bool) {
	if r.Status >= 500 || !r.Says("schema", "parameters") {
		return tool, false
	}
	i, err := strconv.Atoi(r.find(toolPattern()))
	if err != nil {
		reason := r.Reason()
		i = slices.IndexFunc(offered, func(t tools.Tool) bool { return strings.Contains(reason, "function '"+t.Name+"'") })
	}
	if i < 0 || i >= len(offered) {
		return tool, false
	}
	return offered[i], true
}

func (r refusal) find(pattern *regexp.Regexp) string {
	if match := pattern.FindSubmatch(r.Body); match != nil {
		return string(match[1])
	}
	return ""
}
