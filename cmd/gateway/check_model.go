package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// describeModel shows only the host, since a URL may hold a key.
func describeModel(m *config.Model) string {
	if u, err := url.Parse(m.BaseURL); err == nil {
		return m.Name + " at " + u.Host
	}
	return m.Name
}

func modelProbes(cfg *config.Config) (probes []probe) {
	seen := map[string]bool{}
	var add func(*config.Model)
	add = func(m *config.Model) {
		if m == nil {
			return
		}
		if settings := fmt.Sprint(m.Config); !seen[settings] {
			seen[settings] = true
			probes = append(probes, probe{"model " + describeModel(m), func(ctx context.Context) (string, error) { return tryModel(ctx, m.Config) }})
		}
		for _, fallback := range m.Fallbacks {
			add(&fallback)
		}
	}
	add(cfg.Model)
	for _, m := range cfg.Models {
		add(&m)
	}
	for _, agent := range cfg.Agents {
		add(agent.Model)
	}
	return probes
}

// tryModel offers a tool, since a model that refuses tools cannot serve an agent.
func tryModel(ctx context.Context, cfg provider.Config) (string, error) {
	model, err := provider.New(cfg)
	if err != nil {
		return "", err
	}
	defer model.Close()
	start := time.Now()
	_, err = model.Complete(ctx, runner.Request{
		Messages: []*session.Message{{Role: session.RoleUser, Text: "Reply with the word OK."}},
		Tools:    []tools.Tool{tools.New("unused", "Never call this.", func(context.Context, tools.Call, struct{}) (string, error) { return "", nil })},
	}, discard{})
	if failure, ok := errors.AsType[*runner.Failure](err); ok {
		err = fmt.Errorf("%w (%s)", err, failure.Detail)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("answered in %v, with a window of %d tokens", time.Since(start).Round(time.Millisecond), model.Window(ctx)), nil
}

type discard struct{}

func (discard) Text(string)      {}
func (discard) Reasoning(string) {}
func (discard) Reset()           {}
func (discard) Notice(string)    {}
