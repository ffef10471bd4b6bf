package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// Limits on what is sent.
const (
	MaxFrame   = 16 << 20 // bytes of one message as JSON, which is the gateway's limit
	MaxPending = 1000     // messages that wait for an acknowledgement
)

// request is a frame for the gateway.
type request struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Text      string          `json:"text,omitempty"`
	Images    []session.Image `json:"images,omitempty"`
	Files     []string        `json:"files,omitempty"`
	Timezone  string          `json:"timezone,omitempty"`
	KeepTasks bool            `json:"keep_tasks,omitempty"`
	*reply

	// settledBy is set for a reply, which gets no acknowledgement: an event shows that it is no longer needed.
	settledBy func(*session.Event) bool
}

// stops reports whether r ends the turn.
func (r request) stops() bool {
	command := strings.TrimSpace(r.Text)
	return r.Type == "stop" || strings.EqualFold(command, "/stop") || strings.EqualFold(command, "/new")
}

// pending is a request that the gateway has not answered.
type pending struct {
	id        string
	settledBy func(*session.Event) bool
	frame     []byte
	sent      bool
	stopped   bool // a stop came after it, so it is not retried: it would run after that stop
}

// outbox keeps requests, in order, until the gateway has answered them.
type outbox struct {
	due   chan struct{} // there is something to send
	mu    sync.Mutex
	queue []*pending
}

func (o *outbox) add(r request) error {
	var frame bytes.Buffer
	encoder := json.NewEncoder(&frame)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	if frame.Len() > MaxFrame {
		return fmt.Errorf("%w: a message holds at most %d MiB", session.ErrInvalid, MaxFrame>>20)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) >= MaxPending {
		return &Error{Code: "busy", Message: fmt.Sprintf("%d messages already wait for the gateway", MaxPending)}
	}
	for _, p := range o.queue {
		p.stopped = p.stopped || r.stops()
	}
	o.queue = append(o.queue, &pending{id: r.ID, settledBy: r.settledBy, frame: frame.Bytes()})
	select {
	case o.due <- struct{}{}:
	default:
	}
	return nil
}

// take returns the frames that are yet to be sent or, on a new connection, all of them.
func (o *outbox) take(all bool) (frames [][]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.queue {
		if all || !p.sent {
			p.sent, frames = true, append(frames, p.frame)
		}
	}
	return frames
}

// settle removes the request that f answers. It reports false for the refusal
// of one that was settled before, such as an approval that was sent twice.
func (o *outbox) settle(f *Frame) (deliver bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	answered := func(p *pending) bool { return p.id == f.ID }
	switch f.Type {
	case TypeAck, session.TypeNotice, TypeError:
	default:
		o.queue = slices.DeleteFunc(o.queue, func(p *pending) bool { return p.settledBy != nil && p.settledBy(&f.Event) })
		return true
	}
	i := slices.IndexFunc(o.queue, answered)
	switch {
	case i < 0:
		return f.Type != TypeError || f.ID == ""
	case f.Code == "unavailable" && !o.queue[i].stopped:
		o.queue[i].sent, f.Retrying = false, true
	default:
		o.queue = slices.Delete(o.queue, i, i+1)
	}
	return true
}
