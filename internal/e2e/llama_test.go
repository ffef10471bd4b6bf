//go:build llama

// This test needs llama-server on the PATH, and a trained chat model's GGUF file in LLAMA_MODEL.

package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

const llamaWindow = 1024

func startLlama(t *testing.T) (url string) {
	model := os.Getenv("LLAMA_MODEL")
	if _, err := exec.LookPath("llama-server"); err != nil || model == "" {
		t.Skip("it needs llama-server and LLAMA_MODEL")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, free.Close())
	host, port, _ := net.SplitHostPort(free.Addr().String())
	server := exec.CommandContext(t.Context(), "llama-server", "-m", model, "--host", host, "--port", port,
		"--jinja", "-c", fmt.Sprint(llamaWindow), "-np", "1", "-t", "1")
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it is killed with the context
	url = "http://" + free.Addr().String()
	Eventually(t, "llama-server has loaded the model", func() bool {
		resp, err := http.Get(url + "/health")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return url
}

// slowTurn is [Client.Turn] for a model that may take minutes on a busy machine.
func slowTurn(c *Client, text string) (turn Frames) {
	c.Say(text)
	Must(c.T, c.SetReadDeadline(time.Now().Add(10*time.Minute)))
	for turn.Last().Type != "turn_end" {
		_, data, err := c.ReadMessage()
		Must(c.T, err)
		frame := decode[Frame](c.T, string(data))
		frame.Raw = string(data)
		turn = append(turn, frame)
	}
	c.Seen = append(c.Seen, turn...)
	Check(c.T, turn.Last().Status == "done", "the turn ended with %s", turn.Last())
	return turn
}

// TestLlama logs each answer, for a person to read with -v.
func TestLlama(t *testing.T) {
	url := startLlama(t)
	for _, api := range []string{"chat", "responses", "anthropic"} {
		t.Run(api, func(t *testing.T) {
			g := Start(t, M{
				"model": M{"base_url": url + "/v1", "api": api, "name": "local", "temperature": 0, "max_tokens": 150,
					"extra_body": M{"repeat_penalty": 1.3}},
				"agents": M{"default": M{"prompt": "You are a helpful assistant. Answer in one sentence.", "tools": []string{}}},
			})
			check, err := g.Command("check", "--live", "--config", g.ConfigPath).CombinedOutput()
			Check(t, strings.Contains(string(check), fmt.Sprintf("a window of %d tokens", llamaWindow)), "check --live: %v\n%s", err, check)

			c := g.Dial("a")
			ask := func(text string) Frames {
				turn := slowTurn(c, text)
				t.Logf("%.60q: %q %v", text, turn.Answer(), turn.Last().Usage)
				Check(t, turn.Answer() == turn.Streamed(), "streamed %q", turn.Streamed())
				return turn
			}
			contains(t, ask("What is the capital of France?").Answer(), "Paris")
			second := ask("And what is the capital of Italy?")
			contains(t, second.Answer(), "Rome")
			Check(t, second.Last().Usage["input_tokens"].(float64) > 0, "no usage in %s", second.Last())

			story := g.Dial("story")
			story.Say("Write a very long story about a dragon.")
			story.Until("delta")
			story.Command("/stop")
			Check(t, story.Seen.Outcome() == "stopped", "the story was not stopped: %s", story.Seen)

			for day := 1; len(c.Seen.Of("compacted")) == 0; day++ {
				Check(t, day < 30, "a window of %d tokens never filled", llamaWindow)
				ask(fmt.Sprintf("My diary, day %d. %sWhat colour is the sky on a clear day?", day, strings.Repeat("I walked to the harbour and watched the boats. ", 6)))
			}
			t.Logf("the summary: %q", c.Seen.Of("compacted").Last().Text)
			contains(t, ask("What is the capital of Spain?").Answer(), "Madrid")
		})
	}
}
