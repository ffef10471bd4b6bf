package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Model writes replies. It is shared by all sessions.
type Model interface {
	// Complete streams one reply to out and returns it whole. It calls out from
	// one goroutine at a time, and never after it has returned. An error's text
	// is shown to the user, so it says what to do and holds no secret. Beside an
	// error, the reply holds only the usage of what was billed all the same.
	Complete(ctx context.Context, req Request, out Stream) (Reply, error)
}

// Request asks for the next reply in a history.
type Request struct {
	System   string
	Messages []*session.Message // each call is followed by its result
	Tools    []tools.Tool       // none: the reply must be text

	// Tokens estimates how much of a context window the request takes.
	Tokens int
	// CacheKey is the same for requests that begin alike, so that they can share
	// a prompt cache. It is empty for a request that is not worth caching.
	CacheKey string
}

// Stream receives a reply as it is written.
type Stream interface {
	Text(text string)
	Reasoning(text string)
	// Reset takes back all that was streamed. It follows each failed attempt that was shown or billed, if another is made.
	Reset()
	// Notice tells the user of something passing, such as a retry. It is not stored.
	Notice(text string)
}

// Reply is a model's finished answer.
type Reply struct {
	Text      string // all that was streamed since the last reset
	Reasoning string
	Extra     []byte // JSON that comes back as [session.Message.Extra]
	// Calls have names and arguments that are JSON objects. Their ids may be
	// missing or repeated; the runner makes them unique.
	Calls   []session.Call
	End     End
	Model   string // the name of the model that wrote it
	Usage   session.Usage
	Notices []Notice
}

// End tells how a reply ended.
type End int

// The ways in which a reply can end.
const (
	EndWhole   End = iota // the model was through
	EndLength             // at the output limit, or the end of the window
	EndFilter             // by the provider's content filter
	EndBadCall            // with a tool call that the provider could not read
	EndEarly              // for any other reason
)

// Notice tells what was left out or replaced to get a reply. It is stored once in a turn.
type Notice struct {
	Text string // for the person
	Note string // for the model, if it needs to know
}

// The refusals that the runner can mend by changing the history.
var (
	// ErrTooLong means that the request does not fit the model's context window.
	ErrTooLong = errors.New("the request is too long for the model")
	// ErrModerated means that the provider's moderation refuses something in the request.
	ErrModerated = errors.New("the provider's moderation refuses this conversation")
)

// WindowError is [ErrTooLong] from a model that knows the size of its window.
type WindowError struct{ Window int }

func (e *WindowError) Error() string {
	return fmt.Sprintf("%v, which takes %d tokens", ErrTooLong, e.Window)
}
func (e *WindowError) Unwrap() error { return ErrTooLong }

// Failure is an error in words for the person chatting, with what an operator needs beside it.
type Failure struct {
	Err    error
	Detail string
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }
