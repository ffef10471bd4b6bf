package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/session"
)

// style is a terminal's code for a colour or weight.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	yellow style = "33"
)

// A screen shows text. It lets no control character through.
type screen interface{ print(s style, text string) }

// stream is a screen without a cursor or colours.
type stream struct{ io.Writer }

func (w stream) print(_ style, text string) { _, _ = io.WriteString(w, printable(text)) }

// transcript shows a session's frames to a person.
type transcript struct {
	screen
	midLine bool
	// What is on the screen cannot be taken back. After a reset, the answer is
	// compared with it, so that a reconnect shows nothing twice.
	shown    []byte
	streamed int // bytes of shown that the present attempt has confirmed
	thinking bool
	waits    client.Waits
}

// line shows a remark on a line of its own.
func (t *transcript) line(s style, format string, args ...any) {
	t.endLine()
	t.print(s, fmt.Sprintf(format, args...)+"\n")
}

func (t *transcript) endLine() {
	if t.midLine {
		t.print(plain, "\n")
	}
	t.midLine = false
}

func (t *transcript) extend(text string) {
	old := t.shown[t.streamed:]
	same := min(len(old), len(text))
	if string(old[:same]) != text[:same] {
		t.line(dim, "(the answer starts again)")
		text, same = string(t.shown[:t.streamed])+text, 0
		t.shown, t.streamed = t.shown[:0], 0
	}
	if t.streamed += len(text); same < len(text) {
		t.print(plain, text[same:])
		t.shown, t.midLine = append(t.shown, text[same:]...), !strings.HasSuffix(text, "\n")
	}
}

func (t *transcript) endAnswer() {
	t.endLine()
	t.shown, t.streamed, t.thinking = t.shown[:0], 0, false
}

func (t *transcript) show(f *client.Frame) {
	for _, asked := range t.waits.Apply(f) {
		if ending := waitEnding(f); ending != "" {
			t.line(dim, "(%s: %s)", subject(asked), ending)
		}
	}
	if f.Reset {
		t.streamed = 0
	}
	switch f.Type {
	case session.TypeDelta:
		t.extend(f.Text)
	case session.TypeReasoning:
		if !t.thinking {
			t.line(dim, "(thinking)")
		}
		t.thinking = true
	case session.TypeAssistant:
		t.streamed = 0
		t.extend(f.Text)
		t.endAnswer()
		for _, call := range f.Calls {
			t.line(dim, "→ %s %s", call.Name, session.Excerpt(string(call.Args), 200))
		}
	case session.TypeTurnEnd:
		t.endAnswer()
		t.endTurn(f)
	default:
		t.remark(f)
	}
}

func (t *transcript) endTurn(f *client.Frame) {
	switch {
	case f.Status == session.StatusDone:
	case f.Error == "":
		t.line(dim, "(%s)", f.Status)
	case f.Status == session.StatusStopped:
		t.line(yellow, "(stopped) %s", f.Error)
	default:
		t.line(red, "The turn failed: %s", f.Error)
	}
	if f.Detail != "" {
		t.line(dim, "%s", f.Detail)
	}
}

// subject names what an approval or a request is about.
func subject(asked *session.Event) string {
	if asked.Host != "" {
		return fmt.Sprintf("call to %s that reaches %s", asked.Name, asked.Host)
	}
	return "call to " + asked.Name
}

// waitEnding says how f has ended a wait, unless it is a call's result, which speaks for itself.
func waitEnding(f *client.Frame) string {
	switch {
	case f.Type != session.TypeDecision:
		return ""
	case f.Expired:
		return "expired, since nobody answered in time"
	case f.Always:
		return "allowed always"
	case f.Status == session.StatusOK:
		return "allowed"
	}
	return string(f.Status)
}

// remark shows the frames that are no part of an answer.
func (t *transcript) remark(f *client.Frame) {
	switch f.Type {
	case session.TypeMessage:
		if f.Source == session.SourceUser {
			t.line(bold, "> %s%s", f.Text, strings.Repeat(" [image]", len(f.Images)))
			for _, file := range f.Files {
				t.line(dim, "(attached: %s)", file.Name)
			}
		} else {
			t.line(dim, "[%s] %s", f.Source, session.Excerpt(f.Text, 200))
		}
	case session.TypeApproval: // in full, since this is what the user agrees to
		if f.Host != "" {
			t.line(yellow, "? %s needs approval to reach %s: %s", f.Name, f.Host, f.Args)
		} else {
			t.line(yellow, "? %s needs approval: %s", f.Name, f.Args)
		}
	case session.TypeRequest:
		t.line(yellow, "? %s waits for another client's answer: %s", f.Name, f.Args)
	case session.TypeProgress:
		t.line(dim, "  %s", session.Excerpt(f.Text[strings.LastIndexByte(f.Text, '\n')+1:], 200))
	case session.TypeToolResult:
		outcome := string(f.Status)
		if f.Millis > 0 { // a call that was cut short has no duration
			outcome += fmt.Sprint(" in ", time.Duration(f.Millis)*time.Millisecond)
		}
		t.line(dim, "← %s %s: %s", f.Name, outcome, session.Excerpt(f.Output, 120))
	case session.TypeReport:
		t.line(yellow, "[%s] %s", f.Source, f.Text)
	case session.TypeNotice:
		t.line(dim, "%s", f.Text)
	case session.TypeTaskEnd:
		if f.Status == session.StatusAbandoned {
			t.line(yellow, "(task %s did not end, and may still run)", f.Task)
		}
	case session.TypeWithdrawn:
		t.line(dim, "(a waiting message was withdrawn)")
	case session.TypeRetry:
		t.line(dim, "(the last question is asked again)")
	case session.TypeTitle:
		t.line(dim, "(renamed to %q)", f.Text)
	case session.TypeFork:
		t.line(dim, "(forked from session %s)", f.Name)
	case session.TypeCompacted:
		t.line(dim, "(the context was compacted)")
	case client.TypeDisconnected:
		t.line(dim, "(the connection was lost; reconnecting)")
	}
}
