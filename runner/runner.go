// Package runner runs one turn: it asks the model, makes the calls that the
// model wants, and asks again until there is an answer. It knows no socket and
// no database, only a [Session].
package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Defaults for the zero values of [Agent].
const (
	defaultMaxIterations = 50
	DefaultWindow        = 128_000
)

// maxRepeats is how often in a row the same calls may fail before the turn is closed.
const maxRepeats = 3

// Agent is what a turn runs with.
type Agent struct {
	Model         Model
	Window        int // the model's context window, in tokens
	MaxOutput     int // tokens of the window to keep free for a reply; 0 for a fair share
	Prompt        string
	Workspace     string
	Tools         []tools.Tool
	MaxIterations int // requests for a reply in one turn, the closing one included
}

// Session is the session that a turn runs in.
type Session interface {
	Stream
	// State returns a snapshot that includes all that has been recorded.
	State() *session.State
	// Record stores an event. It works after a stop too, so that finished work is kept.
	Record(ctx context.Context, e session.Event) error
	// Inject takes the results of tasks into the history and, if all is set, the other messages that wait.
	Inject(ctx context.Context, all bool) error
	// Bind returns what a tool gets for a call, or an error if the session may start nothing more.
	Bind(call session.Call) (tools.Call, error)
}

// Outcome is what a turn leaves for its caller to store along with the turn's end.
type Outcome struct {
	Answer  *session.Event  // nil unless the turn got as far as an answer
	Notices []session.Event // to store after the answer
	Model   string          // the last that answered
	Usage   session.Usage   // of the whole turn
}

// Run runs the session's open turn. When ctx ends it returns the cause, once
// all calls have returned; those that were cut short are left without a result.
//
// It returns [tools.ErrWaiting] when a call waits for an answer from outside.
// The next Run of the turn goes on with the calls that have no result.
func Run(ctx context.Context, agent Agent, s Session) (Outcome, error) {
	agent.MaxIterations = cmp.Or(agent.MaxIterations, defaultMaxIterations)
	agent.Window = cmp.Or(agent.Window, DefaultWindow)
	t := &turn{Agent: agent, session: s, usage: s.State().Turn.Usage}
	answer, err := t.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return Outcome{Answer: answer, Usage: t.usage}, err
}

type turn struct {
	Agent
	session Session
	usage   session.Usage

	failed  string // the last round's calls, if all of them failed
	repeats int    // how often in a row they have
}

func (t *turn) run(ctx context.Context) (*session.Event, error) {
	opened := t.session.State().Turn
	if err := t.begin(ctx, opened); err != nil || !opened.Answers {
		return nil, err
	}
	for iteration := opened.Steps + 1; ; iteration++ {
		why := t.reasonToClose(iteration)
		if err := t.session.Inject(ctx, iteration > 1 && why == ""); err != nil {
			return nil, err
		}
		if why != "" {
			return t.close(ctx, why)
		}
		reply, err := t.ask(ctx, t.Tools, "")
		switch {
		case err != nil:
			return nil, err
		case len(reply.Calls) > 0:
			if err := t.round(ctx, reply); err != nil {
				return nil, err
			}
		case strings.TrimSpace(reply.Text) == "":
			return t.close(ctx, "the model gave an empty reply")
		default:
			return t.assistant(reply), nil
		}
	}
}

// begin does what comes before the next request: the calls that have waited, or a compaction.
func (t *turn) begin(ctx context.Context, opened session.Turn) error {
	switch {
	case opened.Reply != nil:
		return t.finishRound(ctx)
	case opened.Compacts:
		return t.compactNow(ctx)
	}
	return nil
}

func (t *turn) reasonToClose(iteration int) string {
	switch {
	case t.repeats >= maxRepeats:
		return fmt.Sprintf("the same call failed %d times in a row", t.repeats)
	case iteration >= t.MaxIterations:
		return fmt.Sprintf("it reached its limit of %d steps (max_iterations)", t.MaxIterations)
	}
	return ""
}

// close asks for a last answer without tools, and adds why, whatever the model says.
func (t *turn) close(ctx context.Context, why string) (*session.Event, error) {
	t.session.Reset()
	reply, err := t.ask(ctx, nil, "[This turn must end because "+why+". Answer now without tools: say what is done and what is left.]")
	if err != nil {
		return nil, err
	}
	if len(reply.Calls) > 0 {
		reply.Calls, reply.Extra = nil, nil
	}
	if strings.TrimSpace(reply.Text) != "" {
		reply.Text += "\n\n"
	}
	reply.Text += "(The turn was closed because " + why + ".)"
	return t.assistant(reply), nil
}

func (t *turn) assistant(reply Reply) *session.Event {
	if reply.Cut {
		t.session.Notice("The reply was cut short by the model's output limit or content filter.")
	}
	return &session.Event{Type: session.TypeAssistant, Text: reply.Text, Calls: reply.Calls,
		Partial: reply.Cut, Reasoning: reply.Reasoning, Extra: reply.Extra}
}

// complete makes one request and counts its tokens.
func (t *turn) complete(ctx context.Context, req Request, out Stream) (Reply, error) {
	if ctx.Err() != nil {
		return Reply{}, context.Cause(ctx)
	}
	reply, err := t.Model.Complete(ctx, req, out)
	t.usage = t.usage.Plus(reply.Usage)
	reply.Extra = storable(reply.Extra)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if call.Extra = storable(call.Extra); storable(call.Args) == nil {
			call.Args, call.Fault = []byte("{}"), cmp.Or(call.Fault, "its arguments cannot be read")
		}
	}
	return reply, err
}

// storable returns a model's JSON, or nil if a log that held it could not be read again.
func storable(raw []byte) []byte {
	const open, shut = "[[[[[[[[", "]]]]]]]]" // events nest it deeper, and decoders limit the depth
	if len(raw) == 0 || !utf8.Valid(raw) || !json.Valid(raw) || !json.Valid(slices.Concat([]byte(open), raw, []byte(shut))) {
		return nil
	}
	return raw
}
