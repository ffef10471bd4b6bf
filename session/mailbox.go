package session

import "slices"

// Ready reports whether a turn should start.
func (s *State) Ready() bool {
	return !s.Running && (s.carriesOn() || s.Compact || len(s.Waiting) > 0 && !s.Resting())
}

// carriesOn reports whether the next turn carries on one that was cut.
func (s *State) carriesOn() bool { return s.Cuts > 0 && s.Cuts <= maxCarryOn }

// Resting reports whether the results that wait are kept until someone writes,
// because tasks and sub-agents have woken the session [MaxWakes] times in a row.
func (s *State) Resting() bool {
	return s.Wakes >= MaxWakes && !slices.ContainsFunc(s.Waiting, func(m *Event) bool { return !m.fromTask() })
}

// Busy reports whether work goes on or is about to. Held and resting messages are none.
func (s *State) Busy() bool { return s.Running || s.Ready() || len(s.Tasks) > 0 }

// TasksEnding reports whether a task that was stopped or cancelled is not yet gone.
func (s *State) TasksEnding() bool {
	return slices.ContainsFunc(s.Tasks, func(t Task) bool { return t.Ending })
}

// Stoppable reports whether a stop would change anything.
func (s *State) Stoppable() bool {
	return s.Running && !s.Turn.Stopped || s.carriesOn() || s.Compact || len(s.Waiting) > 0 ||
		slices.ContainsFunc(s.Tasks, func(t Task) bool { return !t.Ending })
}

// Next returns the seqs of the messages to take up next: the oldest that wait
// and, if a user wrote one of them, before them all that are held.
func (s *State) Next() (seqs []int64) {
	next := s.Waiting[:min(len(s.Waiting), MaxTake)]
	if slices.ContainsFunc(next, func(m *Event) bool { return m.Source == SourceUser }) {
		next = slices.Concat(s.Held, next)
	}
	for _, m := range next {
		seqs = append(seqs, m.Seq)
	}
	return seqs
}

// NextResults is [State.Next] for the results of tasks alone.
func (s *State) NextResults() (seqs []int64) {
	for _, m := range s.Waiting {
		if m.fromTask() && len(seqs) < MaxTake {
			seqs = append(seqs, m.Seq)
		}
	}
	return seqs
}

// WaitingSize is roughly how many bytes the waiting messages hold.
func (s *State) WaitingSize() int { return sizeOf(s.Waiting) }

// letter is a message on its way from the mailbox into the history.
type letter struct {
	*Event
	held bool
}

// remove takes the messages with the given seqs, which ascend, out of the mailbox.
func (s *State) remove(seqs []int64) (taken []letter) {
	sift := func(box []*Event, held bool) (rest []*Event) {
		for _, m := range box {
			if _, ok := slices.BinarySearch(seqs, m.Seq); ok {
				taken = append(taken, letter{m, held})
			} else {
				rest = append(rest, m)
			}
		}
		return rest
	}
	s.Held = sift(s.Held, true)
	s.Waiting = sift(s.Waiting, false)
	return taken
}

// fromTask reports whether a message is the result of the session's own work.
// The message that gives a sub-agent its task has the same source, but names no task.
func (e *Event) fromTask() bool { return e.Task != "" }

func sizeOf(messages []*Event) (size int) {
	for _, m := range messages {
		size += 512 + len(m.Text) + ImageBytes(m.Images)
	}
	return size
}
