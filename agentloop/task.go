package agentloop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxTasks is how many background tasks and sub-agents a session runs at once.
const maxTasks = 16

// task is a background task or sub-agent that this node runs.
type task struct {
	tools.Task
	id     string
	owner  *owner
	lease  session.Lease
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newTaskID() string { return strings.ToLower(rand.Text()[:12]) }

// StartTask implements [tools.Host].
func (h *host) StartTask(ctx context.Context, spec tools.Task) (id string, err error) {
	id = newTaskID()
	return id, h.startTask(ctx, id, spec)
}

func (h *host) startTask(ctx context.Context, id string, spec tools.Task) error {
	h.hasTask.Store(true)
	t := &task{Task: spec, id: id, owner: h.owner, lease: h.lease}
	return h.update(ctx, func(c *change) error {
		switch {
		case c.Turn.Stopped:
			return errStopped
		case len(c.Tasks) >= maxTasks:
			return fmt.Errorf("%d tasks are already running; wait for one or cancel one", maxTasks)
		}
		c.Add(session.Event{Type: session.TypeTaskStart, Task: id, Source: spec.Source, Text: session.Excerpt(spec.Title, 200), Node: c.Node})
		c.OnStored(t.start)
		return nil
	})
}

// start begins the task. At a shutdown it does not, and the next sweep reports the task as lost.
func (t *task) start() {
	o := t.owner
	t.ctx, t.cancel = context.WithCancelCause(o.loop.tasks.Context())
	o.work.addTask(t)
	if !o.start(o.loop.tasks, t.run) {
		t.finish()
	}
}

func (t *task) run() {
	defer t.finish()
	defer context.AfterFunc(t.lease.Context, func() { t.cancel(session.ErrLeaseLost) })()
	output, err := guard.Run(t.ctx, func() (string, error) { return t.Run(t.ctx) })
	status := session.StatusOK
	switch {
	case err == nil:
	case errors.Is(err, tools.ErrStillRunning):
		status = session.StatusAbandoned
	case t.ctx.Err() != nil:
		status, err = session.StatusInterrupted, nil
	default:
		status = session.StatusError
	}
	o := t.owner
	_ = o.loop.persist(o.loop.tasks.Context(), o.key, func(ctx context.Context) error { // if it fails, a sweep reports the task as lost
		return o.update(ctx, func(c *change) error {
			if stored, ok := c.Task(t.id); ok && c.Node == t.lease.Node {
				c.CloseTask(stored, status, tools.Describe(output, err))
			}
			return nil
		})
	})
}

func (t *task) finish() {
	t.cancel(nil)
	t.owner.work.removeTask(t.id)
}

// Tasks implements [tools.Host].
func (h *host) Tasks() (infos []tools.TaskInfo) {
	s := h.State()
	for _, stored := range slices.Concat(s.Ended, s.Tasks) {
		info := tools.TaskInfo{ID: stored.ID, Title: stored.Title, Started: stored.Started, Status: stored.Status}
		switch local := h.owner.work.task(stored.ID); {
		case local != nil && local.Recent != nil:
			info.Recent, info.Input = local.Recent(), local.Input
		case local == nil && stored.Status == "":
			info.Recent = "(it runs on another node; its output comes when it ends)"
		}
		infos = append(infos, info)
	}
	return infos
}

// CancelTask implements [tools.Host].
func (h *host) CancelTask(ctx context.Context, id string) error {
	return h.owner.loop.cancelTask(ctx, h.owner.key, session.Event{Type: session.TypeTaskCancel, Task: id, Call: h.call.ID})
}

// CancelTask ends one task of a session, and returns once nothing of it is left.
// It returns [session.ErrNotFound] if no such task runs, and [tools.ErrStillRunning] if the task did not end.
func (l *Loop) CancelTask(ctx context.Context, key session.Key, id string) error {
	return l.cancelTask(ctx, key, session.Event{Type: session.TypeTaskCancel, Task: id})
}

func (l *Loop) cancelTask(ctx context.Context, key session.Key, e session.Event) error {
	o := l.owners.Use(key)
	defer o.release()
	if err := o.update(ctx, func(c *change) error { return addCancel(c, e) }); err != nil {
		return err
	}
	now, err := o.Await(ctx, func(s *session.State) bool {
		_, runs := s.Task(e.Task)
		return !runs
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(now.Ended, func(t session.Task) bool { return t.ID == e.Task && t.Status == session.StatusAbandoned }) {
		return fmt.Errorf("task %s: %w", e.Task, tools.ErrStillRunning)
	}
	return nil
}

func addCancel(c *change, e session.Event) error {
	task, runs := c.Task(e.Task)
	if !runs {
		return fmt.Errorf("%w: no task %q is running", session.ErrNotFound, session.Excerpt(e.Task, 64))
	}
	if !task.Ending {
		c.Add(e)
	}
	return nil
}
