package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner/internal/anthropic"
	"github.com/pulsegate/pulsegate/runner/internal/openai"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
)

const (
	openAIHost         = "api.openai.com"
	defaultIdleTimeout = 2 * time.Minute
)

// The values of [Config.API].
const (
	apiChat      = "chat"
	apiResponses = "responses"
	apiAnthropic = "anthropic"
)

// Config says where a model is and how to ask it. Only Name is required.
type Config struct {
	// BaseURL is OpenAI's by default, or Anthropic's if API says so.
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`
	Name    string `yaml:"name"`
	// API is "chat", "responses" or "anthropic". The default is chat, except at
	// Anthropic's address and for the models that need the Responses API.
	API string `yaml:"api"`
	// APIVersion selects Azure's dated API, where Name is the deployment.
	APIVersion string `yaml:"api_version"`
	// IdleTimeout is how long a stream may be silent before it has failed.
	IdleTimeout time.Duration `yaml:"idle_timeout"`
	// ContextWindow is the number of tokens that a request may hold. If it is 0, the server is asked.
	ContextWindow int `yaml:"context_window"`

	Temperature     *float64 `yaml:"temperature"`
	MaxTokens       int      `yaml:"max_tokens"`
	ReasoningEffort string   `yaml:"reasoning_effort"`
	// Images, if false, keeps images out of requests. Otherwise they are sent until they are refused.
	Images *bool `yaml:"images"`
	// PromptCache is how long to ask for the prompt to be cached: "5m", "1h" or "off".
	// The default is 5m for the models that cache only when asked.
	PromptCache string `yaml:"prompt_cache"`
	// Price replaces the price that the provider reports, or is known to have.
	Price *Price `yaml:"price"`

	Headers map[string]string `yaml:"headers"`
	// ExtraBody sets keys at the top of each request. A nil value removes its key.
	ExtraBody map[string]any `yaml:"extra_body"`
}

// WithDefaults returns c with its address and its idle timeout filled in. At OpenAI's or
// Anthropic's own address, a missing key is read from the variable that their SDKs use.
func (c Config) WithDefaults(getenv func(name string) string) Config {
	c.Name, c.BaseURL, c.IdleTimeout = strings.TrimSpace(c.Name), c.baseURL(), cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	if u, err := url.Parse(c.BaseURL); err == nil && u.Scheme == "https" && c.APIKey == "" {
		switch strings.ToLower(u.Hostname()) {
		case openAIHost:
			c.APIKey = getenv("OPENAI_API_KEY")
		case anthropic.Host:
			c.APIKey = getenv("ANTHROPIC_API_KEY")
		}
	}
	return c
}

func (c Config) baseURL() string {
	host := openAIHost
	if c.API == apiAnthropic {
		host = anthropic.Host
	}
	return cmp.Or(strings.TrimSpace(c.BaseURL), "https://"+host+"/v1")
}

// Validate reports the first key whose value cannot work.
func (c Config) Validate() error {
	if _, _, err := c.endpoint(); err != nil {
		return err
	}
	switch {
	case c.Name == "":
		return errors.New("name is missing: set it to the provider's name for the model")
	case strings.ContainsFunc(strings.TrimSpace(c.APIKey), unicode.IsControl):
		return errors.New("api_key holds a line break or another control character")
	case !slices.Contains([]string{"", apiChat, apiResponses, apiAnthropic}, c.API):
		return fmt.Errorf("api is %q, but must be chat, responses or anthropic", c.API)
	case !slices.Contains([]string{"", "5m", "1h", "off"}, c.PromptCache):
		return fmt.Errorf("prompt_cache is %q, but must be 5m, 1h or off", c.PromptCache)
	case c.Price != nil && !c.Price.valid():
		return errors.New("price must be in US dollars for a million tokens, from 0 to 1,000,000")
	case c.ContextWindow < 0:
		return errors.New("context_window must not be negative")
	case c.IdleTimeout < 0:
		return errors.New("idle_timeout must not be negative")
	case c.MaxTokens < 0:
		return errors.New("max_tokens must not be negative")
	case c.Temperature != nil && !(*c.Temperature >= 0 && *c.Temperature <= 2):
		return errors.New("temperature must be from 0 to 2")
	}
	for name, value := range c.Headers {
		if name == "" || strings.ContainsFunc(name, outsideHeaderName) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("headers: the name or value of %q is not allowed in HTTP", name)
		}
	}
	for key, value := range c.ExtraBody {
		if slices.Contains([]string{"messages", "input", "instructions", "system", "tools"}, key) {
			return fmt.Errorf("extra_body must not set %q, which comes from the session", key)
		}
		if _, err := json.Marshal(value); err != nil {
			return fmt.Errorf("extra_body: %q has no JSON form: %w", key, err)
		}
	}
	return nil
}

func outsideHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// endpoint returns the base URL, without the route that users paste along with
// it, and the API if the config or the URL names one.
func (c Config) endpoint() (base *url.URL, api string, err error) {
	base, err = url.Parse(c.baseURL())
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, "", errors.New("base_url must be an http or https URL, such as https://" + openAIHost + "/v1")
	}
	path, routed := strings.TrimRight(base.Path, "/"), ""
	for route, api := range map[string]string{"/chat/completions": apiChat, "/responses": apiResponses, "/messages": apiAnthropic} {
		if rest, ok := strings.CutSuffix(path, route); ok && routed == "" {
			path, routed = rest, api
		}
	}
	base.Host, api = strings.ToLower(base.Host), cmp.Or(c.API, routed)
	if api == "" && base.Hostname() == anthropic.Host {
		api = apiAnthropic
	}
	switch {
	case api == apiAnthropic:
		if routed == "" && !strings.HasSuffix(path, "/v1") { // Anthropic's SDKs add it, so docs leave it out
			path += "/v1"
		}
	case c.APIVersion != "": // the client adds the rest
		path, _, _ = strings.Cut(path, "/openai")
	case openai.IsAzure(base) && base.RawQuery == "" && (path == "" || path == "/openai"):
		path = "/openai/v1"
	}
	base.Path, base.Fragment = path, ""
	return base, api, nil
}

// cacheTTL returns how long to ask for prompts to be cached, or 0 if the model needs no asking.
func (c Config) cacheTTL(base *url.URL, api string) time.Duration {
	name := strings.ToLower(c.Name)
	needsAsking := api == apiAnthropic || strings.Contains(name, "claude") ||
		base.Hostname() == "openrouter.ai" && wire.ContainsAny(name, "anthropic/", "qwen/")
	switch {
	case c.PromptCache == "1h":
		return time.Hour
	case c.PromptCache == "5m", c.PromptCache == "" && needsAsking:
		return 5 * time.Minute
	}
	return 0
}

// overrides returns the keys that replace the client's own in each request.
// Temperature is among them because the client would leave out a zero.
func (c Config) overrides() map[string]any {
	keys := map[string]any{}
	if c.Temperature != nil {
		keys["temperature"] = *c.Temperature
	}
	maps.Copy(keys, c.ExtraBody)
	return keys
}
