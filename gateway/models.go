package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/demo"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/runner/retry"
	"github.com/pulsegate/pulsegate/session"
)

// model is a model with its fallbacks, ready for a turn.
type model struct {
	runner.Model
	name      string
	maxOutput int
	first     *provider.Model // nil for the demo and a program's own model
}

// window returns the size of the first model's context window, or 0 if it has none to tell.
func (m *model) window(ctx context.Context) int {
	if m.first == nil {
		return 0
	}
	return m.first.Window(ctx)
}

// models are those of one config.
type models struct {
	byAgent map[string]*model // nil for an agent that has none
	byName  map[string]*model
	clients []*provider.Model
}

// newModels gives custom, if it is not nil, to the agents that cfg gives no
// model. The demo serves only if there is no model at all.
func newModels(cfg *config.Config, custom runner.Model) (m *models, isDemo bool, err error) {
	m = &models{byAgent: map[string]*model{}, byName: map[string]*model{}}
	for name, c := range cfg.Models {
		if m.byName[name], err = m.open(&c); err != nil {
			return nil, false, fmt.Errorf("models.%s: %w", name, err)
		}
	}
	shared, err := m.open(cfg.Model)
	if err != nil {
		return nil, false, fmt.Errorf("model: %w", err)
	}
	if shared == nil && custom != nil {
		shared = &model{Model: custom, name: "custom"}
	}
	for name, agent := range cfg.Agents {
		own, err := m.open(agent.Model)
		if err != nil {
			return nil, false, fmt.Errorf("agents.%s.model: %w", name, err)
		}
		m.byAgent[name] = cmp.Or(own, shared)
	}
	isDemo = len(m.clients) == 0 && custom == nil
	if isDemo {
		for name := range cfg.Agents {
			m.byAgent[name] = &model{Model: demo.Model{}, name: "demo"}
		}
	}
	return m, isDemo, nil
}

func (m *models) open(c *config.Model) (*model, error) {
	if c == nil {
		return nil, nil
	}
	var chain []*provider.Model
	for _, c := range append([]config.Model{*c}, c.Fallbacks...) {
		client, err := provider.New(c.Config)
		if err != nil {
			return nil, err
		}
		m.clients, chain = append(m.clients, client), append(chain, client)
	}
	return &model{Model: retry.New(chain...), name: c.Name, maxOutput: c.MaxTokens, first: chain[0]}, nil
}

// modelsOf returns the names of the models that a user may choose, in order.
func (s *setup) modelsOf(user string) []string {
	if user == session.Owner {
		return slices.Sorted(maps.Keys(s.Config.Models))
	}
	return slices.Sorted(slices.Values(s.Config.GrantsOf(user).Models))
}

// chosenModel returns the name of the model that a session has chosen, or "" unless its user may still choose it.
func (s *setup) chosenModel(state *session.State) string {
	if state.Model != "" && slices.Contains(s.modelsOf(state.Key.User), state.Model) {
		return state.Model
	}
	return ""
}

// choose returns the named model, or else the agent's own.
func (m *models) choose(agent, name string) (*model, error) {
	if chosen := cmp.Or(m.byName[name], m.byAgent[agent]); chosen != nil {
		return chosen, nil
	}
	return nil, fmt.Errorf("agent %q has no model; give it a model block, or add one at the top of the config", agent)
}

func (m *models) close() {
	for _, client := range m.clients {
		client.Close()
	}
}
