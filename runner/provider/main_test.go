package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// screen is what a user would see of a reply.
type screen struct {
	text, reasoning string
	deltas          int
	notices         []string
	onText          func()
}

func (s *screen) Reasoning(text string) { s.reasoning += text }
func (s *screen) Reset()                { s.text, s.reasoning = "", "" }
func (s *screen) Notice(text string)    { s.notices = append(s.notices, text) }
func (s *screen) Text(text string) {
	s.text += text
	s.deltas++
	if s.onText != nil {
		s.onText()
	}
}

// server is a provider that keeps its requests.
type server struct {
	url   string
	pages http.ServeMux // all but the requests for a reply

	mu     sync.Mutex
	bodies []string
}

type answerFunc func(w http.ResponseWriter, r *http.Request, body string)

func serve(t testing.TB, answer answerFunc) *server {
	p := &server{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains([]string{"completions", "responses", "messages"}, path.Base(r.URL.Path)) {
			p.pages.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if !json.Valid(body) {
			t.Errorf("the request is not JSON: %q, %v", body, err)
		}
		p.mu.Lock()
		p.bodies = append(p.bodies, string(body))
		p.mu.Unlock()
		answer(w, r, string(body))
	}))
	t.Cleanup(listener.Close)
	p.url = listener.URL
	return p
}

func always(answer string) answerFunc {
	return func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, answer)
	}
}

// page makes p answer a path with a text.
func (p *server) page(pattern, text string) {
	p.pages.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

// told returns all that an error tells: to the person, and then to the operator.
func told(err error) string {
	if failure, ok := errors.AsType[*runner.Failure](err); ok {
		return err.Error() + " | " + failure.Detail
	}
	return fmt.Sprint(err)
}

func (p *server) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bodies
}

func (p *server) lastBody() string { return p.requests()[len(p.requests())-1] }

// model returns a model at p. The BaseURL of c is what follows the port.
func (p *server) model(t testing.TB, c provider.Config) *provider.Model {
	c.BaseURL = p.url + c.BaseURL
	return open(t, c)
}

func open(t testing.TB, c provider.Config) *provider.Model {
	t.Helper()
	if c.Name == "" {
		c.Name = "m"
	}
	m, err := provider.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// complete returns a reply that must succeed and equal what was streamed.
func complete(t testing.TB, m runner.Model, req runner.Request) runner.Reply {
	t.Helper()
	var out screen
	reply, err := m.Complete(t.Context(), req, &out)
	if err != nil {
		t.Fatal(err)
	}
	if out.text != reply.Text || out.reasoning != reply.Reasoning {
		t.Fatalf("streamed %q and %q for %+v", out.text, out.reasoning, reply)
	}
	return reply
}

func chat(messages ...*session.Message) runner.Request {
	tool := tools.Tool{Name: "f", Description: "does it", Schema: func() json.RawMessage { return []byte(`{"type":"object"}`) }}
	return runner.Request{System: "sys", Messages: messages, Tools: []tools.Tool{tool}}
}

func hello() runner.Request { return chat(user("hi")) }

func user(text string) *session.Message { return &session.Message{Role: session.RoleUser, Text: text} }

func said(r runner.Reply) *session.Message {
	return &session.Message{Role: session.RoleAssistant, Text: r.Text, Calls: r.Calls, Reasoning: r.Reasoning, Extra: r.Extra}
}

func called(ids ...string) *session.Message {
	m := &session.Message{Role: session.RoleAssistant}
	for _, id := range ids {
		m.Calls = append(m.Calls, session.Call{ID: id, Name: "f", Args: []byte(`{}`)})
	}
	return m
}

func result(id, text string) *session.Message {
	return &session.Message{Role: session.RoleTool, Call: id, Text: text}
}

const done = "data: [DONE]\n\n"

func event(data string) string { return "data: " + data + "\n\n" }
func delta(d string) string    { return event(`{"choices":[{"index":0,"delta":` + d + `}]}`) }
func text(s string) string     { return delta(`{"content":` + quote(s) + `}`) }
func piece(f string) string    { return delta(`{"tool_calls":[` + f + `]}`) }
func finish(why string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"`+why+`"}]}`) + done
}
func answer(s string) string { return text(s) + finish("stop") }

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

// holds checks s for each of parts, or for the absence of one that starts with "!".
func holds(t testing.TB, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(s, bare) == absent {
			t.Errorf("want %s in:\n%s", part, s)
		}
	}
}
