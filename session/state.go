package session

import "slices"

const titleRunes = 80

// State is what a log amounts to. The zero value is that of an empty log.
//
// A copy of a State is a snapshot: [State.Apply] on one copy changes nothing
// that another can see, as long as only one of them goes on.
type State struct {
	Head

	Waiting []*Event // messages that no turn has taken up
	Held    []*Event // messages that were waiting at a stop
	Compact bool     // a compaction has been asked for
	Retry   bool     // so has another answer to the last question

	Turn          Turn // meaningful while Running
	Origin        Origin
	Outcome       Status // of the last turn
	Error         string // of the last turn
	Interruptions int    // turns in a row that were cut by a crash or a shutdown
	TaskWakes     int    // turns in a row that only tasks and sub-agents started

	Waits     []Wait      // the questions that have no answer yet
	Tasks     []Task      // running
	Ended     []Task      // the last few
	Abandoned []Abandoned // the last few

	// History is what the model sees. It is valid for a provider after every
	// event, because a reply with calls joins it together with its last result.
	History   []*Message
	Request   []int64  // the messages that the newest turn is to answer
	Requested int64    // the seq of its turn_start or, if it carries on a cut turn, of that one's
	Question  *Message // the last message that was not the result of a task
	Replies   []int64  // the answers to it, and notes on how they ended; a retry takes them back
	Sent      []File   // what calls have sent to the user since that request
	Reports   []string // the last few that this session's turns made
	Model     string   // chosen by the user; "" for the agent's own
	Timezone  string   // of the last message that told the time; "" for the machine's
	Usage     Usage    // of all turns that have ended
}

// Apply moves the head past e.
func (h *Head) Apply(e *Event) {
	h.Seq, h.Updated = e.Seq, e.Time
	switch e.Type {
	case TypeTurnStart, TypeTurnEnd:
		h.Running = e.Type == TypeTurnStart
	case TypeTitle:
		h.Title = e.Text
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
	case TypeWithdrawn:
		s.remove(e.Messages)
	case TypeReport:
		s.addReport(e)

	case TypeTurnStart:
		s.startTurn(e)
	case TypeInjected:
		s.takeUp(e, s.remove(e.Messages))
	case TypeAssistant:
		s.addReply(e)
	case TypeToolResult:
		s.finishCall(e)
	case TypeCompacted:
		s.compact(e)
	case TypeNotice:
		s.noteOnReply(e, e.Note)
	case TypeTurnWait:
		s.suspendTurn(e)
	case TypeTurnResume:
		s.resumeTurn(e)
	case TypeTurnEnd:
		s.endTurn(e)

	case TypeApproval, TypeRequest:
		s.openWait(e)
	case TypeDecision:
		s.closeWait(e)

	case TypeTaskStart:
		s.Tasks = append(s.Tasks, Task{ID: e.Task, Source: e.Source, Title: e.Text, Node: e.Node, Started: e.Time})
	case TypeTaskCancel:
		s.cancelTasks(func(t Task) bool { return t.ID == e.Task }, e.Call != "")
	case TypeTaskEnd:
		s.endTask(e)

	case TypeStop:
		s.stop(e)
	case TypeNew:
		s.stop(e)
		s.resetContext()
	case TypeRetry:
		s.Retry = s.Question != nil
	case TypeCompact:
		s.Compact = true
	case TypeModel:
		s.Model = e.Name
	case TypeFork:
		s.Usage, s.Abandoned = Usage{}, nil
	}
	s.Head.Apply(e)
}

func (s *State) stop(e *Event) {
	keepTasks := e.KeepTasks && e.Type == TypeStop
	staysWaiting := func(m *Event) bool { return keepTasks && m.fromTask() }
	s.Held = append(s.Held, without(s.Waiting, staysWaiting)...)
	s.Waiting = without(s.Waiting, func(m *Event) bool { return !staysWaiting(m) })
	s.Turn.Stopped, s.Interruptions, s.Compact, s.Retry = true, 0, false, false
	if !keepTasks {
		s.cancelTasks(func(Task) bool { return true }, e.Type == TypeNew)
	}
}

func (s *State) resetContext() {
	s.History, s.Held, s.Request, s.Question, s.Replies, s.Reports = nil, nil, nil, nil, nil, nil
	s.Turn.ContextReset = true
}

// Busy reports whether work goes on or is about to. Messages that start no turn are no work.
func (s *State) Busy() bool { return s.Running || s.Ready() || len(s.Tasks) > 0 }

// Stoppable reports whether a stop would change anything.
func (s *State) Stoppable(keepTasks bool) bool {
	return s.Running && !s.Turn.Stopped || s.carriesOn() || s.Compact || s.Retry ||
		slices.ContainsFunc(s.Waiting, func(m *Event) bool { return !keepTasks || !m.fromTask() }) ||
		slices.ContainsFunc(s.Tasks, func(t Task) bool { return !keepTasks && !t.Ending })
}

// Holders returns the nodes on which the session's work depends, for [Batch.Holders].
func (s *State) Holders() (nodes []Node) {
	add := func(node Node) {
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	if s.Running && s.Turn.Node != Nobody {
		add(s.Turn.Node)
	}
	if s.Ready() {
		add(Nobody)
	}
	for _, task := range s.Tasks {
		add(task.Node)
	}
	for _, wait := range s.Waits {
		if wait.Node != Nobody {
			add(wait.Node)
		}
	}
	return nodes
}

// Size is roughly how many bytes s keeps in memory.
func (s *State) Size() int {
	const overhead = 1024
	size := overhead + sizeOf(s.Waiting) + sizeOf(s.Held) + len(s.Origin.Prompt) + sizeOfMessages(s.History)
	if s.Turn.Reply != nil {
		size += s.Turn.Reply.TextSize()
	}
	for _, call := range s.Turn.Calls {
		if call.Result != nil {
			size += call.Result.TextSize()
		}
	}
	return size
}

func sizeOfMessages(messages []*Message) (size int) {
	for _, m := range messages {
		size += 256 + m.TextSize()
	}
	return size
}
