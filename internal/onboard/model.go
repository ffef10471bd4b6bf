package onboard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/providers"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

const (
	maxListed = 20
	// tryTimeout leaves a local server the time to load a model.
	tryTimeout = 2 * time.Minute
)

// model asks until a model has answered, or the user settles for one that has not.
func (v *Interview) model(ctx context.Context) (string, error) {
	var server provider.Config
	var keyInConfig string
	for next := otherServer; ; {
		var err error
		if next == otherServer {
			if server, keyInConfig, err = v.server(); err != nil || server.BaseURL == "" {
				return "", err
			}
		}
		if server.Name, err = v.modelName(ctx, server); err != nil {
			return "", err
		}
		text := fmt.Sprintf("model:\n  base_url: %s\n  name: %s\n", quote(server.BaseURL), quote(server.Name))
		if keyInConfig != "" {
			text += "  api_key: " + keyInConfig + "\n"
		}
		if v.try(ctx, server) {
			return text, nil
		}
		if next, err = v.choose("What now?", afterFailure); err != nil || next == keepIt {
			return text, err
		}
	}
}

var afterFailure = []string{"Give another server or key", "Pick another model", "Keep it all the same"}

const otherServer, keepIt = 0, 2

// server returns a server with its key, and the key as the config has it. It has no address if the user wants the demo.
func (v *Interview) server() (server provider.Config, keyInConfig string, err error) {
	var names []string
	for _, p := range providers.Common {
		names = append(names, p.Name)
	}
	n, err := v.choose("Where does your model run?", append(names, "Another server with OpenAI's API", "Nowhere yet: use the offline demo"))
	if err != nil || n > len(names) {
		return server, "", err
	}
	question, variable := "Its API key, if it needs one", ""
	if n < len(names) {
		p := providers.Common[n]
		if server.BaseURL, variable, question = p.BaseURL, p.KeyVar, "Your "+p.Name+" API key"; variable == "" {
			return server, "", nil
		}
	}
	for server.BaseURL == "" {
		if server.BaseURL, err = v.ask("Its address, such as http://localhost:8080/v1", ""); err != nil {
			return server, "", err
		}
	}
	if os.Getenv(variable) != "" {
		question += " (Enter for $" + variable + ")"
	}
	switch server.APIKey, err = v.askSecret(question); {
	case server.APIKey != "":
		keyInConfig = quote(server.APIKey)
	case os.Getenv(variable) != "":
		server.APIKey, keyInConfig = os.Getenv(variable), "${"+variable+"}"
	}
	return server, keyInConfig, err
}

// modelName offers the server's own list. A text that is part of several names narrows it.
func (v *Interview) modelName(ctx context.Context, server provider.Config) (string, error) {
	all, err := offered(ctx, server)
	if err != nil {
		v.say("The server gave no list of models: %s", session.Excerpt(err.Error(), 300))
	}
	for shown := all; ; {
		question, usual := "The model's name", ""
		if len(shown) > 0 {
			v.say("\nWhich model?")
			v.list(shown[:min(len(shown), maxListed)])
			question = "Number or name"
		}
		if len(shown) > maxListed {
			v.say("  and %d more; type a part of a name to narrow the list", len(shown)-maxListed)
		} else if len(shown) == 1 {
			usual = "1"
		}
		answer, err := v.ask(question, usual)
		if n, _ := strconv.Atoi(answer); n >= 1 && n <= min(len(shown), maxListed) {
			return shown[n-1], err
		}
		shown = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.Contains(strings.ToLower(name), strings.ToLower(answer)) })
		if err != nil || answer != "" && (len(shown) == 0 || slices.Contains(all, answer)) {
			return answer, err
		}
	}
}

func offered(ctx context.Context, server provider.Config) ([]string, error) {
	server.Name = cmp.Or(server.Name, "any")
	m, err := provider.New(server.WithDefaults(os.Getenv))
	if err != nil {
		return nil, err
	}
	defer m.Close()
	names, err := m.Offered(ctx)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "models/") // as Gemini lists them
	}
	slices.Sort(names)
	return names, err
}

func (v *Interview) try(ctx context.Context, model provider.Config) bool {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	v.say("Trying %s…", model.Name)
	outcome, err := v.Try(ctx, model.WithDefaults(os.Getenv))
	if err != nil {
		v.say("That failed: %v", err)
		return false
	}
	v.say("It %s.", outcome)
	return true
}
