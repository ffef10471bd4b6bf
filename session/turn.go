package session

import (
	"slices"
	"time"
)

const (
	// maxCarryOn is how often in a row a cut turn is carried on.
	maxCarryOn = 2
	// MaxTaskWakes is how many turns in a row tasks and sub-agents may start with no one else in between.
	MaxTaskWakes = 20

	keptReports = 3
)

// Turn is an open turn. It consists of runs: one from its start, and another after each wait.
type Turn struct {
	Seq  int64 // of its turn_start
	Run  int64 // the seq of the event that began its newest run
	Node Node  // that it depends on; [Nobody] if none

	Answers      bool // it has a request to answer
	Compacts     bool // it begins with a compaction
	Stopped      bool
	ContextReset bool // a /new came after its start, so nothing of it joins the history
	Suspended    bool // it waits for an answer, and runs nowhere
	Decided      bool // one of its questions has been decided since its newest run began

	Steps  int           // replies of the model so far
	Usage  Usage         // up to its last wait
	Worked time.Duration // the same

	Reply *Message   // the reply whose calls are running
	Calls []OpenCall // one for each of them
}

// OpenCall is a call of the round that is running.
type OpenCall struct {
	Call
	Decisions []Decision // on the questions that it has asked
	Result    *Message   // nil until it has finished
}

// Call returns a call of the round that is running.
func (s *State) Call(id string) (OpenCall, bool) {
	return find(s.Turn.Calls, func(c OpenCall) bool { return c.ID == id })
}

// Ready reports whether a node should start a turn, or resume the one that waits.
func (s *State) Ready() bool {
	if s.Running {
		return s.Turn.Suspended && s.Turn.Decided && !s.Turn.Stopped
	}
	return s.carriesOn() || s.Compact || s.Retry || len(s.Waiting) > 0 && !s.wakesUsedUp()
}

// carriesOn reports whether the next turn carries on one that was cut.
func (s *State) carriesOn() bool { return s.Interruptions > 0 && s.Interruptions <= maxCarryOn }

// wakesUsedUp reports whether the results that wait are kept until someone
// writes, because tasks have woken the session [MaxTaskWakes] times in a row.
func (s *State) wakesUsedUp() bool {
	return s.TaskWakes >= MaxTaskWakes && !slices.ContainsFunc(s.Waiting, func(m *Event) bool { return !m.fromTask() })
}

func (s *State) startTurn(e *Event) {
	carryOn, retry := s.carriesOn(), s.Retry
	taken := s.remove(e.Messages)
	s.Turn = Turn{Seq: e.Seq, Run: e.Seq, Node: e.Node, Answers: carryOn || retry || len(taken) > 0, Compacts: s.Compact}
	s.Compact, s.Retry = false, false
	switch {
	case carryOn:
		s.noteOnReply(e, noteCarryOn)
	case retry:
		s.Interruptions, s.TaskWakes, s.Sent = 0, 0, nil
		s.askAgain()
	default:
		s.Interruptions, s.Request, s.Sent = 0, nil, nil
		s.TaskWakes++
		if i := slices.IndexFunc(taken, func(m letter) bool { return !m.held && !m.fromTask() }); i >= 0 {
			s.setOrigin(e, taken[i].Event)
		}
	}
	if !carryOn {
		s.Requested = e.Seq
	}
	s.takeUp(e, taken)
}

// setOrigin has a turn, and those that its tasks start, run with a message's options.
func (s *State) setOrigin(start, message *Event) {
	if s.Origin = originOf(message); s.Origin.Fresh {
		s.History = nil
		s.note(start, recentReports(s.Reports))
	}
	s.bring(s.Origin.History)
	s.Origin.History = nil
}

func (s *State) suspendTurn(e *Event) {
	s.Turn.Suspended, s.Turn.Worked = true, time.Duration(e.Millis)*time.Millisecond
	if e.Usage != nil {
		s.Turn.Usage = *e.Usage
	}
	if !s.HasCaller() {
		s.Turn.Node = Nobody
	}
}

func (s *State) resumeTurn(e *Event) {
	s.Turn.Run, s.Turn.Node, s.Turn.Suspended, s.Turn.Decided = e.Seq, e.Node, false, false
}

func (s *State) endTurn(e *Event) {
	if e.Status == StatusInterrupted && s.Turn.Answers && !s.Turn.Stopped && !s.HasCaller() {
		s.Interruptions++
	} else {
		s.Interruptions = 0
	}
	if e.Status == StatusStopped && s.Turn.Answers {
		s.noteOnReply(e, noteStopped)
	}
	if e.Usage != nil {
		s.Usage = s.Usage.Plus(*e.Usage)
	}
	if e.Text != "" {
		s.Reports = keepLast(s.Reports, s.stamp(e.Time)+Excerpt(e.Text, 1000), keptReports)
	}
	s.Turn, s.Outcome, s.Error = Turn{}, e.Status, e.Error
}
