package feeds

import (
	"slices"
	"strings"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// Live is a frame that is not stored, on its way from a turn to the readers on every node.
type Live struct {
	Type session.Type `json:"type"`
	Call string       `json:"call,omitempty"`
	Text string       `json:"text,omitempty"`
	// Offset is where in the answer a delta's text belongs, in bytes. At 0 it is the whole answer so far.
	Offset int `json:"offset,omitempty"`
	// After is the seq of the turn's newest reply, or else of its start. It tells a late frame from a current one.
	After int64 `json:"after"`
}

// Stream is what one session shows its feeds. The zero value has none. It is safe for concurrent use.
//
// Whatever is lost or late on the way, the deltas that a feed gets before an
// assistant event add up to that event's text.
type Stream struct {
	mu     sync.Mutex
	feeds  []*Feed
	answer []byte // what the feeds have had since the last reply
	since  int64  // the seq of that reply, or of the end of a run
}

// Open adds a feed that begins at head. wake is called when there is something
// new to take, and closed when the feed is closed. Only the first feed lacks the answer so far.
func (s *Stream) Open(head session.Head, wake, closed func()) (f *Feed, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f = &Feed{Head: head, stream: s, wake: wake, closed: closed}
	if len(s.answer) > 0 {
		f.Push(session.Live(session.Event{Type: session.TypeDelta, Text: string(s.answer)}))
	}
	if !head.Running {
		s.since = head.Seq + 1
	}
	s.feeds = append(s.feeds, f)
	return f, len(s.feeds) == 1
}

func (s *Stream) remove(f *Feed) (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.feeds, f)
	if i < 0 {
		return false
	}
	s.feeds = slices.Delete(s.feeds, i, i+1)
	if len(s.feeds) == 0 {
		s.answer = nil
	}
	return true
}

// Watched reports whether there are feeds.
func (s *Stream) Watched() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.feeds) > 0
}

// Stored gives the feeds the next event of the log.
func (s *Stream) Stored(e *session.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case session.TypeAssistant:
		s.setAnswer(e.Text)
		s.answer, s.since = nil, e.Seq
	case session.TypeTurnEnd, session.TypeTurnWait:
		s.setAnswer("")
		s.answer, s.since = nil, e.Seq
	}
	s.push(e)
}

// Show gives the feeds a live frame, unless it is late. It reports a gap if a delta before this one is missing.
func (s *Stream) Show(frame Live) (gap bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.feeds) == 0 || frame.After < s.since:
	case frame.Type != session.TypeDelta:
		s.push(session.Live(session.Event{Type: frame.Type, Call: frame.Call, Text: frame.Text}))
	case frame.Offset == 0:
		s.setAnswer(frame.Text)
	case frame.Offset == len(s.answer):
		s.extendAnswer(frame.Text)
	default:
		return true
	}
	return false
}

// End ends all feeds, as when the session is deleted.
func (s *Stream) End(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		f.End(why)
	}
	s.answer, s.since = nil, 0
}

func (s *Stream) setAnswer(text string) {
	if len(s.feeds) == 0 {
		return
	}
	if rest, extends := strings.CutPrefix(text, string(s.answer)); extends {
		s.extendAnswer(rest)
		return
	}
	s.answer = append(s.answer[:0], text...)
	s.push(session.Live(session.Event{Type: session.TypeDelta, Text: text, Reset: true}))
}

func (s *Stream) extendAnswer(text string) {
	if text != "" {
		s.answer = append(s.answer, text...)
		s.push(session.Live(session.Event{Type: session.TypeDelta, Text: text}))
	}
}

func (s *Stream) push(frame *session.Event) {
	for _, f := range s.feeds {
		f.Push(frame)
	}
}
