package session

import (
	"slices"
	"time"
)

// Question tells what a call has asked for. A call asks each one once.
type Question struct {
	Type Type // approval or request
	Call string
	Host string // of an approval that is only for reaching this host
}

// QuestionOf returns what an approval or request event asks.
func QuestionOf(e *Event) Question { return Question{e.Type, e.Call, e.Host} }

// Wait is a question that has no answer yet.
type Wait struct {
	Question
	Seq     int64  // of the event that asked it
	Name    string // of the tool
	Expires time.Time
	// Node is where running work, such as a command, is held up by the question.
	// It is [Nobody] if the call has returned, and is made again after the answer.
	Node Node
}

// Decision is the answer to a question.
type Decision struct {
	Question
	Status  Status // ok, denied, or cancelled if the work that asked has ended
	Always  bool   // the host is approved for good
	Output  string // of a request
	Expired bool   // it is denied because nobody answered in time
}

// DecisionOf reads a decision event as the answer to q, and reports whether it is that.
func DecisionOf(e *Event, q Question) (Decision, bool) {
	return Decision{q, e.Status, e.Always, e.Output, e.Expired}, e.Type == TypeDecision && e.Call == q.Call && e.Host == q.Host
}

// Event returns the event that stores the decision.
func (d Decision) Event() Event {
	return Event{Type: TypeDecision, Call: d.Call, Host: d.Host, Status: d.Status, Always: d.Always, Output: d.Output, Expired: d.Expired}
}

// Wait returns the open wait for a question.
func (s *State) Wait(q Question) (Wait, bool) {
	return find(s.Waits, func(w Wait) bool { return w.Question == q })
}

// Decision returns the answer that a call of the running round has had to a question.
func (s *State) Decision(q Question) (Decision, bool) {
	call, _ := s.Call(q.Call)
	return find(call.Decisions, func(d Decision) bool { return d.Question == q })
}

// due returns when the first wait expires, or the zero time.
func (s *State) due() (first time.Time) {
	for _, w := range s.Waits {
		if !w.Expires.IsZero() && (first.IsZero() || w.Expires.Before(first)) {
			first = w.Expires
		}
	}
	return first
}

func (s *State) openWait(e *Event) {
	wait := Wait{Question: QuestionOf(e), Seq: e.Seq, Name: e.Name, Node: e.Node}
	if e.Expires != nil {
		wait.Expires = *e.Expires
	}
	s.Waits = append(s.Waits, wait)
}

func (s *State) closeWait(e *Event) {
	var open []Wait
	for _, wait := range s.Waits {
		switch decision, ok := DecisionOf(e, wait.Question); {
		case !ok:
			open = append(open, wait)
		case wait.Node == Nobody:
			s.Turn.Decided = true
			s.changeCall(e.Call, func(c *OpenCall) { c.Decisions = append(slices.Clip(c.Decisions), decision) })
		}
	}
	s.Waits = open
}

// dropWaits ends the questions of a call that has its result. Those of running
// work stay until their decision, since a task can outlive the call.
func (s *State) dropWaits(call string) {
	s.Waits = without(s.Waits, func(w Wait) bool { return w.Call == call && w.Node == Nobody })
}
