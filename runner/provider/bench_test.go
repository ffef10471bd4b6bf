package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/tools"
)

// BenchmarkComplete measures all but the network: 5 kB of tools and a history go out, 50 words come back.
func BenchmarkComplete(b *testing.B) {
	recorded := httptest.NewRecorder()
	script := `{"stream":true,"messages":[{"role":"user","content":"@tokens[50]"}]}`
	new(fakemodel.Model).ServeHTTP(recorded, httptest.NewRequest(http.MethodPost, "/chat/completions", strings.NewReader(script)))
	stream := recorded.Body.String()
	m := open(b, provider.Config{})
	m.SetTransport(transport(func(*http.Request) io.Reader { return &packets{stream, len(stream)} }))

	req := runner.Request{System: strings.Repeat("Be brief.\n", 80)}
	schema := json.RawMessage(`{"type":"object","properties":{"path":{"type":"string","description":"` + strings.Repeat("word ", 40) + `"}}}`)
	for i := range 12 {
		req.Tools = append(req.Tools, tools.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("word ", 20), Schema: func() json.RawMessage { return schema }})
	}
	for _, turns := range []int{1, 100} {
		req.Messages = nil
		for range turns {
			req.Messages = append(req.Messages, said(runner.Reply{Text: strings.Repeat("word ", 40)}), user(strings.Repeat("some more words ", 64)))
		}
		b.Run(fmt.Sprint(turns, "turns"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := m.Complete(b.Context(), req, &screen{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
