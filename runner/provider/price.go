package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/runner/internal/anthropic"
	"github.com/pulsegate/pulsegate/session"
)

// Price is what a million tokens cost, in US dollars.
type Price struct {
	Input      float64  `yaml:"input"`
	Cached     *float64 `yaml:"cached"`      // input that is read from the cache; nil: as Input
	CacheWrite *float64 `yaml:"cache_write"` // input that is added to it; nil: as Input
	Output     float64  `yaml:"output"`
}

func (p Price) rates() rates {
	return rates{p.Input, *cmp.Or(p.Cached, &p.Input), *cmp.Or(p.CacheWrite, &p.Input), p.Output}
}

func (p Price) valid() bool {
	r := p.rates()
	return !slices.ContainsFunc([]float64{r.input, r.cached, r.cacheWrite, r.output}, func(usd float64) bool { return !(usd >= 0 && usd <= 1e6) })
}

type rates struct{ input, cached, cacheWrite, output float64 }

func (r rates) cost(u session.Usage) float64 {
	uncached := max(0, u.Input-u.Cached-u.CacheWrite)
	return (float64(uncached)*r.input + float64(u.Cached)*r.cached + float64(u.CacheWrite)*r.cacheWrite + float64(u.Output)*r.output) / 1e6
}

// listPrices are the makers' own for the standard tier, by host and name, as of January 2027.
var listPrices = map[string]map[string]rates{
	anthropic.Host: {
		"claude-fable-5-2":  {8, 0.2, 10, 40},
		"claude-fable-5-1":  {10, 0.25, 12.5, 50},
		"claude-fable-5":    {10, 1, 12.5, 50},
		"claude-opus-5-6":   {4, 0.2, 5, 20},
		"claude-opus-5-5":   {4, 0.2, 5, 20},
		"claude-opus-5":     {5, 0.5, 6.25, 25},
		"claude-opus-4-8":   {5, 0.5, 6.25, 25},
		"claude-opus-4-7":   {5, 0.5, 6.25, 25},
		"claude-opus-4-6":   {5, 0.5, 6.25, 25},
		"claude-sonnet-5-5": {2, 0.1, 2.5, 10},
		"claude-sonnet-5":   {2, 0.2, 2.5, 10},
		"claude-sonnet-4-6": {3, 0.3, 3.75, 15},
		"claude-haiku-5-5":  {0.1, 0.01, 0.125, 0.5},
		"claude-haiku-4-5":  {1, 0.1, 1.25, 5},
	},
	openAIHost: {
		"gpt-6.2-astra": {8, 0.4, 10, 40},
		"gpt-6.2-sol":   {2, 0.1, 2.5, 10},
		"gpt-6.1-sol":   {2, 0.1, 2.5, 10},
		"gpt-6.1-terra": {1, 0.05, 1.25, 5},
		"gpt-6-astra":   {10, 1, 12.5, 50},
		"gpt-6-sol":     {2, 0.2, 2.5, 10},
		"gpt-6-luna":    {0.1, 0.01, 0.125, 0.5},
	},
}

// listRates returns the list price of a request with so many tokens of input, or zeros if it is not known.
func (m *Model) listRates(input int64) rates {
	host := m.base.Hostname()
	name, _, _ := strings.Cut(m.Name(), "-20") // without the date of a snapshot
	r := listPrices[host][name]
	switch { // a long request costs more as a whole
	case host == openAIHost && input > 272_000:
		r = r.times(2, 1.5)
	case name == "claude-haiku-5-5" && input > 100_000:
		r = r.times(5, 5)
	}
	if host == anthropic.Host && m.config.PromptCache == "1h" {
		r.cacheWrite = 2 * r.input
	}
	return r
}

func (r rates) times(in, out float64) rates {
	return rates{in * r.input, in * r.cached, in * r.cacheWrite, out * r.output}
}

// priced returns u with its cost: by the configured price, or as the provider has reported it, or by the list price.
func (m *Model) priced(u session.Usage) session.Usage {
	reported := u.Cost > 0 && u.Cost < 1e6
	if m.config.Price != nil {
		u.Cost = m.config.Price.rates().cost(u)
	} else if !reported {
		u.Cost = m.listRates(u.Input).cost(u)
	}
	return u
}
