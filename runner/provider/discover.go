package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner/internal/anthropic"
	"github.com/pulsegate/pulsegate/runner/internal/openai"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

const (
	lookUpTimeout = 5 * time.Second
	maxSuggested  = 12
)

// listed is an entry of a server's list of models. Each server has its own key for the window.
type listed struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`

	MaxInputTokens   int `json:"max_input_tokens"`   // Anthropic
	MaxTokens        int `json:"max_tokens"`         // Anthropic's limit on a reply
	MaxModelLen      int `json:"max_model_len"`      // vLLM
	ContextLength    int `json:"context_length"`     // OpenRouter
	ContextWindow    int `json:"context_window"`     // Groq
	MaxContextLength int `json:"max_context_length"` // Mistral
	TopProvider      struct {
		ContextLength int `json:"context_length"`
		MaxOutput     int `json:"max_completion_tokens"`
	} `json:"top_provider"` // where OpenRouter sends a request first
}

func (l listed) limits() limits {
	return limits{
		window: max(0, cmp.Or(l.MaxInputTokens, l.MaxModelLen, l.TopProvider.ContextLength, l.ContextLength, l.ContextWindow, l.MaxContextLength)),
		output: max(0, cmp.Or(l.MaxTokens, l.TopProvider.MaxOutput)),
	}
}

// discover asks the server for the model's limits, and says how long its answer holds.
// A failure is not reported, since the request that follows meets it too.
func (m *Model) discover(ctx context.Context, load bool) (found limits, lasts time.Duration) {
	if m.base.Hostname() == openAIHost || openai.IsAzure(m.base) { // they tell none
		return found, askAgainAfter
	}
	entry, err := m.lookUp(ctx)
	found = entry.limits()
	if err != nil || found.window > 0 || !strings.HasSuffix(m.base.Path, "/v1") {
		return found, lifetime(found, err)
	}
	if entry.OwnedBy == "llamacpp" {
		found, err = m.askLlamaCpp(ctx)
	} else {
		found, err = m.askOllama(ctx, load)
	}
	return found, lifetime(found, err)
}

func lifetime(found limits, err error) time.Duration {
	status := 0
	if refused, ok := errors.AsType[*wire.Refusal](err); ok {
		status = refused.Status
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case op != nil && !op.Timeout(), status == http.StatusServiceUnavailable:
		return 0 // it is down or starting, which costs no time to find out
	case found.cuts, status >= 500, errors.Is(err, context.DeadlineExceeded):
		return askSoonAfter
	}
	return askAgainAfter
}

// lookUp returns the model's entry in the server's list, which is empty if it has none.
func (m *Model) lookUp(ctx context.Context) (entry listed, err error) {
	if m.base.Hostname() == anthropic.Host { // its list lacks the aliases
		err = m.get(ctx, "models/"+m.Name(), &entry)
		return entry, err
	}
	list, err := m.list(ctx)
	plainName, _, _ := strings.Cut(m.Name(), ":") // without a variant, such as OpenRouter's :nitro
	for _, name := range []string{m.Name(), plainName} {
		if i := slices.IndexFunc(list, func(l listed) bool { return l.ID == name }); i >= 0 {
			return list[i], nil
		}
	}
	if len(list) == 1 && list[0].OwnedBy == "llamacpp" { // it answers to any name
		return list[0], nil
	}
	return entry, err
}

func (m *Model) list(ctx context.Context) ([]listed, error) {
	var list struct{ Data []listed }
	err := m.get(ctx, "models", &list)
	return list.Data, err
}

// askLlamaCpp returns the window of one slot, which may be less than the model was trained for.
func (m *Model) askLlamaCpp(ctx context.Context) (limits, error) {
	var props struct {
		Slot struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	err := m.get(ctx, "../props", &props)
	return limits{window: max(0, props.Slot.Window)}, err
}

// askOllama returns the window with which Ollama runs the model. That depends on
// the server's settings and memory, and shows only while the model is loaded.
func (m *Model) askOllama(ctx context.Context, load bool) (limits, error) {
	var running struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	if err := m.get(ctx, "../api/ps", &running); err != nil || running.Models == nil {
		return limits{}, err // another server
	}
	for _, model := range running.Models {
		if strings.EqualFold(model.Name, m.Name()) || strings.EqualFold(model.Name, m.Name()+":latest") {
			return limits{window: max(0, model.Window), cuts: true}, nil
		}
	}
	if !load {
		return limits{unloaded: true}, nil
	}
	noPrompt := map[string]any{"model": m.Name(), "stream": false}
	if err := m.fetch(ctx, m.config.IdleTimeout, http.MethodPost, "../api/generate", noPrompt, new(any)); err != nil {
		return limits{unloaded: true}, err
	}
	found, err := m.askOllama(ctx, false)
	found.unloaded = false // one that is still not listed runs in Ollama's cloud
	return found, err
}

// suggest names the server's models that are nearest to this one's name, as the end of a sentence.
func (m *Model) suggest(ctx context.Context) string {
	names, _ := m.Offered(ctx) // the advice stands without them
	if len(names) == 0 {
		return ""
	}
	distance := map[string]int{}
	for i, name := range names {
		names[i] = session.Excerpt(name, 100)
		distance[names[i]] = levenshtein.ComputeDistance(names[i], m.Name())
	}
	slices.SortStableFunc(names, func(a, b string) int { return distance[a] - distance[b] })
	if more := len(names) - maxSuggested; more > 0 {
		names = append(names[:maxSuggested], fmt.Sprintf("and %d more", more))
	}
	return ". It offers " + m.quote(strings.Join(names, ", "))
}

func (m *Model) get(ctx context.Context, path string, answer any) error {
	return m.fetch(ctx, lookUpTimeout, http.MethodGet, path, nil, answer)
}

// fetch makes a request for a path relative to the base URL.
func (m *Model) fetch(ctx context.Context, timeout time.Duration, method, path string, body, answer any) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, m.base.JoinPath(path).String(), bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Close = true // it is rare, and may come after Close
	m.api.Authorize(req.Header)
	return m.client.Fetch(req, answer)
}
