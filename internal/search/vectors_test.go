package search_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/search"
)

// useModel restarts the index with a server that knows two topics, and refuses the word "banned". It fails while down is set.
func (f *fixture) useModel(name string, down *atomic.Bool) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&req)
		var data []map[string]any
		for i, text := range req.Input {
			about := func(words ...string) float64 {
				if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
					return 1
				}
				return 0
			}
			data = append(data, map[string]any{"index": i, "embedding": []float64{about("puppy", "dog"), about("sedan", "car"), 0.1}})
		}
		switch {
		case down.Load():
			http.Error(w, "down", http.StatusServiceUnavailable)
		case slices.Contains(req.Input, "banned"):
			http.Error(w, `{"error":{"message":"no"}}`, http.StatusBadRequest)
		default:
			w.Header().Set("Connection", "close")
			_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
		}
	}))
	f.Cleanup(server.Close)
	f.restart(func() { f.embedder = search.Embeddings{Model: name, BaseURL: server.URL}.Embedder(os.Getenv) })
}

func testMeaning(f *fixture) {
	f.say("pets", "We got a puppy.", "banned")
	f.say("ada/pets", "A dog of ada's.")
	f.finds(f.Rank, "dog", "")
	f.useModel("one", new(atomic.Bool))
	f.soonFinds("dog", "pets:1")
	f.say("garage", "The sedan is blue.")
	f.soonFinds("car", "garage:1")
	f.finds(f.Rank, "banned", "pets:2")
	gt.Eventually(f, "all but the refused passage have vectors", func() bool { return f.count(`SELECT count(*) FROM search_vectors`) == 3 })
}

func testModelDown(f *fixture) {
	var down atomic.Bool
	down.Store(true)
	f.useModel("one", &down)
	f.say("pets", "We got a puppy.")
	if found := f.find(f.Rank, search.Query{Text: "puppy"}); places(found) != "pets:1" || !strings.Contains(found.Warning, "only words") {
		f.Errorf("with the model down: %q, and the warning %q", places(found), found.Warning)
	}
	f.restart(func() { down.Store(false) })
	f.soonFinds("dog", "pets:1")
}
