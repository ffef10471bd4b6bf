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
	sdk "github.com/sashabaranov/go-openai"
)

// DefaultBaseURL is OpenAI's own.
const DefaultBaseURL = "https://api.openai.com/v1"

const defaultIdleTimeout = 2 * time.Minute

// Config says where a model is and how to ask it. Only Name is required.
type Config struct {
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`
	Name    string `yaml:"name"`
	// API is "chat" or "responses". The default is chat, except for the models that need the other.
	API string `yaml:"api"`
	// APIVersion selects Azure's dated API, where Name is the deployment.
	APIVersion string `yaml:"api_version"`
	// IdleTimeout is how long a stream may be silent before it has failed.
	IdleTimeout time.Duration `yaml:"idle_timeout"`

	Temperature     *float64 `yaml:"temperature"`
	MaxTokens       int      `yaml:"max_tokens"`
	ReasoningEffort string   `yaml:"reasoning_effort"`
	// Images, if false, keeps images out of requests. Otherwise they are sent until they are refused.
	Images *bool `yaml:"images"`

	Headers map[string]string `yaml:"headers"`
	// ExtraBody sets keys at the top of each request. A nil value removes its key.
	ExtraBody map[string]any `yaml:"extra_body"`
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
	case c.API != "" && c.API != "chat" && c.API != "responses":
		return fmt.Errorf("api is %q, but must be chat or responses", c.API)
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
		if slices.Contains([]string{"messages", "input", "instructions", "tools"}, key) {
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

// endpoint returns the base URL without the route that users paste along with
// it, and the API that this route names.
func (c Config) endpoint() (base *url.URL, api string, err error) {
	base, err = url.Parse(cmp.Or(strings.TrimSpace(c.BaseURL), DefaultBaseURL))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, "", errors.New("base_url must be an http or https URL, such as " + DefaultBaseURL)
	}
	path := strings.TrimRight(base.Path, "/")
	if rest, ok := strings.CutSuffix(path, "/chat/completions"); ok {
		path, api = rest, "chat"
	} else if rest, ok := strings.CutSuffix(path, "/responses"); ok {
		path, api = rest, "responses"
	}
	switch {
	case c.APIVersion != "": // the client adds the rest
		path, _, _ = strings.Cut(path, "/openai")
	case isAzure(base) && base.RawQuery == "" && (path == "" || path == "/openai"):
		path = "/openai/v1"
	}
	base.Path, base.Fragment = path, ""
	return base, api, nil
}

func isAzure(u *url.URL) bool { return strings.HasSuffix(u.Hostname(), ".azure.com") }

// runByOpenAI tells OpenAI's own servers, and Azure's copies of them, from those that imitate them.
func runByOpenAI(u *url.URL) bool {
	return strings.HasSuffix(u.Hostname(), "api.openai.com") || isAzure(u)
}

// needsResponses reports whether a model is known to refuse tools, or
// everything, on the chat API.
func (c Config) needsResponses(base *url.URL) bool {
	probe := sdk.ChatCompletionRequest{Model: c.Name, ReasoningEffort: c.ReasoningEffort, Tools: make([]sdk.Tool, 1)}
	if errors.Is(sdk.NewReasoningValidator().Validate(probe), sdk.ErrReasoningToolsRequireResponses) {
		return true
	}
	return runByOpenAI(base) && !strings.Contains(base.Path, "/deployments/") && c.APIVersion == "" &&
		containsAny(c.Name, "gpt-5", "gpt-6", "codex", "o1-pro", "o3-pro")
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

func containsAny(s string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(s, w) })
}
