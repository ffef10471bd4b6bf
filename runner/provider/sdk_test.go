//go:build sdk

// This test needs a Python with the packages of testdata/requirements.txt, as python3 on the PATH.

package provider_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

// TestRequestsFitTheOfficialSDKs checks requests with every kind of content against the types of each provider's own SDK.
func TestRequestsFitTheOfficialSDKs(t *testing.T) {
	const openRouter = "https://openrouter.ai/api/v1"
	for _, c := range []struct {
		sdk, stream string
		config      provider.Config
	}{
		{"openai-chat", aCall, provider.Config{API: "chat"}},
		{"openai-chat", aCall, provider.Config{API: "chat", MaxTokens: 99, Temperature: new(0.0), ReasoningEffort: "low"}},
		{"openai-responses", responsesAnswer, provider.Config{API: "responses"}},
		{"openai-responses", responsesAnswer, provider.Config{API: "responses", MaxTokens: 99, ReasoningEffort: "low"}},
		{"anthropic", claudeThinksAndCalls, claude},
		{"anthropic", claudeThinksAndCalls, provider.Config{API: "anthropic", ReasoningEffort: "high", PromptCache: "1h"}},
		{"anthropic", claudeThinksAndCalls, provider.Config{API: "anthropic", ReasoningEffort: "none", MaxTokens: 99}},
		{"openrouter", strings.Replace(openRouterAnswer, `"v1"`, `"anthropic-claude-v1"`, 1), provider.Config{BaseURL: openRouter, Name: "anthropic/claude"}},
	} {
		question := withImage(user("hi"))
		question.Images = append(question.Images, session.Image{MIME: "application/pdf", Data: []byte("PDF")})
		m, setAnswer := canned(t, c.config)
		setAnswer(c.stream, 100)
		failed := withImage(result("a", "no"))
		failed.Failed = true
		history := []*session.Message{question, stored(t, complete(t, m, cached(chat(question)))), failed, called("c"), result("c", "yes"), user("and?")}
		_, body := sent(t, c.config, cached(chat(history...)))

		fits := func(body string) ([]byte, error) {
			python := exec.CommandContext(t.Context(), "python3", "testdata/sdk.py", c.sdk)
			python.Stdin = strings.NewReader(body)
			return python.CombinedOutput()
		}
		if out, err := fits(body); err != nil {
			t.Errorf("%s: %v\n%s\nfor %s", c.sdk, err, out, body)
		}
		if _, err := fits(strings.Replace(body, `"role":"user"`, `"role":"user","odd":1`, 1)); err == nil {
			t.Errorf("%s: the check passes a message with an unknown key", c.sdk)
		}
	}
}
