package api

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"time"
)

// socket is the connection under a WebSocket. Between cork and flush it
// gathers writes, so that a burst of frames costs one system call, and it holds
// no buffer at other times.
type socket struct {
	net.Conn
	mu       sync.Mutex
	corked   *bufio.Writer
	deadline time.Time // for writes
}

var corks = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}

// wire is a socket as its own buffer writes to it. The socket's mu is held.
type wire socket

func (w *wire) Write(p []byte) (int, error) { return writePatiently(w.Conn, w, p) }

// SetWriteDeadline skips a move of under a second, which would cost a timer for each delta.
func (w *wire) SetWriteDeadline(t time.Time) error {
	if t.Sub(w.deadline) < time.Second {
		return nil
	}
	w.deadline = t
	return w.Conn.SetWriteDeadline(t)
}

func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = corks.Get().(*bufio.Writer)
	s.corked.Reset((*wire)(s))
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.corked.Flush()
	s.corked.Reset(nil)
	corks.Put(s.corked)
	s.corked = nil
	return err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corked != nil {
		return s.corked.Write(p)
	}
	return (*wire)(s).Write(p)
}

// SetWriteDeadline does nothing: each write to the network sets its own.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

// hijacker puts a socket under the connection that it hands over.
type hijacker struct {
	http.ResponseWriter
	socket *socket
}

func (h hijacker) Hijack() (conn net.Conn, buffers *bufio.ReadWriter, err error) {
	h.socket.Conn, buffers, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.socket, buffers, err
}
