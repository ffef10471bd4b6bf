// Package runner runs one turn: it asks the model, makes the calls that the
// model wants, and asks again until there is an answer. It knows no socket and
// no database, only a [Session].
package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Defaults for the zero values of [Agent].
const (
	defaultMaxIterations = 50
	DefaultWindow        = 128_000
)

// Agent is what a turn runs with.
type Agent struct {
	Model         Model
	ModelName     string // for the log, where a reply names no other
	Window        int    // the model's context window, in tokens
	MaxOutput     int    // tokens of the window to keep free for a reply, up to half; 0 for a fair share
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
	t := &turn{Agent: agent, session: s, outcome: Outcome{Model: agent.ModelName, Usage: s.State().Turn.Usage}}
	t.offerTools()
	answer, err := t.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	t.outcome.Answer = answer
	return t.outcome, err
}

type turn struct {
	Agent
	session Session
	outcome Outcome // so far; its notices are those that wait for their place in the history

	system    string       // the prompt, with what it says of the tools
	offered   []tools.Tool // those of the agent's tools that requests describe, and those that reach the rest
	told      []string     // the notices of replies that have been stored
	noSummary bool         // the model has failed to write one
	paused    int64        // the seq that ended the newest round which counts as a wait
}

func (t *turn) run(ctx context.Context) (*session.Event, error) {
	opened := t.session.State().Turn
	if err := t.begin(ctx, opened); err != nil || !opened.Answers {
		return nil, err
	}
	for step := opened.Steps + 1; ; step++ {
		why := t.reasonToClose(step)
		if err := t.session.Inject(ctx, step > 1 && why == ""); err != nil {
			return nil, err
		}
		if why != "" {
			return t.close(ctx, why)
		}
		reply, err := t.ask(ctx, t.offered, "")
		switch {
		case err != nil:
			return nil, err
		case len(reply.Calls) > 0:
			if err := t.round(ctx, reply); err != nil {
				return nil, err
			}
		case isBlank(reply.Text):
			return t.close(ctx, whyEmpty[reply.End])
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

func (t *turn) reasonToClose(step int) string {
	if step >= t.MaxIterations {
		return fmt.Sprintf("it reached its limit of %d steps (max_iterations)", t.MaxIterations)
	}
	return t.checkProgress()
}

// close asks for a last answer without tools, and tells why. The reason stays
// out of the answer, which may be a heartbeat's word for "nothing to report".
func (t *turn) close(ctx context.Context, why string) (*session.Event, error) {
	t.session.Reset()
	reply, err := t.ask(ctx, nil, "[This turn must end because "+why+". Answer now without tools: say what is done and what is left.]")
	if err != nil {
		return nil, err
	}
	if len(reply.Calls) > 0 {
		reply.Calls, reply.Extra = nil, nil
	}
	if remark := "The turn was closed because " + why + "."; isBlank(reply.Text) {
		reply.Text, reply.End = "("+remark+")", EndWhole // some clients show nothing but the answer
	} else {
		t.tellLater(Notice{Text: remark})
	}
	return t.assistant(reply), nil
}

// assistant returns the event for a reply, and sees to it that a cut is told after it.
func (t *turn) assistant(reply Reply) *session.Event {
	if reply.End != EndWhole {
		why := whyCut[reply.End]
		t.tellLater(Notice{Text: "The reply was cut short " + why + ".", Note: "[Your last reply was cut short " + why + ".]"})
	}
	e := &session.Event{Type: session.TypeAssistant, Text: reply.Text, Calls: reply.Calls,
		Partial: reply.End != EndWhole, Reasoning: reply.Reasoning, Extra: reply.Extra, Model: reply.Model}
	if reply.Usage.Total() > 0 {
		e.Usage = &reply.Usage
	}
	return e
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
