package shell

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Tools returns exec and the background tools, or none if the mode is off.
func (s *Shell) Tools() []tools.Tool {
	if s.config.Mode == ModeOff {
		return nil
	}
	return []tools.Tool{
		tools.New("exec", "Run a POSIX sh command in the workspace and wait for its output. "+
			"No input; no cd or variable carries over; what it leaves running is ended. Use $TMPDIR, not /tmp.", s.exec),
		tools.New("background_run", "Like exec, but returns a task id at once and has no time limit. "+
			"For servers, and long commands whose result you do not need next. The result arrives by itself: do not poll.", s.backgroundRun),
		tools.New("background_status", "List background tasks with their state and recent output.", backgroundStatus),
		tools.New("background_input", "Type into a task that has a terminal, and see its output.", s.backgroundInput),
		tools.New("background_cancel", "End a background task.", backgroundCancel),
	}
}

type execArgs struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"seconds"`
}

func (s *Shell) exec(ctx context.Context, call tools.Call, args execArgs) (string, error) {
	if args.Timeout < 0 {
		return "", fmt.Errorf("timeout is %v; it must be a positive number of seconds", args.Timeout)
	}
	c, err := s.admit(ctx, call, args.Command)
	if err != nil {
		return "", err
	}
	c.timeout = cmp.Or(time.Duration(min(args.Timeout, maxTimeout.Seconds())*float64(time.Second)), s.timeout())
	c.progress = call.Host.Progress
	return s.report(ctx, c)
}

type runArgs struct {
	Command  string `json:"command"`
	Terminal bool   `json:"terminal,omitempty" jsonschema:"for a program that takes input"`
}

func (s *Shell) backgroundRun(ctx context.Context, call tools.Call, args runArgs) (string, error) {
	c, err := s.admit(ctx, call, args.Command)
	if err != nil {
		return "", err
	}
	task := tools.Task{
		Source: session.SourceBackground,
		Title:  fmt.Sprintf("%.200s", strings.Join(strings.Fields(args.Command), " ")),
		Run:    func(ctx context.Context) (string, error) { return s.report(ctx, c) },
		Recent: c.output.recent,
	}
	if args.Terminal {
		c.tty = newTTY()
		task.Input = c.tty.enter
	}
	id, err := call.Host.StartTask(ctx, task)
	if err != nil {
		return "", err
	}
	return "Started task " + id + ". Its result will arrive when it ends.", nil
}

type statusArgs struct {
	TaskID string `json:"task_id,omitempty"`
}

func backgroundStatus(_ context.Context, call tools.Call, args statusArgs) (string, error) {
	var reports []string
	for _, task := range call.Host.Tasks() {
		if args.TaskID != "" && args.TaskID != task.ID {
			continue
		}
		state := cmp.Or(string(task.Status), "running for "+time.Since(task.Started).Round(time.Second).String())
		reports = append(reports, strings.TrimSpace(fmt.Sprintf("%s (%s): %s\n%s", task.ID, state, task.Title, task.Recent)))
	}
	if reports == nil && args.TaskID != "" {
		return "", fmt.Errorf("there is no task %q; leave out task_id to list them", args.TaskID)
	}
	return cmp.Or(strings.Join(reports, "\n\n"), "There are no background tasks."), nil
}

type inputArgs struct {
	TaskID string `json:"task_id"`
	Text   string `json:"text" jsonschema:"end a line with \\n; \\u0003 is Ctrl-C"`
}

func (s *Shell) backgroundInput(ctx context.Context, call tools.Call, args inputArgs) (string, error) {
	tasks := call.Host.Tasks()
	i := slices.IndexFunc(tasks, func(task tools.TaskInfo) bool { return task.ID == args.TaskID })
	if i < 0 || tasks[i].Input == nil {
		return "", fmt.Errorf("no task %q runs on this node with a terminal; start one with terminal set", args.TaskID)
	}
	// What is typed into a shell is a command, so it needs the same approval.
	if _, err := s.admit(ctx, call, "input"); err != nil {
		return "", err
	}
	if err := tasks[i].Input(ctx, args.Text); err != nil {
		return "", err
	}
	wait.Sleep(ctx, liveInterval) // for the program's response
	return backgroundStatus(ctx, call, statusArgs{args.TaskID})
}

type cancelArgs struct {
	TaskID string `json:"task_id"`
}

func backgroundCancel(ctx context.Context, call tools.Call, args cancelArgs) (string, error) {
	if err := call.Host.CancelTask(ctx, args.TaskID); err != nil {
		return "", err
	}
	return "Task " + args.TaskID + " has ended.", nil
}
