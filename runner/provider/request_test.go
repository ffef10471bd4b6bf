package provider_test

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

// sent returns the request that c makes, which goes nowhere.
func sent(t *testing.T, c provider.Config, req runner.Request) (r *http.Request, body string) {
	m := open(t, c)
	m.SetTransport(transport(func(req *http.Request) io.Reader {
		data, _ := io.ReadAll(req.Body)
		r, body = req, string(data)
		return strings.NewReader("")
	}))
	if _, err := m.Complete(t.Context(), req, &screen{}); r == nil {
		t.Fatal(err)
	}
	return r, body
}

func TestAddressAndKey(t *testing.T) {
	const azure, deployment = "https://r.openai.azure.com", "/openai/deployments/m/chat/completions?api-version=2024-10-21"
	for _, c := range []struct {
		config      provider.Config
		url, header string
	}{
		{provider.Config{}, "https://api.openai.com/v1/chat/completions", "Authorization"},
		{provider.Config{BaseURL: " http://h/v1/ "}, "http://h/v1/chat/completions", "Authorization"},
		{provider.Config{BaseURL: "http://h/v1/chat/completions/"}, "http://h/v1/chat/completions", "Authorization"},
		{provider.Config{BaseURL: "http://h/v1?team=a"}, "http://h/v1/chat/completions?team=a", "Authorization"},
		{provider.Config{BaseURL: "http://h/v1/responses"}, "http://h/v1/responses", "Authorization"},
		{provider.Config{Name: "gpt-5.5"}, "https://api.openai.com/v1/responses", "Authorization"},
		{provider.Config{Name: "gpt-5.5", API: "chat"}, "https://api.openai.com/v1/chat/completions", "Authorization"},
		{provider.Config{Name: "gpt-5.5", BaseURL: "http://h"}, "http://h/chat/completions", "Authorization"},
		{provider.Config{Name: "gpt-6-astra", BaseURL: "http://h"}, "http://h/responses", "Authorization"},
		{provider.Config{API: "anthropic"}, "https://api.anthropic.com/v1/messages", "X-Api-Key"},
		{provider.Config{BaseURL: "https://api.anthropic.com"}, "https://api.anthropic.com/v1/messages", "X-Api-Key"},
		{provider.Config{BaseURL: "https://api.anthropic.com/v1", API: "chat"}, "https://api.anthropic.com/v1/chat/completions", "Authorization"},
		{provider.Config{BaseURL: "http://h/anthropic?team=a", API: "anthropic"}, "http://h/anthropic/v1/messages?team=a", "Authorization"},
		{provider.Config{BaseURL: "http://h/v2/messages"}, "http://h/v2/messages", "X-Api-Key"},
		{provider.Config{BaseURL: azure + "/"}, azure + "/openai/v1/chat/completions", "Authorization"},
		{provider.Config{BaseURL: azure + deployment}, azure + deployment, "Api-Key"},
		{provider.Config{BaseURL: azure, APIVersion: "2024-10-21"}, azure + deployment, "Api-Key"},
	} {
		c.config.APIKey = "key\n"
		if r, _ := sent(t, c.config, hello()); r.URL.String() != c.url || !strings.HasSuffix(r.Header.Get(c.header), "key") {
			t.Errorf("%+v: got %s with %v", c.config, r.URL, r.Header)
		}
	}
}

func TestSettings(t *testing.T) {
	r, body := sent(t, provider.Config{
		BaseURL: "http://h", Temperature: new(0.0), MaxTokens: 9, ReasoningEffort: "low", Headers: map[string]string{"x-title": "T"},
		ExtraBody: map[string]any{"provider": map[string]any{"sort": "price"}, "stream_options": nil},
	}, chat(user("<hi>"), called("a"), result("a", "")))
	want := `{"max_tokens":9,"model":"m","provider":{"sort":"price"},"reasoning_effort":"low","stream":true,"temperature":0,` +
		`"tools":[{"type":"function","function":{"name":"f","description":"does it","parameters":{"type":"object"}}}],` +
		`"messages":[{"role":"system","content":"sys"},{"role":"user","content":"<hi>"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]},` +
		`{"role":"tool","content":"","tool_call_id":"a"}]}`
	if body != want || r.Header.Get("X-Title") != "T" || r.Header.Get("Authorization") != "" {
		t.Errorf("got  %s\nwant %s\nwith %v", body, want, r.Header)
	}
	for _, c := range []provider.Config{{MaxTokens: 9}, {MaxTokens: 9, BaseURL: "http://h", Name: "o3"}} {
		_, body := sent(t, c, hello())
		holds(t, body, `"max_completion_tokens":9`, "!max_tokens", `"include_usage":true`)
	}
}

