package agentloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// lookupPatience bounds the wait to learn whether a stop is a repeat. A store that hangs delays a stop no longer.
const lookupPatience = 2 * time.Second

var errStopped = errors.New("stopped")

// stop is a /stop or /new on its way into the log.
type stop struct {
	session.Event
	late   bool        // its first write failed, and nobody waits for its result
	result *stopResult // set when it is stored; guarded by work.mu
}

// stopResult is what a stop found in the log.
type stopResult struct {
	repeated bool
	wasBusy  bool
	state    session.State // right after the stop
}

// Stop ends all that a session has going, and returns the notice once it is gone. The id is optional.
func (l *Loop) Stop(ctx context.Context, key session.Key, id string) (notice string, err error) {
	receipt, err := l.Post(ctx, Input{Key: key, ID: id, Text: "/stop"})
	return receipt.Notice, err
}

// stop serves /stop and /new. It returns once the stop is stored, and replies once the work is gone.
func (l *Loop) stop(ctx context.Context, key session.Key, e session.Event, reply func(notice string)) error {
	began := time.Now()
	o := l.owners.Use(key)
	defer o.release()
	result, err := l.storeStop(ctx, o, e)
	if err != nil {
		return err
	}
	confirm := func() {
		now, err := o.Await(l.chores.Context(), result.complete)
		if err != nil {
			reply("The stop is stored, and the gateway is shutting down.")
			return
		}
		if result.wasBusy {
			l.cfg.Observer.Stopped(time.Since(began))
		}
		reply(l.stopNotice(e.Type, result, now))
	}
	if result.complete(o.State()) || !o.start(l.chores, confirm) {
		confirm()
	}
	return nil
}

// storeStop cancels what runs on this node, and then stores the stop. A repeat does neither.
func (l *Loop) storeStop(ctx context.Context, o *owner, e session.Event) (*stopResult, error) {
	if prior, repeated := l.findQuickly(o.key, e.ID); repeated {
		state, err := o.Current(ctx)
		if err := cmp.Or(checkRepeat(prior, e), err); err != nil {
			return nil, err
		}
		return &stopResult{repeated: true, state: *state}, nil
	}
	s := &stop{Event: e}
	o.work.queueStop(s)
	err := o.update(ctx, func(*change) error { return nil })
	known := o.State()
	if result := o.work.dequeueStop(s, known != nil && known.Turn.Suspended); result != nil {
		return result, nil
	}
	l.Recheck(o.key) // whose write takes the late stop along
	l.cfg.Bus.Publish(o.key, Signal{Stop: true, KeepTasks: e.KeepTasks})
	return nil, err
}

// addTo adds the stop to a change. One that has nothing to end only uses up its id.
func (s *stop) addTo(c *change) *stopResult {
	if _, used := c.Prior(s.ID); used || c.Uses(s.ID) {
		return &stopResult{repeated: true, state: c.State}
	}
	wasBusy := c.Running || c.Ready() || len(c.Tasks) > 0 && !s.KeepTasks
	if s.Type == session.TypeNew || c.Stoppable(s.KeepTasks) {
		c.Add(s.Event)
	} else {
		useID(c, s.ID)
	}
	return &stopResult{wasBusy: wasBusy, state: c.State}
}

// complete reports whether the turn and the tasks that the stop covers have ended by now.
func (r *stopResult) complete(now *session.State) bool {
	if r.state.Turn.Stopped && r.state.Running && now.Running && now.Turn.Seq == r.state.Turn.Seq {
		return false
	}
	return !slices.ContainsFunc(r.state.Tasks, func(t session.Task) bool {
		_, runs := now.Task(t.ID)
		return t.Ending && runs
	})
}

// findQuickly looks an id up, and gives up in time even if a disk that hangs ignores the context.
func (l *Loop) findQuickly(key session.Key, id string) (use replica.Prior, found bool) {
	if id == "" {
		return use, false
	}
	ctx, cancel := context.WithTimeout(l.chores.Context(), lookupPatience)
	defer cancel()
	uses := make(chan replica.Prior, 1)
	l.chores.Go(func() {
		defer cancel()
		if use, found, _ := replica.Find(ctx, l.cfg.Store, key, id); found {
			uses <- use
		}
	})
	<-ctx.Done()
	if len(uses) == 0 {
		return use, false
	}
	return <-uses, true
}

// stopNotice says "Stopped." only if all is known to have ended.
func (l *Loop) stopNotice(kind session.Type, r *stopResult, now *session.State) string {
	if r.repeated {
		return repeatedNotice
	}
	var notice []string
	abandoned := now.StillRunning(r.state.Seq)
	if !r.wasBusy {
		abandoned = l.abandonedEarlier(now)
	}
	switch {
	case abandoned != "":
		notice = append(notice, "Not all has ended: "+abandoned+".")
	case r.wasBusy:
		notice = append(notice, "Stopped.")
	case kind == session.TypeStop && len(now.Tasks) == 0:
		notice = append(notice, "Nothing is running.")
	case kind == session.TypeStop:
		notice = append(notice, "No turn is running.")
	}
	if kind == session.TypeNew {
		notice = append(notice, "This is a new conversation; the log is kept.")
	}
	if kept := countKept(r.state.Tasks); kept > 0 {
		notice = append(notice, count(kept, "task goes", "tasks go")+" on.")
	}
	if held := len(r.state.Held); held > 0 {
		notice = append(notice, count(held, "message is", "messages are")+" held until you write again.")
	}
	return strings.Join(notice, " ")
}

// abandonedEarlier is [session.State.StillRunning] for all that may live on: what ran on a node that has not died since.
func (l *Loop) abandonedEarlier(s *session.State) string {
	for _, a := range s.Abandoned {
		if dead, _ := l.cfg.Store.Dead(l.chores.Context(), a.Node); !dead {
			return s.StillRunning(a.Seq - 1)
		}
	}
	return ""
}

func countKept(tasks []session.Task) (n int) {
	for _, t := range tasks {
		if !t.Ending {
			n++
		}
	}
	return n
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
