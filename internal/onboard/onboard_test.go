package onboard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/internal/onboard"
	"github.com/pulsegate/pulsegate/runner/provider"
)

// bot hears a stranger, and then the user, who copies the code from the screen.
type bot struct {
	channel.Channel
	token  string
	screen *strings.Builder
}

func (b bot) Info() channel.Info { return channel.Info{Secrets: []string{b.token}} }

func (b bot) Listen(ctx context.Context, inbox channel.Inbox) error {
	if b.token != "right" {
		return errors.New("unknown token " + b.token)
	}
	inbox.Connected("@bot")
	code := regexp.MustCompile(`message: (\w+)`).FindStringSubmatch(b.screen.String())[1]
	_ = inbox.Receive(ctx, channel.Message{Sender: "666", Text: "hello"}, func() {})
	_ = inbox.Receive(ctx, channel.Message{Sender: "42", Text: strings.ToLower(code)}, func() {})
	return ctx.Err()
}

// interview gives some answers. Only the model named "good-2", with the key "k${1}", works.
func interview(t *testing.T, answers ...string) (config, screen string, err error) {
	var out strings.Builder
	v := &onboard.Interview{
		Out: &out,
		Read: func(prompt string, _ bool) (answer string, err error) {
			if out.WriteString(prompt); len(answers) == 0 {
				return "", io.EOF
			}
			answer, answers = answers[0], answers[1:]
			return answer, nil
		},
		Try: func(_ context.Context, m provider.Config) (string, error) {
			if m.Name != "good-2" || m.APIKey != "k${1}" {
				return "", errors.New("refused")
			}
			return "answered", nil
		},
		Apps: []onboard.App{{Name: "Telegram", Tokens: []string{"token"}, New: func(t []string) (channel.Channel, error) { return bot{nil, t[0], &out}, nil }}},
	}
	config, err = v.Run(t.Context())
	return config, out.String(), err
}

func TestEachAnswerIsTried(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer k${1}" {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data":[`+strings.Repeat(`{"id":"bad"},`, 30)+`{"id":"good-2"},{"id":"good-1"}]}`)
	}))
	defer server.Close()
	config, screen, err := interview(t,
		"99", "7", server.URL, "wrong", "good-2", // no such choice; a wrong key
		"1", "7", server.URL, " k${1} ", "GOOD", "1", // a model that fails, from a narrowed list
		"2", "good-2",
		"Mars/Olympus", "Asia/Tokyo",
		"telegram", "secret-typo", "2", "right")
	want := fmt.Sprintf("model:\n  base_url: %q\n  name: \"good-2\"\n  api_key: \"k$${1}\"\ntimezone: \"Asia/Tokyo\"\n", server.URL) +
		"channels:\n  telegram:\n    token: \"right\"\n    owner: \"42\"\n"
	if err != nil || config != want {
		t.Errorf("got %v and:\n%s\nThe screen:\n%s", err, config, screen)
	}
	for _, part := range []string{"from 1 to 8", "no list of models", "and 12 more", "Trying good-1…\nThat failed: refused", `"Mars/Olympus" is unknown`, "unknown token ***"} {
		if !strings.Contains(screen, part) {
			t.Errorf("the screen lacks %q:\n%s", part, screen)
		}
	}
}

func TestTheDemoAndTheUsualAnswers(t *testing.T) {
	t.Setenv("TZ", "Europe/Oslo")
	if config, _, err := interview(t, "8", "", ""); err != nil || config != "timezone: \"Europe/Oslo\"\n" {
		t.Errorf("got %q, %v", config, err)
	}
	for _, answers := range [][]string{{}, {"7"}, {"8"}, {"8", "", "2"}} {
		if config, _, err := interview(t, answers...); !errors.Is(err, io.EOF) || config != "" {
			t.Errorf("leaving after %q: got %q, %v", answers, config, err)
		}
	}
}
