package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/session"
)

var (
	// ErrDenied means that a question was answered with no, or not in time.
	ErrDenied = errors.New("the call was not approved")
	// ErrWaiting means that a question has no answer yet. The tool returns it as it is.
	ErrWaiting = errors.New("the call waits for an answer")
	// ErrStillRunning is for a tool or task that was cancelled and cannot make sure
	// that its work has ended. The stop is then not reported as complete.
	ErrStillRunning = guard.ErrStillRunning
)

// Host is what one call can ask of the session that it runs in.
type Host interface {
	// Ask returns the answer to a question. Until there is one it
	// returns [ErrWaiting]: the turn then holds nothing, also over a restart, and
	// after a yes the call is made again from its start. So ask before doing anything.
	Ask(ctx context.Context, q Question) (Answer, error)
	// Await is Ask for work that cannot start again, such as a running command. It
	// blocks until the answer comes or ctx ends, and returns [ErrDenied] for a no.
	// The call's tasks may use it too.
	Await(ctx context.Context, q Question) (Answer, error)
	// Progress tells the session's clients how the call is going.
	Progress(text string)

	// StartTask records a task, starts it and returns its id. The task outlives the turn.
	StartTask(ctx context.Context, task Task) (id string, err error)
	// Spawn hands a task to a sub-agent, in a session of its own. It is a task like any other.
	Spawn(ctx context.Context, task string) (id string, in session.Key, err error)
	// Tasks lists the session's running tasks and its last few finished ones.
	Tasks() []TaskInfo
	// CancelTask ends a task and returns once nothing of it is left.
	CancelTask(ctx context.Context, id string) error
}

// Question is what a call needs to know from outside. The zero value asks a person to approve the call.
type Question struct {
	Host   string // asks them to approve only that the call reaches this host
	Output bool   // asks the client for an output, in place of an approval
}

// Answer is a yes to a [Question].
type Answer struct {
	Always bool // the host is approved for good, which the tool has to remember
	Output string
}

// Task is work that goes on beside the turns. What Run returns becomes a
// message from Source, unless the task was stopped or cancelled.
type Task struct {
	Source session.Source
	Title  string
	Run    func(ctx context.Context) (string, error)
	Recent func() string                                // the latest output; may be nil
	Input  func(ctx context.Context, text string) error // passes text to the work; nil if it takes none
}

// TaskInfo is the state of a task.
type TaskInfo struct {
	ID      string
	Title   string
	Started time.Time
	Status  session.Status // "" while it runs
	Recent  string
	Input   func(ctx context.Context, text string) error // the task's, while it runs on this node
}

// Denial returns the [ErrDenied] that a decision amounts to, or nil if it is a yes.
func Denial(d session.Decision) error {
	err := ErrDenied
	if d.Host != "" {
		err = fmt.Errorf("%w to reach %s", err, d.Host)
	}
	switch {
	case d.Status == session.StatusOK:
		return nil
	case d.Expired:
		return fmt.Errorf("%w: nobody answered in time", err)
	case d.Host != "":
		return fmt.Errorf("%w; do without it, or ask the user to allow it", err)
	}
	return err
}
