// Package feeds hands a session's events and live frames to its readers on this node.
package feeds

import (
	"errors"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// maxBacklog is how many bytes of frames may wait in a feed before it is ended with [ErrBehind].
const maxBacklog = 32 << 20

// Why a feed ends.
var (
	ErrBehind  = errors.New("the reader has fallen too far behind")
	ErrDeleted = errors.New("the session has been deleted")
)

// Feed is one reader's queue of a session's frames: the answer streamed so far,
// then each event after Head.Seq and each live frame. It holds no goroutine.
type Feed struct {
	Head session.Head // when the feed began

	stream *Stream
	wake   func()
	closed func()

	mu     sync.Mutex
	frames []*session.Event
	size   int
	err    error
}

// Push adds an encoded frame for this reader alone, in order with all others.
func (f *Feed) Push(frame *session.Event) {
	const overhead = 512
	f.mu.Lock()
	switch {
	case f.err != nil:
	case f.size > maxBacklog:
		f.frames, f.err = nil, ErrBehind
	default:
		f.frames = append(f.frames, frame)
		f.size += len(frame.JSON) + overhead
	}
	f.mu.Unlock()
	f.wake()
}

// Take returns the frames that wait, and with the last ones why the feed has ended.
func (f *Feed) Take() (frames []*session.Event, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	frames, f.frames, f.size = f.frames, nil, 0
	return frames, f.err
}

// End ends the feed for its reader, after the frames that wait.
func (f *Feed) End(why error) {
	f.mu.Lock()
	if f.err == nil {
		f.err = why
	}
	f.mu.Unlock()
	f.wake()
}

// Close releases the feed.
func (f *Feed) Close() {
	if f.stream.remove(f) {
		f.closed()
	}
}
