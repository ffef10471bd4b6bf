package session

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/zone"
)

// What the gateway itself tells the model.
const (
	noteCarryOn = "[The gateway was restarted during the last turn. Carry on with the request. " +
		"Check the effect of an interrupted call before you repeat it.]"
	noteStopped   = "[The user stopped that turn. Do not take it up again unless asked.]"
	noteCancelled = "[Task %s was cancelled. No result will come.]"
	noteAbandoned = "[Task %s was cancelled, but may still be running. No result will come.]"
	noteHeld      = "[Sent before the user's stop; it may no longer be wanted.]\n"
	noteSummary   = "[A summary of the conversation and the work so far. What it calls finished needs no further work.]\n"
	noteCleared   = "[Removed from the context.]"
	noteNoImages  = "[Its images were removed from the context.]"
	noteEmpty     = "(no output)"
)

// maxUnread is how many reports in a row the model is shown.
const maxUnread = 50

// takeUp adds messages to the history. The first one tells the time, which
// thus never changes the part of a request that providers have cached.
func (s *State) takeUp(e *Event, taken []letter) {
	for i, m := range taken {
		text := m.Text
		switch {
		case m.Source == SourceBackground:
			text = enclose("background-results", text)
		case m.fromTask():
			text = enclose("agent-result", text)
		}
		if m.held {
			text = noteHeld + text
		}
		if i == 0 && !m.fromTask() {
			s.Timezone = m.Timezone
			text = s.stamp(e.Time) + text
		}
		message := &Message{Seq: m.Seq, Role: RoleUser, Text: withFiles(text, m.Files), Images: m.Images, Files: m.Files}
		if !m.fromTask() {
			s.Question, s.Replies, s.TaskWakes = message, nil, 0
		}
		s.Request = append(s.Request, m.Seq)
		s.add(message)
	}
}

// withFiles tells the model where a message's files lie.
func withFiles(text string, files []File) string {
	for _, file := range files {
		text += fmt.Sprintf("\n[Attached, in the workspace: %q, %s, %d bytes]", file.Path(), file.MIME, file.Size)
	}
	return text
}

// askAgain takes back the answers to the last question. The calls that were
// made for it stay, since their effects do.
func (s *State) askAgain() {
	s.History = without(s.History, func(m *Message) bool { return slices.Contains(s.Replies, m.Seq) })
	if !slices.ContainsFunc(s.History, func(m *Message) bool { return m.Seq == s.Question.Seq }) { // it was summarised
		s.add(s.Question)
	}
	s.Request, s.Replies = []int64{s.Question.Seq}, nil
}

// bring adds messages that come from no event. They get seqs below 0, by which a compaction can name them.
func (s *State) bring(history []*Message) {
	for i, m := range history {
		if m != nil && m.Role != RoleTool && (strings.TrimSpace(m.Text) != "" || m.Role == RoleUser && len(m.Images)+len(m.Files) > 0) {
			s.add(&Message{Seq: int64(i - len(history)), Role: m.Role, Text: withFiles(m.Text, m.Files), Images: m.Images, Files: m.Files})
		}
	}
}

func (s *State) addReply(e *Event) {
	reply := &Message{Seq: e.Seq, Role: RoleAssistant, Text: e.Text, Calls: e.Calls, Reasoning: e.Reasoning, Extra: e.Extra,
		Model: e.Model, Usage: e.Usage}
	s.Turn.Steps++
	if len(e.Calls) == 0 {
		if strings.TrimSpace(e.Text) != "" {
			s.add(reply)
			s.Replies = append(s.Replies, e.Seq)
		}
		return
	}
	s.Turn.Reply, s.Turn.Calls = reply, make([]OpenCall, len(e.Calls))
	for i, call := range e.Calls {
		s.Turn.Calls[i].Call = call
	}
}

func (s *State) changeCall(id string, change func(*OpenCall)) {
	if i := slices.IndexFunc(s.Turn.Calls, func(c OpenCall) bool { return c.ID == id }); i >= 0 {
		s.Turn.Calls = slices.Clone(s.Turn.Calls)
		change(&s.Turn.Calls[i])
	}
}

