package api_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/runner"
)

const streamedRequest = `{"stream":true,"messages":[{"role":"user","content":"hello"}]}`

// paced is a model that thinks first, by when the request follows the live frames.
type paced struct {
	runner.Model
	pause time.Duration
}

func (p paced) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	time.Sleep(p.pause)
	return p.Model.Complete(ctx, req, out)
}

func TestStreamGoesOnOnlyIfARetryBeginsAlike(t *testing.T) {
	content := regexp.MustCompile(`"content":"([^"]*)"`)
	for _, try := range []struct {
		script
		sent string
		ok   bool
	}{
		{script{"ab", "", "ab", "c"}, "abc", true},
		{script{"ab", "", "a", "bc", "d"}, "abcd", true},
		{script{"ab", "", "a", "", "abc"}, "abc", true},
		{script{"ab", "", "ab"}, "ab", true},
		{script{"ab", "", "a"}, "ab", false},
		{script{"ab", "", "a", "x"}, "ab", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			body, sent := call(newServer(t, paced{try.script, time.Second}), gatewaytest.Token, "POST", "/v1/chat/completions", streamedRequest).Body.String(), ""
			for _, match := range content.FindAllStringSubmatch(body, -1) {
				sent += match[1]
			}
			check(t, sent == try.sent && strings.Contains(body, "[DONE]") == try.ok && strings.Contains(body, "turn_failed") != try.ok, "%q gave %s", try.script, body)
		})
	}
}

func TestSilentStreamIsKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := call(newServer(t, paced{script{"ok"}, 50 * time.Second}), gatewaytest.Token, "POST", "/v1/chat/completions", streamedRequest).Body.String()
		check(t, strings.Count(body, "\n: waiting\n") == 3 && strings.HasSuffix(body, "data: [DONE]\n\n"), "got %s", body)
	})
}
