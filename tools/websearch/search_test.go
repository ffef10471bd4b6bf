package websearch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/websearch"
)

func Example() {
	server := httptest.NewServer(answering(200, `{"results":[{"title":"Tea","url":"https://example.com/tea","content":"A drink."}]}`))
	defer server.Close()
	tool := websearch.Tool(websearch.Config{Provider: "searxng", URL: server.URL})
	result, _ := tool.Run(context.Background(), tools.Call{Call: session.Call{Args: []byte(`{"query":"tea"}`)}})
	fmt.Println(result.Text)
	// Output:
	// 1. Tea
	// https://example.com/tea
	// A drink.
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func search(t *testing.T, provider string, handler http.HandlerFunc) (string, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	config := websearch.Config{Provider: provider, APIKey: "key", URL: server.URL + "/"}
	if err := config.Validate(); err != nil {
		t.Fatal(err)
	}
	result, err := websearch.Tool(config).Run(t.Context(), tools.Call{Call: session.Call{Args: []byte(`{"query":"thé & co","count":1}`)}})
	return result.Text, err
}

func TestProviders(t *testing.T) {
	const results = `{"results":[{"title":"Tea","url":"https://example.com/","content":"It's\nhot."},{"title":"More"}]}`
	for provider, c := range map[string]struct{ request, reply string }{
		"brave": {"GET /res/v1/web/search?count=1&q=th%C3%A9+%26+co&text_decorations=false key",
			`{"type":"search","web":{"results":[{"title":"Tea","url":"https://example.com/","description":"It&#x27;s hot."}]}}`},
		"tavily":  {`POST /search Bearer key{"max_results":1,"query":"thé \u0026 co"}`, results},
		"searxng": {"GET /search?format=json&q=th%C3%A9+%26+co ", results},
	} {
		got, err := search(t, provider, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if request := fmt.Sprintf("%s %s %s%s%s", r.Method, r.URL, r.Header.Get("X-Subscription-Token"), r.Header.Get("Authorization"), body); request != c.request {
				t.Errorf("%s was sent %s", provider, request)
			}
			answering(200, c.reply)(w, r)
		})
		if want := "1. Tea\nhttps://example.com/\nIt's hot."; got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", provider, got, err, want)
		}
	}
}

func TestFailuresNameTheirRemedy(t *testing.T) {
	for _, c := range []struct {
		provider   string
		status     int
		body, want string
	}{
		{"tavily", 401, "", "api_key"},
		{"tavily", 432, "", "credits"},
		{"searxng", 403, "", "search.formats"},
		{"searxng", 200, "<html>", "web_search.url"},
		{"searxng", 200, `{"results":[],"unresponsive_engines":[["google","CAPTCHA"]]}`, "google CAPTCHA"},
	} {
		if _, err := search(t, c.provider, answering(c.status, c.body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s answering %d: got %v, want an error with %q", c.provider, c.status, err, c.want)
		}
	}
}

func TestWaitsOutARateLimit(t *testing.T) {
	var asked atomic.Bool
	got, err := search(t, "brave", func(w http.ResponseWriter, r *http.Request) {
		answering(map[bool]int{false: 429, true: 200}[asked.Swap(true)], "{}")(w, r)
	})
	if got != "[No results.]" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
