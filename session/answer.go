package session

import "slices"

// Answer follows the fate of one message through the events after it.
type Answer struct {
	Seq   int64 // of the message
	Taken bool  // a turn has taken it up

	Text   string // the last thing that the assistant said
	Cut    bool   // that text is partial
	Files  []File // that its calls have sent
	Status Status // of the newest turn that dealt with the message; stopped if it is held, cancelled if it was withdrawn
	Error  string
	Usage  Usage
}

// Apply takes in the next event or live frame, and reports whether the answer
// is final. It is not while a turn that was cut is yet to be carried on.
func (a *Answer) Apply(e *Event) (final bool) {
	switch {
	case e.Type == TypeTurnStart || e.Type == TypeInjected:
		if a.Taken = a.Taken || slices.Contains(e.Messages, a.Seq); a.Taken {
			a.Status = ""
		}
	case e.Type == TypeStop || e.Type == TypeNew:
		if final = !a.Taken || a.Status == StatusInterrupted; final {
			a.Status = StatusStopped
		}
	case e.Type == TypeWithdrawn && slices.Contains(e.Messages, a.Seq):
		a.Status, final = StatusCancelled, true
	case !a.Taken:
	case e.Type == TypeAssistant:
		a.Text, a.Cut = e.Text, e.Partial
	case e.Type == TypeToolResult:
		a.Files = append(a.Files, e.Files...)
	case e.Type == TypeTurnEnd:
		if a.Status, a.Error = e.Status, e.Error; e.Usage != nil {
			a.Usage = a.Usage.Plus(*e.Usage)
		}
		final = e.Status != StatusInterrupted || e.Error != ""
	}
	return final
}
