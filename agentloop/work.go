package agentloop

import (
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// work is what a session has going on this node.
type work struct {
	mu   sync.Mutex
	turn *turn
	// expected means that this node has written a turn's start and not yet begun it. A start
	// that merely names this node may have been begun already, or come from an import.
	expected bool
	lastRun  int64 // the [session.Turn.Run] that was begun last
	tasks    map[string]*task
	stops    []*stop // have cancelled the work, and are not yet stored
}

func (w *work) expectTurn() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected = true
}

func (w *work) currentTurn() *turn {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.turn
}

// hasTurn reports whether a turn runs here, or is about to.
func (w *work) hasTurn() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.turn != nil || w.expected
}

// adopt expects a turn of this node's that has done nothing yet and was never begun. Its
// start reached the store only after the write had been given up.
func (w *work) adopt(t session.Turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected = w.expected || t.Steps == 0 && t.Run != w.lastRun
}

func (w *work) removeTurn() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turn = nil
}

// task returns a task that runs here, or nil.
func (w *work) task(id string) *task {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tasks[id]
}

func (w *work) addTask(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tasks == nil {
		w.tasks = map[string]*task{}
	}
	w.tasks[t.id] = t
}

func (w *work) removeTask(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tasks, id)
}

func (w *work) busy() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.turn != nil || len(w.tasks) > 0
}

// cancel cancels the turn and, unless they are kept, the tasks. It reports whether there were any. w.mu is held.
func (w *work) cancel(keepTasks bool) (cancelled bool) {
	if w.turn != nil {
		w.turn.cancel(errStopped)
	}
	if keepTasks {
		return w.turn != nil
	}
	for _, t := range w.tasks {
		t.cancel(errStopped)
	}
	return w.turn != nil || len(w.tasks) > 0
}

// queueStop cancels the work, and has the next write store the stop.
func (w *work) queueStop(s *stop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel(s.KeepTasks)
	w.stops = append(w.stops, s)
}

// dequeueStop returns what a stop did when it was stored. If it was not, the result is nil, and it becomes a late stop.
func (w *work) dequeueStop(s *stop, waits bool) *stopResult {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.result == nil {
		w.stops = without(w.stops, s)
		w.addLateStop(s.KeepTasks, waits)
	}
	return s.result
}

// queueLateStop takes on a stop that another node could not store.
func (w *work) queueLateStop(keepTasks bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.addLateStop(keepTasks, false)
}

// addLateStop cancels the work for a stop whose sender was told that it failed. If there was work, or a turn
// that waits, a stop is stored as soon as it can be. It has no id, which the sender may use again. w.mu is held.
func (w *work) addLateStop(keepTasks, waits bool) {
	queued := slices.ContainsFunc(w.stops, func(s *stop) bool { return s.late && s.KeepTasks == keepTasks })
	if (w.cancel(keepTasks) || waits) && !queued {
		w.stops = append(w.stops, &stop{Event: session.Event{Type: session.TypeStop, KeepTasks: keepTasks}, late: true})
	}
}

// addStops begins a change with the stops that are not yet stored. So the end of a
// cancelled turn is never stored without its cause, and a later message is stored after the stop.
func (w *work) addStops(c *change) {
	w.mu.Lock()
	stops := w.stops
	w.mu.Unlock()
	for _, s := range stops {
		result := s.addTo(c)
		c.OnStored(func() { w.finishStop(s, result) })
	}
}

func (w *work) finishStop(s *stop, result *stopResult) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.result, w.stops = result, without(w.stops, s)
}

// without leaves stops as it is, since a write may be reading it.
func without(stops []*stop, s *stop) []*stop {
	return slices.DeleteFunc(slices.Clone(stops), func(other *stop) bool { return other == s })
}
