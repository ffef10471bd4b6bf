package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// The types of frames, besides those of package session.
const (
	TypeReady session.Type = "ready" // Seq, Running, Agent, Generation, Restarted; begins each connection
	TypeAck   session.Type = "ack"   // ID, Seq, Duplicate
	TypeError session.Type = "error" // ID, Code, Message, Retrying

	// TypeDisconnected comes from the client itself, with the reason in Error.
	// Its Reset is set: the answer being streamed comes again after the next ready.
	TypeDisconnected session.Type = "disconnected"
)

// Why a session ends or an answer is given up.
var (
	ErrClosed  = errors.New("the session is closed")
	ErrDeleted = errors.New("the session has been deleted")
)

// Frame is an event or a live frame.
type Frame struct {
	session.Event
	Agent      string `json:"agent"`
	Running    bool   `json:"running"`
	Generation int64  `json:"generation"`
	Duplicate  bool   `json:"duplicate"`
	Code       string `json:"code"`
	Message    string `json:"message"`

	Restarted bool `json:"-"` // the session was deleted, and its events begin again from the first
	Retrying  bool `json:"-"` // the refused message will be sent again
}

// Stored reports whether the frame is an event of the log.
func (f *Frame) Stored() bool { return !f.Time.IsZero() }

// Options choose a session. All are optional.
type Options struct {
	Key      string        // "main" by default
	Agent    string        // counts only for a session that is yet to begin
	History  int64         // how many of the newest stored events come first
	Waits    bool          // the approvals and requests that still wait come before those, however old they are
	Timezone string        // the user's IANA zone, such as Europe/Paris; it goes with each message
	GiveUp   time.Duration // end the session after this long without a connection; 0 for never
}

// Session is a connection to one session. It reconnects by itself, delivers
// each event once and in order, and sends a message again until the gateway has
// acknowledged it. It is safe for concurrent use.
type Session struct {
	client *Client
	opts   Options
	outbox outbox
	frames chan *Frame
	ctx    context.Context // the session's own lifetime
	cancel context.CancelCauseFunc
	done   chan struct{}

	// The place in the log, which only the goroutine that reads uses.
	seq, generation int64
	restarted       bool
	older           Waits // from before that place; they follow the first ready frame
}

// Open connects to a session, which must be closed. ctx bounds only this first attempt.
func (c *Client) Open(ctx context.Context, opts Options) (*Session, error) {
	opts.Key = cmp.Or(opts.Key, "main")
	s := &Session{client: c, opts: opts, seq: -1, frames: make(chan *Frame), done: make(chan struct{})}
	s.outbox.due = make(chan struct{}, 1)
	link, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if opts.Waits && s.seq > 0 {
		if s.older, err = c.Waits(ctx, opts.Key); err != nil {
			link.ws.Close()
			return nil, err
		}
		s.older = slices.DeleteFunc(s.older, func(e *session.Event) bool { return e.Seq > s.seq })
	}
	s.ctx, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(s.done)
		defer close(s.frames)
		s.cancel(s.run(link))
	}()
	return s, nil
}

// Frames delivers all that happens, beginning with a ready frame. It is closed when the session ends.
func (s *Session) Frames() <-chan *Frame { return s.frames }

// Err returns why the session has ended, or nil.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Close ends the connection. It stops nothing in the gateway, and drops what has not been acknowledged.
func (s *Session) Close() {
	s.cancel(ErrClosed)
	<-s.done
}

// Send queues a message or a command, and returns its id, which it makes up if
// m has none. An ack, a notice or an error with that id follows.
func (s *Session) Send(m Message) (id string, err error) {
	m.ID = cmp.Or(m.ID, rand.Text())
	return m.ID, s.queue(request{Type: "message", ID: m.ID, Text: m.Text, Images: m.sendable().Images, Files: m.Files, Timezone: s.opts.Timezone})
}

// Stop queues a stop, and returns the id of the notice that will confirm it.
func (s *Session) Stop() (id string, err error) { return s.Send(Message{Text: "/stop"}) }

// StopTurn is [Session.Stop] for the turn alone: background tasks go on.
func (s *Session) StopTurn() (id string, err error) {
	id = rand.Text()
	return id, s.queue(request{Type: "stop", ID: id, KeepTasks: true})
}

func (s *Session) queueReply(kind string, r *reply, settledBy func(*session.Event) bool) error {
	return s.queue(request{Type: kind, ID: rand.Text(), reply: r, settledBy: settledBy})
}

func (s *Session) queue(r request) error {
	if err := cmp.Or(s.Err(), session.ValidateID(r.ID)); err != nil {
		return err
	}
	return s.outbox.add(r)
}

// Ask sends a text and reads [Session.Frames] until its answer is final, which
// for a command is its notice. It shows each frame to watch, which may be nil,
// with the answer so far. If ctx ends first the turn goes on; [Session.Stop] ends it.
func (s *Session) Ask(ctx context.Context, text string, images []session.Image, watch func(*Frame, session.Answer)) (session.Answer, error) {
	return s.AskMessage(ctx, Message{Text: text, Images: images}, watch)
}

// AskMessage is [Session.Ask] for any message, such as one with files.
func (s *Session) AskMessage(ctx context.Context, m Message, watch func(*Frame, session.Answer)) (session.Answer, error) {
	id, err := s.Send(m)
	question := Question{ID: id}
	for final := err != nil; !final; {
		select {
		case f, open := <-s.frames:
			if !open {
				return question.Answer, s.Err()
			}
			if final, err = question.Apply(f); watch != nil {
				watch(f, question.Answer)
			}
		case <-ctx.Done():
			return question.Answer, context.Cause(ctx)
		}
	}
	return question.Answer, err
}

// Question follows one new message, by its id, through a session's frames.
type Question struct {
	ID string
	session.Answer
}

// Apply takes in the next frame, and reports whether the answer is final. With an error there will be none.
func (q *Question) Apply(f *Frame) (final bool, err error) {
	switch {
	case q.Seq > 0 && f.Restarted:
		return true, ErrDeleted
	case q.Seq > 0:
		return q.Answer.Apply(&f.Event), nil
	case f.ID != q.ID:
	case f.Type == session.TypeMessage: // and not the ack, which after a reconnect comes behind the answer
		q.Seq = f.Seq
	case f.Type == session.TypeNotice:
		q.Text, q.Status = f.Text, session.StatusDone
		return true, nil
	case f.Type == TypeError && !f.Retrying:
		return true, &Error{Code: f.Code, Message: f.Message}
	}
	return false, nil
}
