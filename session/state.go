package session

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// MaxTake is how many waiting messages a turn takes up at a time.
	MaxTake = 20
	// maxCarryOn is how often in a row a cut turn is carried on.
	maxCarryOn = 2
	// MaxWakes is how many turns in a row tasks and sub-agents may start with no one else in between.
	MaxWakes = 20

	keptTasks   = 5 // finished ones
	keptReports = 3
	maxUnread   = 50 // reports in a row that the model is shown
	titleRunes  = 80
)

// State is what a log amounts to. The zero value is that of an empty log.
//
// A copy of a State is a snapshot: [State.Apply] on one copy changes nothing
// that another can see, as long as only one of them goes on.
type State struct {
	Head

	Waiting []*Event // messages that no turn has taken up
	Held    []*Event // messages that were waiting at a stop
	Compact bool     // a compaction has been asked for
	Cuts    int      // turns in a row that were cut by a crash or a shutdown
	Wakes   int      // turns in a row that only tasks and sub-agents started

	Turn    Turn // meaningful while Running
	Origin  Origin
	Outcome Status // of the last turn
	Error   string // of the last turn
	Tasks   []Task // running
	Ended   []Task // the last few

	// History is what the model sees. It is valid for a provider after every
	// event, because a reply with calls joins it together with its last result.
	History []*Message
	Request []int64  // the messages that the newest turn is to answer
	Reports []string // the last few that this session's turns made
	Model   string   // chosen by the user; "" for the agent's own
	Usage   Usage    // of all turns that have ended
}

// Origin is the message that set off the session's present work.
type Origin struct {
	Source Source
	Options
}

// Root is who set off the work, also where a sub-agent does it.
func (o Origin) Root() Source { return cmp.Or(o.For, o.Source) }

// Unasked reports whether a heartbeat or schedule set off the work.
func (o Origin) Unasked() bool { return o.Root() == SourceHeartbeat || o.Root() == SourceSchedule }

// Turn is an open turn.
type Turn struct {
	Seq       int64 // of its turn_start
	Node      Node
	Answers   bool // it has a request to answer
	Compacts  bool // it begins with a compaction
	Stopped   bool
	Forgotten bool // the context began afresh after it did

	Steps int   // replies of the model so far
	Usage Usage // up to its last wait

	Reply *Message   // the reply whose calls are running
	Calls []OpenCall // one for each of them
}

// OpenCall is a call of the round that is running.
type OpenCall struct {
	Call
	Asked    bool   // it waits, or has waited, for approval
	Decision Status // ok or denied, once given
	Always   bool
	Result   *Message // nil until it has finished
}

// Undecided reports whether the call waits for a person.
func (c OpenCall) Undecided() bool { return c.Asked && c.Decision == "" && c.Result == nil }

// Task is a background task or a sub-agent.
type Task struct {
	ID      string
	Source  Source
	Title   string
	Node    Node
	Started time.Time
	Ending  bool   // stopped or cancelled, and not yet gone
	Status  Status // once it has ended
}

// Apply moves the head past e.
func (h *Head) Apply(e *Event) {
	h.Seq, h.Updated = e.Seq, e.Time
	switch e.Type {
	case TypeTurnStart, TypeTurnEnd:
		h.Running = e.Type == TypeTurnStart
	case TypeMessage, TypeReport:
		if h.Title == "" {
			h.Title = Excerpt(e.Text, titleRunes)
		}
	}
}

// Apply folds the next event into s. Events that do not fit, as at the start
// of a trimmed log, have no effect.
func (s *State) Apply(e *Event) {
	switch e.Type {
	case TypeMessage:
		message := *e
		message.JSON = nil
		s.Waiting = append(s.Waiting, &message)
	case TypeTurnStart:
		s.startTurn(e)
	case TypeInjected:
		s.takeUp(e, s.remove(e.Messages))
	case TypeAssistant:
		s.openRound(e)
	case TypeNotice:
		s.say(e, e.Note)
	case TypeApproval:
		s.changeCall(e.Call, func(c *OpenCall) { c.Asked, c.Decision = true, "" })
	case TypeDecision:
		s.changeCall(e.Call, func(c *OpenCall) { c.Decision, c.Always = e.Status, e.Always })
	case TypeToolResult:
		s.finishCall(e)
	case TypeTurnEnd:
		s.endTurn(e)
	case TypeReport:
		s.addReport(e)
	case TypeStop:
		s.stop()
	case TypeNew:
		s.stop()
		s.History, s.Held, s.Request, s.Reports, s.Turn.Forgotten = nil, nil, nil, nil, true
	case TypeModel:
		s.Model = e.Name
	case TypeCompact:
		s.Compact = true
	case TypeCompacted:
		s.compact(e)
	case TypeTaskStart:
		s.Tasks = append(s.Tasks, Task{ID: e.Task, Source: e.Source, Title: e.Text, Node: e.Node, Started: e.Time})
	case TypeTaskCancel:
		s.endingTasks(func(t Task) bool { return t.ID == e.Task })
	case TypeTaskEnd:
		s.endTask(e)
	}
	s.Head.Apply(e)
}

