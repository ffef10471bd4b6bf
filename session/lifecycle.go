package session

import (
	"cmp"
	"fmt"
	"time"
)

// The methods here add the events that begin and end work. Every node and
// every cause, from a finished answer to a crash, goes through them.

// StartTurn has a node start the turn that is [State.Ready], or resume it.
func (c *Change) StartTurn(node Node) {
	if c.Running {
		c.Add(Event{Type: TypeTurnResume, Node: node})
	} else {
		c.Add(Event{Type: TypeTurnStart, Messages: c.Next(), Node: node})
	}
}

// Closing is the way a turn ends.
type Closing struct {
	Status  Status // done, error or interrupted; a turn with a stop ends as stopped
	Error   string
	Detail  string
	Answer  *Event  // the last assistant event, whole or partial; may be nil
	Notices []Event // follow the answer
	Report  string
	Model   string
	Usage   Usage // of the whole turn; if zero, what is known of it
}

// CloseTurn ends the open turn, and gives each unfinished call a result. It
// serves a finished turn, a stop, a shutdown, a crash and a takeover alike.
func (c *Change) CloseTurn(how Closing) {
	unfinished, output := StatusInterrupted, "The call was interrupted, and its outcome is unknown."
	switch {
	case c.Turn.Stopped:
		how.Status, how.Error, how.Detail = StatusStopped, c.StillRunning(c.Turn.Seq), ""
		unfinished, output = StatusCancelled, "The call was cancelled by a stop. If it had begun, part of its work may be done."
	case how.Status == StatusError:
		unfinished, output = StatusCancelled, "The call was cancelled when the turn failed. If it had begun, part of its work may be done."
	case how.Status == StatusInterrupted && c.Interruptions >= maxCarryOn:
		how.Error = fmt.Sprintf("the turn was cut %d times in a row and is not carried on again", c.Interruptions+1)
	}
	for _, call := range c.Turn.Calls {
		if call.Result == nil {
			c.Add(Event{Type: TypeToolResult, Call: call.ID, Name: call.Name, Status: unfinished, Output: output})
		}
	}
	if how.Answer != nil {
		c.Add(*how.Answer)
	}
	for _, notice := range how.Notices {
		c.Add(notice)
	}
	usage := cmp.Or(how.Usage, c.Turn.Usage)
	c.Add(Event{Type: TypeTurnEnd, Status: how.Status, Error: how.Error, Detail: how.Detail, Model: how.Model, Text: how.Report, Usage: &usage})
	if c.wakesUsedUp() && c.TaskWakes == MaxTaskWakes {
		c.Add(Event{Type: TypeReport, Source: SourceAgent, Text: fmt.Sprintf(
			"Tasks and sub-agents have woken this session %d times in a row. Further results wait for your next message.", MaxTaskWakes)})
	}
}

// CloseTask ends a running task. Its outcome becomes a message, unless it was stopped or cancelled.
func (c *Change) CloseTask(task Task, status Status, output string) {
	if task.Ending && status != StatusAbandoned {
		status = StatusCancelled
	}
	c.Add(Event{Type: TypeTaskEnd, Task: task.ID, Status: status})
	if task.Ending {
		return
	}
	verb := "finished"
	switch status {
	case StatusError, StatusAbandoned:
		verb = "failed"
	case StatusInterrupted:
		verb = "was lost when the gateway stopped; its outcome is unknown"
	}
	c.Add(Event{Type: TypeMessage, Source: task.Source, Task: task.ID,
		Text: fmt.Sprintf("Task %s (%s) %s.\n%s", task.ID, task.Title, verb, output)})
}

// CloseWait ends a wait whose answer is no longer needed.
func (c *Change) CloseWait(wait Wait) {
	c.Add(Decision{Question: wait.Question, Status: StatusCancelled}.Event())
}

// CloseOverdue ends what no running code is left to end: the waits that have
// expired, and a suspended turn that was stopped, once its tasks are gone.
func (c *Change) CloseOverdue(now time.Time) {
	if c.Running && c.Turn.Suspended && c.Turn.Stopped && !c.TasksEnding() {
		c.CloseTurn(Closing{})
	}
	for _, wait := range c.Waits {
		if !wait.Expires.IsZero() && !now.Before(wait.Expires) {
			c.Add(Decision{Question: wait.Question, Status: StatusDenied, Expired: true}.Event())
		}
	}
}

// CloseWork leaves nothing that runs, waits or is due to. It is for a copy of a log, whose work is the original's.
func (c *Change) CloseWork() {
	if c.Running {
		c.CloseTurn(Closing{Status: StatusInterrupted})
	}
	for _, task := range c.Tasks {
		c.CloseTask(task, StatusInterrupted, "")
	}
	for _, wait := range c.Waits {
		c.CloseWait(wait)
	}
	if c.Ready() {
		c.Add(Event{Type: TypeStop})
	}
}
