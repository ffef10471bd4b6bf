package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// cachedAPIs are the ways to reach a model, each with a reply in words and one with a call.
var cachedAPIs = []struct {
	name       string
	model      M
	asked      bool // it caches only at breakpoints
	text, call string
}{
	{"chat", M{"api": "chat"}, false, chatText, chatCall},
	{"responses", M{"api": "responses"}, false,
		`{"status":"completed","output":[{"type":"message","content":[{"text":%q}]}]}`,
		`{"status":"completed","output":[{"type":"reasoning","encrypted_content":"x"},{"type":"function_call","name":"read_file","arguments":%q}]}`},
	{"anthropic", M{"api": "anthropic"}, true,
		`{"type":"message","content":[{"type":"text","text":%q}]}`,
		`{"type":"message","content":[{"type":"thinking","thinking":"hm","signature":"x"},{"type":"tool_use","name":"read_file","partial_json":%q}]}`},
	{"claude-over-chat", M{"name": "anthropic/claude"}, true, chatText, chatCall},
}

const (
	chatText = `{"choices":[{"message":{"content":%q}}]}`
	chatCall = `{"choices":[{"message":{"tool_calls":[{"function":{"name":"read_file","arguments":%q}}]}}]}`
)

// promptCache follows the providers' documented rules, with bytes for tokens. A request
// leaves an entry for its start up to each breakpoint, and finds one at most 20 blocks
// before a breakpoint. Where caching needs no asking, every block is a breakpoint.
type promptCache struct {
	asked        bool
	entries      map[[32]byte]bool
	sent, cached int
}

func (c *promptCache) take(request map[string]any) {
	const lookBack = 20
	var starts [][32]byte
	var sizes []int
	hash, size, hit := sha256.New(), 0, 0
	var written [][32]byte
	for i, block := range blocksOf(request) {
		marked := false
		if fields, ok := block.(map[string]any); ok {
			_, marked = fields["cache_control"]
			delete(fields, "cache_control")
		}
		n, _ := io.WriteString(hash, JSON(block))
		size += n
		starts, sizes = append(starts, [32]byte(hash.Sum(nil))), append(sizes, size)
		if marked || !c.asked {
			for j := max(0, i+1-lookBack); j <= i; j++ {
				if c.entries[starts[j]] {
					hit = max(hit, sizes[j])
				}
			}
			written = append(written, starts[i])
		}
	}
	for _, start := range written {
		c.entries[start] = true
	}
	c.sent, c.cached = c.sent+size, c.cached+hit
}

// blocksOf returns a request's parts in the order in which the model reads them.
func blocksOf(request map[string]any) (blocks []any) {
	for _, key := range []string{"tools", "system", "instructions", "messages", "input"} {
		items, isList := request[key].([]any)
		if !isList {
			blocks = append(blocks, request[key])
		}
		for _, item := range items {
			fields := item.(map[string]any)
			content, isList := fields["content"].([]any)
			if isList {
				delete(fields, "content")
			}
			blocks = append(append(blocks, fields), content...)
		}
	}
	return blocks
}

// converse holds 60 turns of talk through a gateway that is restarted half-way. Every
// third turn reads a file, of 8 kB every other time.
func converse(t testing.TB, model M, cache *promptCache, text, call string) {
	var mu sync.Mutex
	var file string // that the next reply is to read
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request map[string]any
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			http.NotFound(w, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if cache.take(request); file == "" {
			fmt.Fprintf(w, text, strings.Repeat("a usual answer ", 30))
		} else {
			fmt.Fprintf(w, call, JSON(M{"path": file}))
		}
		file = ""
	}))
	defer server.Close()
	g := New(t, M{"model": model})
	g.Config["model"].(M)["base_url"] = server.URL + "/v1"
	g.Write("short", "one line\n")
	g.Write("long", strings.Repeat("a line of the file\n", 420))
	g.Run()
	for turn := range 60 {
		if turn == 30 {
			restart(g)
		}
		mu.Lock()
		file = map[int]string{2: "short", 5: "long"}[turn%6]
		mu.Unlock()
		g.Dial("a").Turn(strings.Repeat("a usual question ", 12))
	}
	Check(t, len(g.Events("a").Of("tool_result")) == 20, "the calls were not made")
}

func TestMostInputFallsInTheCachedStart(t *testing.T) {
	t.Parallel()
	for _, api := range cachedAPIs {
		cache := &promptCache{asked: api.asked, entries: map[[32]byte]bool{}}
		converse(t, api.model, cache, api.text, api.call)
		if cache.cached*100 < cache.sent*95 {
			t.Errorf("%s: %d of %d bytes were cached", api.name, cache.cached, cache.sent)
		}
	}
}

func BenchmarkCachedStart(b *testing.B) {
	for _, api := range cachedAPIs {
		b.Run(api.name, func(b *testing.B) {
			var cache *promptCache
			for b.Loop() {
				cache = &promptCache{asked: api.asked, entries: map[[32]byte]bool{}}
				converse(b, api.model, cache, api.text, api.call)
			}
			b.ReportMetric(100*float64(cache.cached)/float64(cache.sent), "%cached")
			b.ReportMetric(float64(cache.sent)/60/1000, "sent-kB/turn")
		})
	}
}
