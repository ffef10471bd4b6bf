package provider

import "net/http"

// SetTransport lets tests and benchmarks answer without a network.
func (m *Model) SetTransport(t http.RoundTripper) { m.client.HTTP.Transport = t }
