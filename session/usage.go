package session

import "math"

// Usage counts tokens, and what they cost.
type Usage struct {
	Input      int64   `json:"input_tokens"`
	Cached     int64   `json:"cached_tokens"`                // the part of Input that the provider read from its cache
	CacheWrite int64   `json:"cache_write_tokens,omitempty"` // the part of Input that it added to its cache
	Output     int64   `json:"output_tokens"`
	Cost       float64 `json:"cost,omitempty"` // in US dollars; 0 where no price is known

	// Estimate is what the gateway guessed for the Input of one request. Later
	// guesses are corrected by it. A sum has none.
	Estimate int64 `json:"estimated_input_tokens,omitempty"`
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	const precision = 1e10 // so that 0.1 and 0.2 make 0.3
	return Usage{
		Input: u.Input + v.Input, Cached: u.Cached + v.Cached, CacheWrite: u.CacheWrite + v.CacheWrite, Output: u.Output + v.Output,
		Cost: math.Round((u.Cost+v.Cost)*precision) / precision,
	}
}

// Total is the number of tokens in and out.
func (u Usage) Total() int64 { return u.Input + u.Output }
