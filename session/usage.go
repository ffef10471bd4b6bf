package session

// Usage counts tokens. Cached is the part of Input that the provider had cached.
type Usage struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_tokens"`
	Output int64 `json:"output_tokens"`
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Cached + v.Cached, u.Output + v.Output}
}

// Total is the number of tokens in and out.
func (u Usage) Total() int64 { return u.Input + u.Output }
