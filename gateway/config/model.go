package config

import (
	"cmp"
	"errors"

	"github.com/pulsegate/pulsegate/runner/provider"
)

// Model is a model and the ones to try when it fails.
type Model struct {
	provider.Config `yaml:",inline"`
	Fallbacks       []Model `yaml:"fallbacks"`
}

// Validate returns an error that names the key at fault.
func (m Model) Validate() error {
	return cmp.Or(
		m.Config.Validate(),
		under(list(m.Fallbacks, Model.Validate), "fallbacks"),
	)
}

func (c *Config) checkMainModel() error {
	named := len(c.Models) > 0
	for _, agent := range c.Agents {
		named = named || agent.Model != nil
	}
	switch {
	case c.Model == nil && named:
		return errors.New("it is missing, so the default agent has no model")
	case c.Model != nil && c.Model.Name == "" && c.Agents[DefaultAgent].Model == nil:
		return errors.New("name is missing: set it, or OPENAI_MODEL, to the provider's name for the model " +
			"(the demo runs only with no model block and no OPENAI_BASE_URL)")
	}
	return optional(c.Model)
}
