package runner_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// memory is a session that keeps its log in memory.
type memory struct {
	mu              sync.Mutex
	state           session.State
	events          []session.Event
	notices         []string // the passing ones
	text, reasoning string   // on the screen
}

func (m *memory) State() *session.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return new(m.state)
}

func (m *memory) Record(_ context.Context, e session.Event) error {
	m.add(e)
	return nil
}

func (m *memory) add(e session.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.Seq = m.state.Seq + 1
	m.state.Apply(&e)
	m.events = append(m.events, e)
}

func (m *memory) Inject(ctx context.Context, _ bool) error {
	return m.Record(ctx, session.Event{Type: session.TypeInjected, Messages: m.State().Next()})
}

func (m *memory) Bind(call session.Call) (tools.Call, error) { return tools.Call{Call: call}, nil }
func (m *memory) Notice(text string)                         { m.notices = append(m.notices, text) }
func (m *memory) Text(text string)                           { m.text += text }
func (m *memory) Reasoning(text string)                      { m.reasoning += text }
func (m *memory) Reset()                                     { m.text, m.reasoning = "", "" }

// told returns the stored notices.
func (m *memory) told() (text string) {
	for _, e := range m.of(session.TypeNotice) {
		text += e.Text + "\n"
	}
	return text
}

// turn runs a turn for the given messages, and returns its answer.
func (m *memory) turn(ctx context.Context, agent runner.Agent, texts ...string) (string, error) {
	for _, text := range texts {
		m.add(session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: text})
	}
	m.add(session.Event{Type: session.TypeTurnStart, Messages: m.State().Next()})
	outcome, err := runner.Run(ctx, agent, m)
	answer := cmp.Or(outcome.Answer, &session.Event{Type: session.TypeAssistant})
	m.add(*answer)
	for _, notice := range outcome.Notices {
		m.add(notice)
	}
	m.add(session.Event{Type: session.TypeTurnEnd})
	return answer.Text, err
}

func (m *memory) of(kind session.Type) []session.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.events), func(e session.Event) bool { return e.Type != kind })
}

type model func(runner.Request) (runner.Reply, error)

func (f model) Complete(_ context.Context, req runner.Request, _ runner.Stream) (runner.Reply, error) {
	return f(req)
}

// calling makes the calls once, and then answers with their results.
func calling(calls ...session.Call) model {
	return func(req runner.Request) (runner.Reply, error) {
		var results []string
		for _, m := range req.Messages {
			if m.Role == session.RoleTool {
				results = append(results, m.Text)
			}
		}
		if results == nil {
			return runner.Reply{Calls: calls}, nil
		}
		return runner.Reply{Text: strings.Join(results, " ")}, nil
	}
}

func call(name, id string) session.Call { return session.Call{ID: id, Name: name, Args: []byte("{}")} }

func tool(name string, run func(context.Context, tools.Call) (string, error)) tools.Tool {
	return tools.New(name, "", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) { return run(ctx, call) })
}

func textOf(req runner.Request) string {
	var text strings.Builder
	for _, m := range req.Messages {
		text.WriteString(m.Text + "\n")
	}
	return text.String()
}

// says is a model that streams its replies in turn, the last again and again, in pieces that "¦" separates.
type says struct {
	replies  []runner.Reply
	requests []runner.Request
}

func saying(texts ...string) *says {
	s := new(says)
	for _, text := range texts {
		s.replies = append(s.replies, runner.Reply{Text: text})
	}
	return s
}

func (s *says) Complete(_ context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	reply := s.replies[min(len(s.requests), len(s.replies)-1)]
	s.requests = append(s.requests, req)
	for piece := range strings.SplitSeq(reply.Text, "¦") {
		out.Text(piece)
	}
	reply.Text, reply.Calls = strings.ReplaceAll(reply.Text, "¦", ""), slices.Clone(reply.Calls)
	return reply, nil
}

func calls(name, args string) runner.Reply {
	return runner.Reply{Calls: []session.Call{{Name: name, Args: []byte(args)}}}
}

// holds checks s for each of parts, or for the absence of one that starts with "!".
func holds(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(s, bare) == absent {
			t.Errorf("want %s in:\n%.2000s", part, s)
		}
	}
}

// answer runs a turn that must succeed.
func (m *memory) answer(t *testing.T, agent runner.Agent, text string) string {
	t.Helper()
	answer, err := m.turn(t.Context(), agent, text)
	if err != nil {
		t.Fatalf("the turn for %.40q failed: %v", text, err)
	}
	return answer
}