// finishCall keeps a result, and with the last one adds the whole round in call order.
func (s *State) finishCall(e *Event) {
	s.dropWaits(e.Call)
	s.Sent = append(s.Sent, e.Files...)
	if e.Status == StatusAbandoned {
		s.abandon(e, e.Name, s.Turn.Node)
	}
	s.changeCall(e.Call, func(c *OpenCall) {
		c.Result = &Message{Seq: e.Seq, Role: RoleTool, Call: e.Call, Text: cmp.Or(e.Output, noteEmpty), Images: e.Images,
			Failed: e.Status != StatusOK}
	})
	if s.Turn.Reply == nil || slices.ContainsFunc(s.Turn.Calls, func(c OpenCall) bool { return c.Result == nil }) {
		return
	}
	s.add(s.Turn.Reply)
	for _, c := range s.Turn.Calls {
		s.add(c.Result)
	}
	s.Turn.Reply, s.Turn.Calls = nil, nil
}

// compact rebuilds the history. Results follow the fate of their reply, so that no
// list can split a round. The summary stands where the last dropped message did.
func (s *State) compact(e *Event) {
	if s.Turn.ContextReset {
		return
	}
	var kept []*Message
	dropped, gap := false, 0
	for _, m := range s.History {
		if m.Role != RoleTool {
			_, dropped = slices.BinarySearch(e.Dropped, m.Seq)
		}
		if _, cleared := slices.BinarySearch(e.Cleared, m.Seq); cleared && e.ImagesOnly {
			m = m.withoutImages()
		} else if cleared {
			m = m.Cleared()
		}
		if dropped {
			gap = len(kept)
		} else {
			kept = append(kept, m)
		}
	}
	if s.History = kept; e.Text != "" {
		s.History = slices.Insert(kept, gap, &Message{Seq: e.Seq, Role: RoleUser, Text: noteSummary + e.Text})
	}
}

// withoutImages returns m with its text alone.
func (m *Message) withoutImages() *Message {
	bare := *m
	bare.Text, bare.Images = m.Text+"\n"+noteNoImages, nil
	return &bare
}

// Cleared returns m without its content.
func (m *Message) Cleared() *Message {
	cleared := *m
	cleared.Text, cleared.Images, cleared.Reasoning, cleared.Extra = noteCleared, nil, "", nil
	cleared.Calls = slices.Clone(m.Calls)
	for i := range cleared.Calls {
		cleared.Calls[i].Args = []byte("{}")
	}
	return &cleared
}

// TextSize is the number of bytes of text that m puts into a request.
func (m *Message) TextSize() int {
	size := len(m.Text) + len(m.Reasoning) + len(m.Extra)
	for _, call := range m.Calls {
		size += len(call.ID) + len(call.Name) + len(call.Args) + len(call.Extra)
	}
	return size
}

// add puts one of the turn's messages into the history.
func (s *State) add(m *Message) {
	if !s.Turn.ContextReset {
		s.History = append(s.History, m)
	}
}

// note tells the model something in the gateway's own words.
func (s *State) note(e *Event, text string) {
	if text != "" {
		s.add(&Message{Seq: e.Seq, Role: RoleUser, Text: text})
	}
}

// noteOnReply is note for what no longer holds after a retry.
func (s *State) noteOnReply(e *Event, text string) {
	if s.note(e, text); text != "" {
		s.Replies = append(s.Replies, e.Seq)
	}
}

// addReport bounds the history of a session that gets reports for months and never has a turn.
func (s *State) addReport(e *Event) {
	if oldest := len(s.History) - maxUnread; oldest >= 0 && !slices.ContainsFunc(s.History[oldest:], func(m *Message) bool { return !m.Report }) {
		s.History = slices.Concat(s.History[:oldest], s.History[oldest+1:])
	}
	text := s.stamp(e.Time) + "[Your " + string(e.Source) + " showed the user this.]\n" + enclose("report", e.Text)
	s.History = append(s.History, &Message{Seq: e.Seq, Role: RoleUser, Text: text, Report: true})
}

func recentReports(reports []string) string {
	if len(reports) == 0 {
		return ""
	}
	return "[Your last reports. Do not repeat one unless something has changed.]\n" + enclose("report", strings.Join(reports, "\n"))
}

// stamp tells a time in the user's zone.
func (s *State) stamp(t time.Time) string {
	const layout = "Mon 2006-01-02 15:04:05 -07:00"
	if location, err := zone.Load(s.Timezone); err == nil && s.Timezone != "" {
		return "[" + t.In(location).Format(layout) + " " + s.Timezone + "]\n"
	}
	return "[" + t.Format(layout) + "]\n"
}

var ownTags = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)<(\s*/?\s*(?:background-results|agent-result|report)\b)`)
})

// enclose puts text inside a tag that it cannot close.
func enclose(tag, text string) string {
	return "<" + tag + ">\n" + ownTags().ReplaceAllString(text, "&lt;$1") + "\n</" + tag + ">"
}