func TestBadConfigNamesTheKey(t *testing.T) {
	for key, configs := range map[string][]provider.Config{
		"name":           {{}},
		"base_url":       {{BaseURL: "localhost:11434"}, {BaseURL: "ftp://h"}, {BaseURL: "http://u:secret@h:x"}},
		"api_key":        {{APIKey: "secret\nkey"}},
		"api":            {{API: "rest"}},
		"context_window": {{ContextWindow: -1}},
		"prompt_cache":   {{PromptCache: "2h"}},
		"price":          {{Price: &provider.Price{Input: -1}}, {Price: &provider.Price{Cached: new(math.NaN())}}},
		"idle_timeout":   {{IdleTimeout: -1}},
		"max_tokens":     {{MaxTokens: -1}},
		"temperature":    {{Temperature: new(3.0)}, {Temperature: new(math.NaN())}},
		"headers":        {{Headers: map[string]string{"a b": ""}}, {Headers: map[string]string{"a": "secret\r\n"}}},
		"extra_body":     {{ExtraBody: map[string]any{"messages": 1}}, {ExtraBody: map[string]any{"x": math.Inf(1)}}},
	} {
		for _, c := range configs {
			if key != "name" {
				c.Name = "m"
			}
			if _, err := provider.New(c); err == nil || !strings.HasPrefix(err.Error(), key) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: got %v", key, err)
			}
		}
	}
}

func TestImagesOfToolsFollowTheResults(t *testing.T) {
	const image = `{"type":"image_url","image_url":{"url":"data:image/png;base64,UE5H"}}`
	req := chat(withImage(user("")), called("a", "b"), withImage(result("a", "")), result("b", "text"), user("and?"))
	_, body := sent(t, provider.Config{}, req)
	holds(t, body, `{"role":"user","content":[`+image+`]}`,
		`"tool_call_id":"b"},{"role":"user","content":[{"type":"text","text":"Images from tool call a:\n\nand?"},`+image+`]}]}`)
	_, body = sent(t, provider.Config{Images: new(false)}, req)
	holds(t, body, "!image_url", "An image was left out")
}

// As a history grows, each request is valid, its roles alternate, and it starts as the one before did.
func TestRequestsKeepTheirStart(t *testing.T) {
	fake := &fakemodel.Model{Record: true}
	server := httptest.NewServer(fake)
	defer server.Close()
	m := open(t, provider.Config{BaseURL: server.URL, ExtraBody: map[string]any{"a": 1, "b": map[string]any{"x": 1, "y": 2}}})
	rapid.Check(t, func(rt *rapid.T) {
		var history []*session.Message
		var start string
		for range rapid.IntRange(1, 4).Draw(rt, "turns") {
			for _, text := range rapid.SliceOfN(rapid.StringN(1, 9, -1), 1, 3).Draw(rt, "messages") {
				history = append(history, user(text+"\xff"))
			}
			if rapid.Bool().Draw(rt, "calls") {
				history = append(history, called("a", "b"), withImage(result("a", "")), result("b", ""))
			}
			complete(t, m, chat(history...))
			all := fake.Requests()
			last := all[len(all)-1]
			if !strings.HasPrefix(string(last.Raw), start) {
				rt.Fatalf("%s\ndoes not start with\n%s", last.Raw, start)
			}
			for i, msg := range last.Messages[1:] {
				if msg.Role != "tool" && msg.Role == last.Messages[i].Role {
					rt.Fatalf("two in a row: %s", last.Raw)
				}
			}
			start = strings.TrimSuffix(string(last.Raw), "]}")
			for range rapid.IntRange(1, 2).Draw(rt, "answers") {
				history = append(history, said(runner.Reply{Text: "ok"}))
			}
		}
	})
}
