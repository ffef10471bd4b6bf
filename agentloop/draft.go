package agentloop

import (
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/session"
)

// draft is the reply that a turn is streaming. It implements [runner.Stream],
// and sends each frame to the readers on this node and on all others.
type draft struct {
	owner      *owner
	began      time.Time
	generation int64

	mu    sync.Mutex
	text  []byte
	after int64 // the seq of the last stored reply, or else of the run's start
	spoke bool
}

func (d *draft) Text(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.spoke {
		d.spoke = true
		d.owner.loop.cfg.Observer.FirstToken(time.Since(d.began))
	}
	d.send(feeds.Live{Type: session.TypeDelta, Text: text, Offset: len(d.text)})
	d.text = append(d.text, text...)
}

func (d *draft) Reset() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text = nil
	d.send(feeds.Live{Type: session.TypeDelta})
}

func (d *draft) Reasoning(text string) { d.show(session.TypeReasoning, "", text) }
func (d *draft) Notice(text string)    { d.show(session.TypeNotice, "", text) }

func (d *draft) show(kind session.Type, call, text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.send(feeds.Live{Type: kind, Call: call, Text: text})
}

// resendDraft sends the whole text again, for readers who have missed some of it.
func (d *draft) resendDraft() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.send(feeds.Live{Type: session.TypeDelta, Text: string(d.text)})
}

// clearDraft begins a new draft, since this one has become the event at seq.
func (d *draft) clearDraft(seq int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text, d.after = nil, seq
}

// partialReply returns the text so far as a reply that was cut short, or nil.
func (d *draft) partialReply() *session.Event {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.text) == 0 {
		return nil
	}
	return &session.Event{Type: session.TypeAssistant, Text: string(d.text), Partial: true}
}

func (d *draft) send(frame feeds.Live) {
	frame.After = d.after
	d.owner.Stream.Show(frame)
	d.owner.loop.cfg.Bus.Publish(d.owner.key, Signal{Generation: d.generation, Seq: d.after, Frame: frame})
}
