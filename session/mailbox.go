package session

import "slices"

// MaxTake is how many waiting messages a turn takes up at a time.
const MaxTake = 20

// Next returns the seqs of the messages to take up next: the oldest that wait
// and, if a user wrote one of them, before them all that are held.
//
// A turn runs with one set of options. A message that brings others, and all
// after it, are left for the next turn.
func (s *State) Next() (seqs []int64) {
	options, fixed := s.Origin.Options, s.Running || s.carriesOn() || s.Retry
	releasesHeld := false
	for _, m := range s.Waiting[:min(len(s.Waiting), MaxTake)] {
		if !fixed && !m.fromTask() {
			options, fixed = originOf(m).Options, true
		} else if !m.Options.fits(options) {
			break
		}
		seqs = append(seqs, m.Seq)
		releasesHeld = releasesHeld || m.Source == SourceUser
	}
	if releasesHeld {
		for _, m := range s.Held {
			seqs = append(seqs, m.Seq)
		}
		slices.Sort(seqs)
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
		size += 768 + len(m.Text)
		if m.Options != nil {
			size += len(m.Options.Prompt) + sizeOfMessages(m.Options.History)
		}
	}
	return size
}
