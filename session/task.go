package session

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const keptEnded = 5 // tasks that have ended, and work that was abandoned

// Task is a background task or a sub-agent.
type Task struct {
	ID      string
	Source  Source
	Title   string
	Node    Node
	Started time.Time
	Ending  bool   // stopped or cancelled, and not yet gone
	Silent  bool   // the model expects no result, so it need not hear of the end
	Status  Status // once it has ended
}

// Abandoned is a call or task that was told to end and may still run.
type Abandoned struct {
	Seq  int64 // of the event that gave up on it
	Name string
	Node Node
}

// Task returns a running task.
func (s *State) Task(id string) (Task, bool) {
	return find(s.Tasks, func(t Task) bool { return t.ID == id })
}

// TasksEnding reports whether a task that was stopped or cancelled is not yet gone.
func (s *State) TasksEnding() bool {
	return slices.ContainsFunc(s.Tasks, func(t Task) bool { return t.Ending })
}

// StillRunning says what has been abandoned after an event, or returns "" if nothing has.
func (s *State) StillRunning(after int64) string {
	var names []string
	for _, a := range s.Abandoned {
		if a.Seq > after {
			names = append(names, a.Name)
		}
	}
	if names == nil {
		return ""
	}
	return strings.Join(names, ", ") + " did not end when told to, and may still be running"
}

func (s *State) cancelTasks(match func(Task) bool, silent bool) {
	s.Tasks = slices.Clone(s.Tasks)
	for i := range s.Tasks {
		if task := &s.Tasks[i]; match(*task) {
			task.Ending, task.Silent = true, task.Silent || silent
		}
	}
}

func (s *State) endTask(e *Event) {
	task, ok := s.Task(e.Task)
	if !ok {
		return
	}
	task.Status = e.Status
	s.Ended = keepLast(s.Ended, task, keptEnded)
	s.Tasks = without(s.Tasks, func(t Task) bool { return t.ID == e.Task })
	note := noteCancelled
	if e.Status == StatusAbandoned {
		s.abandon(e, "task "+task.ID, task.Node)
		note = noteAbandoned
	}
	if task.Ending && !task.Silent {
		s.note(e, fmt.Sprintf(note, task.ID))
	}
}

func (s *State) abandon(e *Event, name string, node Node) {
	s.Abandoned = keepLast(s.Abandoned, Abandoned{e.Seq, name, node}, keptEnded)
}