func (s *State) startTurn(e *Event) {
	carryOn := s.carriesOn()
	taken := s.remove(e.Messages)
	s.Turn = Turn{Seq: e.Seq, Node: e.Node, Answers: carryOn || len(taken) > 0, Compacts: s.Compact}
	s.Compact = false
	if carryOn {
		s.say(e, noteCarryOn)
	} else {
		s.Cuts, s.Request = 0, nil
		s.Wakes++
	}
	for _, m := range taken {
		if m.fromTask() {
			continue
		}
		if s.Origin = (Origin{Source: m.Source}); m.Options != nil {
			s.Origin.Options = *m.Options
		}
		if s.Origin.Fresh && !carryOn {
			s.History = nil
			s.say(e, recentReports(s.Reports))
		}
		s.bring(s.Origin.History)
		s.Origin.History = nil
	}
	s.takeUp(e, taken)
}

func (s *State) endTurn(e *Event) {
	switch {
	case e.Status == StatusInterrupted && s.Turn.Answers && !s.Turn.Stopped && !s.Origin.Attached:
		s.Cuts++
	case e.Status == StatusStopped && s.Turn.Answers:
		s.say(e, noteStopped)
		fallthrough
	default:
		s.Cuts = 0
	}
	if e.Usage != nil {
		s.Usage = s.Usage.Plus(*e.Usage)
	}
	if e.Text != "" {
		s.Reports = keepLast(s.Reports, stamp(e.Time)+Excerpt(e.Text, 1000), keptReports)
	}
	s.Turn, s.Outcome, s.Error = Turn{}, e.Status, e.Error
}

func (s *State) stop() {
	s.Held, s.Waiting = append(s.Held, s.Waiting...), nil
	s.Turn.Stopped, s.Cuts, s.Compact = true, 0, false
	s.endingTasks(func(Task) bool { return true })
}

func (s *State) endingTasks(match func(Task) bool) {
	s.Tasks = slices.Clone(s.Tasks)
	for i, task := range s.Tasks {
		s.Tasks[i].Ending = task.Ending || match(task)
	}
}

func (s *State) endTask(e *Event) {
	if task, ok := s.Task(e.Task); ok {
		task.Status = e.Status
		s.Ended = keepLast(s.Ended, task, keptTasks)
		s.Tasks = without(s.Tasks, func(t Task) bool { return t.ID == e.Task })
	}
}

// Task returns a running task.
func (s *State) Task(id string) (Task, bool) {
	return find(s.Tasks, func(t Task) bool { return t.ID == id })
}

// Call returns a call of the round that is running.
func (s *State) Call(id string) (OpenCall, bool) {
	return find(s.Turn.Calls, func(c OpenCall) bool { return c.ID == id })
}

// Holders returns the nodes on which the session's work depends, for [Batch.Holders].
func (s *State) Holders() (nodes []Node) {
	if s.Running {
		nodes = append(nodes, s.Turn.Node)
	} else if s.Ready() {
		nodes = append(nodes, Nobody)
	}
	for _, task := range s.Tasks {
		if !slices.Contains(nodes, task.Node) {
			nodes = append(nodes, task.Node)
		}
	}
	return nodes
}

// Size is roughly how many bytes s keeps in memory.
func (s *State) Size() int {
	const overhead = 512
	size := overhead + sizeOf(s.Waiting) + sizeOf(s.Held)
	for _, m := range s.History {
		size += overhead/2 + m.TextSize() + ImageBytes(m.Images)
	}
	return size
}

// Excerpt returns the start of text on one line, in at most limit runes and an ellipsis.
func Excerpt(text string, limit int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, r := range word {
			if len(line) >= limit {
				return string(line[:limit]) + "…"
			}
			if r != 0 { // databases take no NUL in text
				line = append(line, r)
			}
		}
	}
	return string(line)
}

func find[T any](list []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return item, false
}

// without and keepLast leave list as it is, since older snapshots share it.

func without[T any](list []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), match)
}

func keepLast[T any](list []T, item T, limit int) []T {
	return append(slices.Clone(list[max(0, len(list)+1-limit):]), item)
}
