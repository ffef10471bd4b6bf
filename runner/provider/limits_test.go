package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
)

func TestTheWindowIsAskedOfTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		entry      string
		configured int
		want       int
	}{
		"vLLM":             {`"id":"m","max_model_len":32768`, 0, 32768},
		"OpenRouter":       {`"id":"m","context_length":1000000,"top_provider":{"context_length":200000,"max_completion_tokens":null}`, 0, 200000},
		"Anthropic":        {`"id":"m","max_input_tokens":1000000,"max_tokens":128000`, 0, 1000000},
		"llama.cpp":        {`"id":"file.gguf","owned_by":"llamacpp","meta":{"n_ctx_train":131072}`, 0, 2048},
		"another model's":  {`"id":"other","max_model_len":32768`, 0, runner.DefaultWindow},
		"nonsense":         {`"id":"m","max_model_len":-5`, 0, runner.DefaultWindow},
		"the config's own": {`"id":"m","max_model_len":32768`, 50000, 50000},
	} {
		p := serve(t, nil)
		p.page("/v1/models", `{"data":[{`+c.entry+`}]}`)
		p.page("/props", `{"default_generation_settings":{"n_ctx":2048}}`)
		if got := p.model(t, provider.Config{BaseURL: "/v1", ContextWindow: c.configured}).Window(t.Context()); got != c.want {
			t.Errorf("%s: a window of %d, want %d", name, got, c.want)
		}
	}
}

func TestOllamaGetsNoPromptThatItWouldCut(t *testing.T) {
	for _, configured := range []int{0, 128_000} {
		var loads atomic.Int32
		p := serve(t, always(answer("ok")))
		p.page("/v1/models", `{"data":[{"id":"m:latest","owned_by":"library"}]}`)
		p.pages.HandleFunc("POST /api/generate", func(w http.ResponseWriter, _ *http.Request) { loads.Add(1); fmt.Fprint(w, `{"done":true}`) })
		p.pages.HandleFunc("/api/ps", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, []string{`{"models":[]}`, `{"models":[{"name":"m:latest","context_length":4096}]}`}[min(1, loads.Load())])
		})
		m := p.model(t, provider.Config{BaseURL: "/v1", ContextWindow: configured})
		m.Window(t.Context())
		long := hello()
		long.Tokens = 5000
		_, err := m.Complete(t.Context(), long, &screen{})
		if refusal, _ := errors.AsType[*runner.WindowError](err); refusal == nil || refusal.Window != 4096 || len(p.requests()) > 0 {
			t.Errorf("with context_window %d: got %v after %d requests", configured, err, len(p.requests()))
		}
		complete(t, m, hello())
		if window := m.Window(t.Context()); window != 4096 || loads.Load() != 1 {
			t.Errorf("with context_window %d: a window of %d after %d loads", configured, window, loads.Load())
		}
	}
}

func TestAServerIsAskedOnceItHasStartedAndThenNoMore(t *testing.T) {
	var asked atomic.Int32
	p := serve(t, nil)
	p.pages.HandleFunc("/models", func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, `{"data":[{"id":"m","max_model_len":9000}]}`)
	})
	m := p.model(t, provider.Config{})
	if got := fmt.Sprint(m.Window(t.Context()), m.Window(t.Context()), m.Window(t.Context()), asked.Load()); got != "128000 9000 9000 2" {
		t.Errorf("three windows and the number of requests: %s", got)
	}
}

func TestAReplysLimitFitsTheModelAndTheWindow(t *testing.T) {
	p := serve(t, always(claudeThinksAndCalls))
	p.page("/v1/models", `{"data":[{"id":"m","max_input_tokens":100000,"max_tokens":20000}]}`)
	m, req := p.model(t, claude), hello()
	for tokens, want := range map[int]string{100: `"max_tokens":20000`, 95_000: `"max_tokens":5000`} {
		req.Tokens = tokens
		complete(t, m, req)
		holds(t, p.lastBody(), want)
	}
}

func TestARefusalMayNameTheWindow(t *testing.T) {
	for _, body := range []string{
		apiError("This model's maximum context length is 8192 tokens."),
		apiError("prompt is too long: 9000 tokens > 8192 maximum"),
		`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8192}}`,
	} {
		if refusal, _ := errors.AsType[*runner.WindowError](failure(t, refuse(400, body))); refusal == nil || refusal.Window != 8192 {
			t.Errorf("%s: got %v", body, refusal)
		}
	}
}
