package agentloop

import (
	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/session"
)

// Bus carries signals between the nodes that share a store. The store is the
// truth and the bus only saves time. Readers on the writer's own node never depend on it.
//
// No method blocks or calls back.
type Bus interface {
	// Publish sends s to the other nodes' subscribers of key.
	Publish(key session.Key, s Signal)
	// Subscribe has handle called with the signals for key, one at a time and in each
	// publisher's order. handle may block or cancel. A key has one subscriber at most.
	Subscribe(key session.Key, handle func(Signal)) (cancel func())
	// Lossy reports whether a signal can be lost. The sweep then finds what was missed.
	Lossy() bool
}

// Signal says how far a session's log has come, and may carry more. A bus sends it as JSON.
type Signal struct {
	Generation int64 `json:"generation"`
	Seq        int64 `json:"seq"`

	Frame      feeds.Live `json:"frame"`                 // a live frame, if it has a type
	WantAnswer bool       `json:"want_answer,omitempty"` // asks the node that runs the turn for the whole answer so far
	Stop       bool       `json:"stop,omitempty"`        // a stop that its node could not store
	KeepTasks  bool       `json:"keep_tasks,omitempty"`  // of that stop
}

// everyNode is the key of the signal that asks all nodes to sweep now. No session has it.
var everyNode = session.Key{}

// oneNode is the bus of a single machine.
type oneNode struct{}

func (oneNode) Publish(session.Key, Signal)                {}
func (oneNode) Subscribe(session.Key, func(Signal)) func() { return func() {} }
func (oneNode) Lossy() bool                                { return false }

// announce tells the observer and the other nodes of a change that has been stored.
func (l *Loop) announce(c *change) {
	if len(c.Events()) == 0 {
		return
	}
	for _, e := range c.Events() {
		l.cfg.Observer.Stored(c.Key, e)
	}
	l.cfg.Bus.Publish(c.Key, Signal{Generation: c.Generation, Seq: c.Seq})
	if c.Ready() { // this node is draining, and leaves the turn to another
		l.cfg.Bus.Publish(everyNode, Signal{})
	}
}

func (l *Loop) subscribe(key session.Key) (cancel func()) {
	return l.cfg.Bus.Subscribe(key, func(s Signal) { l.chores.Do(func() { l.receive(key, s) }) })
}

func (l *Loop) receive(key session.Key, s Signal) {
	o := l.owners.Use(key)
	defer o.release()
	switch {
	case s.Stop:
		o.work.queueLateStop(s.KeepTasks)
		l.Recheck(key)
	case s.WantAnswer:
		repeatAnswer(o)
	default:
		l.catchUpAndShow(o, s)
	}
}

// catchUpAndShow reads the events that a signal tells of, and then shows its frame.
func (l *Loop) catchUpAndShow(o *owner, s Signal) {
	if o.Behind(s.Generation, s.Seq) {
		_ = o.Sync(l.chores.Context(), nil) // if it fails, the sweep tries again
	}
	if s.Frame.Type == "" || o.Behind(s.Generation, s.Seq) {
		return
	}
	if gap := o.Stream.Show(s.Frame); gap {
		l.cfg.Bus.Publish(o.key, Signal{WantAnswer: true})
	}
}

// repeatAnswer sends the answer so far again, if the turn runs on this node.
func repeatAnswer(o *owner) (here bool) {
	t := o.work.currentTurn()
	if t != nil {
		t.resendDraft()
	}
	return t != nil
}
