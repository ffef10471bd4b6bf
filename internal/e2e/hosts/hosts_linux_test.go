// Package hosts_test checks approvals of hosts on the real binary, in a network that has only loopback.
package hosts_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/internal/proc"
)

func TestMain(m *testing.M) {
	nettest.Isolate(1000)
	Main(m)
}

// user is the owner of a gateway whose operator's proxy plays every site.
type user struct {
	*Client
	g        *Gateway
	requests atomic.Int64 // that the sites got
}

func newUser(t *testing.T) *user {
	nettest.Need(t)
	if _, err := proc.Sandboxing(); err != nil {
		t.Skip(err)
	}
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	u := &user{g: New(t, M{"tools": M{"exec": M{"mode": "sandbox"}}})}
	proxy := nettest.Serve(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		u.requests.Add(1)
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+r.URL.RawQuery, http.StatusFound)
			return
		}
		fmt.Fprint(w, "the page of ", r.Host)
	})
	u.g.Env = []string{"HTTP_PROXY=" + proxy.URL}
	u.g.Run()
	u.Client = u.g.Dial("a")
	return u
}

// calls has the model make a call. Its dots are escaped, or the user's message would give the URLs in it.
func (u *user) calls(call string) { u.Say(Calls(strings.ReplaceAll(call, ".", `\u002e`))) }

// question waits for the one about a.example.
func (u *user) question() Frame {
	u.T.Helper()
	question := u.Until("approval").Last()
	u.sees(question.Raw, `"host":"a.example"`)
	return question
}

func (u *user) answer(question Frame, verdict string) {
	u.Send(M{"type": "approve", "call": question.Call, "seq": question.Seq, "allow": verdict != "deny", "always": verdict == "always"})
}

// result returns that of the turn's call, which must need no further approval.
func (u *user) result() string {
	u.T.Helper()
	for output := ""; ; {
		switch frame := u.Next(); frame.Type {
		case "approval", "error":
			u.T.Fatalf("got %s", frame)
		case "tool_result":
			output = frame.Output
		case "turn_end":
			return output
		}
	}
}

func (u *user) sees(text, part string) {
	u.T.Helper()
	Check(u.T, strings.Contains(text, part), "%q is not in %q", part, text)
}

const page = "the page of a.example"

var (
	curl  = Exec("curl -fsS http://a.example/notes")
	fetch = Call("web_fetch", M{"url": "http://a.example/notes"})
)

func TestDenyOnceAlwaysAndWithdraw(t *testing.T) {
	for name, call := range map[string]string{"exec": curl, "web_fetch": fetch} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.calls(call)
			u.answer(u.question(), "deny")
			u.sees(u.result(), "ask the user to allow it")
			Check(t, u.requests.Load() == 0, "a host that was denied got a request")

			for _, verdict := range []string{"once", "always"} {
				u.sees(u.Command("/hosts"), "no host")
				u.calls(call)
				u.answer(u.question(), verdict)
				u.sees(u.result(), page)
			}
			for _, either := range []string{curl, fetch} {
				u.calls(either)
				u.sees(u.result(), page)
			}
			u.sees(u.Command("/hosts"), "a.example")
			u.sees(u.Command("/hosts remove a.example"), "Withdrawn")
			u.calls(call)
			u.question()
			u.sees(u.Command("/stop"), "Stopped")
		})
	}
}

func TestATaskAsksAfterItsTurn(t *testing.T) {
	u := newUser(t)
	u.calls(Call("background_run", M{"command": "until [ -e go ]; do sleep 0.02; done; curl -fsS http://a.example"}))
	u.sees(u.result(), "Started")
	u.g.Write("go", "")
	u.answer(u.question(), "once")
	Eventually(t, "the model gets the page", func() bool { return u.g.LastRequest().Contains(page) })
}

func TestAFetchStillWaitsAfterACrash(t *testing.T) {
	u := newUser(t)
	u.calls(fetch)
	question := u.question()
	u.g.Kill()
	u.g.Run()
	u.Client = u.g.Dial("a")
	u.answer(question, "always")
	u.sees(u.result(), page)
	u.sees(u.Command("/hosts"), "a.example")
	Check(t, u.requests.Load() == 1, "the site got %d requests", u.requests.Load())
}

func TestAGivenPageCannotLeadToTheModelsOwnServer(t *testing.T) {
	if _, err := exec.LookPath("/usr/bin/python3"); err != nil {
		t.Skip(err)
	}
	u := newUser(t)
	u.g.Write("note", "the model's words")
	u.Use("background_run", M{"command": "/usr/bin/python3 -m http.server -b 127.0.0.1 3000"})
	Eventually(t, "the model reaches its server", func() bool {
		return u.Use("web_fetch", M{"url": "http://127.0.0.1:3000/note"}).Status == "ok"
	})
	u.sees(u.Use("web_fetch", M{"url": "http://a.example/away?127.0.0.1:3000/note"}).Output, "local or private")
}
