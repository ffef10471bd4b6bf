package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/internal/providers"
)

// model is a model as the peers describe one.
type model struct {
	provider, name string
	url, key       string // the provider's usual ones by default
	api            string // in the peer's words
	window         int64
	headers        map[string]string
}

// modelBlock returns nil for a model that cannot be brought.
func (s *source) modelBlock(m model) block {
	known, _ := providers.Find(m.provider)
	switch {
	case m.name == "":
		return nil
	case m.url == "" && known.BaseURL == "":
		s.leave("The model %s: the provider %q has no API address that is known here. A subscription's login cannot be brought.", m.name, m.provider)
		return nil
	}
	// The provider's usual key goes only to its usual address.
	if m.url = cmp.Or(m.url, known.BaseURL); m.key == "" && known.KeyVar != "" && strings.HasPrefix(known.BaseURL, strings.TrimSuffix(m.url, "/")) {
		m.key = s.variable(known.KeyVar)
	}
	b := block{"name": literal(m.name), "base_url": m.url, "api_key": m.key, "context_window": m.window, "headers": m.headers}
	switch {
	case strings.Contains(m.api, "anthropic") && (known.Name != "Anthropic" || m.url != known.BaseURL):
		b["api"] = "anthropic"
		b["base_url"] = strings.TrimSuffix(strings.TrimSuffix(m.url, "/"), "/v1") + "/v1" // Anthropic's clients add it
	case strings.Contains(m.api, "responses"):
		b["api"] = "responses"
	}
	return b
}

// chain makes the first model that could be brought the one to use, and the others its fallbacks.
func chain(models ...block) block {
	if models = slices.DeleteFunc(models, func(b block) bool { return b == nil }); len(models) == 0 {
		return nil
	}
	models[0]["fallbacks"] = models[1:]
	return models[0]
}

// addNamedModel offers a model to /model.
func (s *setup) addNamedModel(name string, m block) {
	if models := s.config.under("models"); m != nil {
		models[freeName(models, name, "model")] = m
	}
}

// familyOf returns the provider whose models have such names, if there is one.
func familyOf(model string) []string {
	family, _, _ := strings.Cut(model, "-")
	return map[string][]string{
		"claude": {"anthropic"}, "gpt": {"openai"}, "gemini": {"gemini"}, "deepseek": {"deepseek"}, "glm": {"zhipu"}, "kimi": {"moonshot"},
	}[family]
}
