package runner

import (
	"context"
	"errors"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// ErrTooLong is a provider's refusal of a request that does not fit its context window.
var ErrTooLong = errors.New("the request is too long for the model")

// Failure is an error in words for the person chatting, with what an operator needs beside it.
type Failure struct {
	Err    error
	Detail string
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Model writes replies. It is shared by all sessions.
type Model interface {
	// Complete streams one reply to out and returns it whole. It calls out from
	// one goroutine at a time, and never after it has returned. An error's text
	// is shown to the user, so it says what to fix and holds no secret.
	Complete(ctx context.Context, req Request, out Stream) (Reply, error)
}

// Request asks for the next reply in a history.
type Request struct {
	System   string
	Messages []*session.Message // each call is followed by its result
	Tools    []tools.Tool       // none: the reply must be text
}

// Stream receives a reply as it is written.
type Stream interface {
	Text(text string)
	Reasoning(text string)
	// Reset takes back all that was streamed, before another attempt.
	Reset()
	// Notice tells the user of something that is not part of the reply, such as a retry.
	Notice(text string)
}

// Reply is a model's finished answer.
type Reply struct {
	Text      string // all that was streamed since the last reset
	Reasoning string
	Extra     []byte // JSON that comes back as [session.Message.Extra]
	// Calls have names and arguments that are JSON objects. Their ids may be
	// missing or repeated; the runner makes them unique.
	Calls []session.Call
	Cut   bool // ended by a length limit or a content filter
	Usage session.Usage
}
