package provider

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
)

const (
	maxEvent     = 2 * wire.MaxReply      // an event may hold a whole reply, escaped
	maxKeepAlive = 15 * time.Minute       // how long pings alone keep a stream alive
	drainTime    = 250 * time.Millisecond // for a body to end after its last event
)

var (
	errSilent = wire.BrokenError("the answer stalled; if the model is only slow, raise idle_timeout")
	errTooBig = fmt.Errorf("the reply is over %d MiB or %d tool calls; set max_tokens to end it sooner", wire.MaxReply>>20, wire.MaxCalls)
	errNoAPI  = errors.New("the answer is not a model's")
)

// stream reads server-sent events, or one plain JSON answer, into a reply.
type stream struct {
	body  io.ReadCloser // nil until there is an answer
	reply *wire.Reply
	out   runner.Stream
	abort context.CancelCauseFunc
	watch *watchdog
	whole bool // the reply has been read
	ended bool // the body has no more to give

	lines *bufio.Reader
	long  []byte // a line that does not fit in lines
	event []byte
	begun bool // an event has been read
	plain bool // something has come that is not server-sent events
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, wire.BufferSize) }}

// read decodes events until the last. It fails unless the reply is whole.
func (s *stream) read(decoder wire.Decoder) error {
	s.lines = readers.Get().(*bufio.Reader)
	s.lines.Reset(s)
	defer func() { s.lines.Reset(nil); readers.Put(s.lines) }()
	r := s.reply
	defer r.Flush(s.out)
	for !r.Done {
		event, err := s.next()
		switch {
		case err != nil && r.Finished:
			return nil // only the closing formalities are missing
		case errors.Is(err, io.EOF) && s.plain:
			return errNoAPI
		case errors.Is(err, io.EOF):
			return wire.ErrCutOff
		case err != nil:
			return err
		case string(event) == "[DONE]":
			if !r.Finished && r.Size == 0 {
				return wire.ErrCutOff
			}
			return nil
		}
		if err := decoder.Decode(event); err != nil {
			return err
		}
		if r.Size > wire.MaxReply || len(r.Calls) > wire.MaxCalls {
			return errTooBig
		}
	}
	return nil
}

// drain waits briefly for the body's end, and closes it.
func (s *stream) drain() {
	defer s.close()
	defer time.AfterFunc(drainTime, func() { s.abort(nil) }).Stop()
	_, _ = io.Copy(io.Discard, s.body) // a failure only costs the connection
}

func (s *stream) close() {
	s.abort(nil)
	if s.body != nil {
		s.body.Close()
	}
}

// Read is called only when every event that has arrived is decoded, and may
// block. That is the moment to pass the text on, a whole burst in one piece.
func (s *stream) Read(p []byte) (int, error) {
	s.reply.Flush(s.out)
	s.watch.observe(s.reply.Size, s.reply.Pings)
	n, err := s.body.Read(p)
	s.ended = err != nil
	if s.ended && !errors.Is(err, io.EOF) {
		err = wire.BrokenError("the stream broke: " + err.Error())
	}
	return n, err
}

// next returns the data of the next event, which is valid until the next call.
func (s *stream) next() ([]byte, error) {
	s.event = s.event[:0]
	for plain := false; ; {
		line, err := s.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		switch {
		case isData:
			s.event = append(s.event, bytes.TrimSpace(data)...)
		case plain || !s.begun && bytes.HasPrefix(line, []byte("{")): // the server ignored "stream"
			s.event, plain, s.plain = append(s.event, line...), true, true
		case bytes.HasPrefix(line, []byte("error:")): // older llama.cpp
			return nil, wire.InStream(line[len("error:"):])
		case bytes.HasPrefix(line, []byte(":")), len(line) == 0 && !s.begun:
			s.reply.Pings++
		case !s.begun && !bytes.Contains(line, []byte(":")):
			s.plain = true
		}
		switch {
		case len(s.event) > maxEvent:
			return nil, errTooBig
		case len(s.event) > 0 && (len(line) == 0 && !plain || err != nil || string(s.event) == "[DONE]"):
			s.begun = true
			return s.event, nil
		case err != nil:
			return nil, err
		}
	}
}

// line returns the next line without the space around it. The last comes with an error.
func (s *stream) line() ([]byte, error) {
	line, err := s.lines.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		s.long = append(s.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			if len(s.long) > maxEvent {
				return nil, errTooBig
			}
			line, err = s.lines.ReadSlice('\n')
			s.long = append(s.long, line...)
		}
		line = s.long
	}
	return bytes.TrimSpace(line), err
}

// watchdog aborts a request that stalls. Its timer is set once and looks at
// the deadline when it fires, so a busy stream never touches it.
type watchdog struct {
	idle     time.Duration
	start    time.Time
	timer    *time.Timer
	deadline atomic.Int64 // as time since start

	size, pings int           // as last observed
	grown       time.Duration // when size last changed
}

func newWatchdog(idle time.Duration, abort context.CancelCauseFunc) *watchdog {
	w := &watchdog{idle: idle, start: time.Now()}
	w.deadline.Store(int64(idle))
	w.timer = time.AfterFunc(time.Hour, func() {
		if left := time.Duration(w.deadline.Load()) - time.Since(w.start); left > 0 {
			w.timer.Reset(left)
		} else {
			abort(errSilent)
		}
	})
	w.timer.Reset(idle) // only now may it fire, with w.timer set
	return w
}

// observe extends the deadline if the reply has grown, or for a while if the
// server has pinged. Events that say nothing do not count.
func (w *watchdog) observe(size, pings int) {
	now := time.Since(w.start)
	if size != w.size {
		w.grown = now
	}
	if size != w.size || pings != w.pings && now-w.grown < maxKeepAlive {
		w.deadline.Store(int64(now + w.idle))
	}
	w.size, w.pings = size, pings
}
