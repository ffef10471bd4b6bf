package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/pulsegate/pulsegate/internal/proc"
)

const (
	exitGrace = time.Second // from the end of a server's input until SIGTERM, and again until it is killed
	maxQueued = 4096        // messages that a server has not read yet
	maxStderr = 16 << 10
)

// startProcess runs a server under the supervisor, and returns the library's transport on its pipes.
func (c *connection) startProcess(config ServerConfig, stderr *tail) (transport.Interface, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()

	stderr.restart()
	p, stop, err := config.launch(proc.Spec{Stdin: childIn, Stdout: childOut, Stderr: stderr})
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}

	in := &input{conn: c, queue: make(chan []byte, maxQueued)}
	c.spawn(func() { in.copyTo(stdin) })
	c.release = func() {
		if !exitsWithin(p, exitGrace) {
			p.Terminate()
			exitsWithin(p, exitGrace)
		}
		stop()
		stdout.Close()
	}
	link := transport.NewIO(&output{conn: c, process: p, pipe: stdout}, in, nil)
	transport.WithCommandLogger(slog.New(slog.DiscardHandler))(link) // we report the same errors
	return link, nil
}

func exitsWithin(p *proc.Process, limit time.Duration) bool {
	select {
	case <-p.Done():
		return true
	case <-time.After(limit):
		return false
	}
}

// input queues a server's messages, because a write to a full pipe could not be cancelled.
type input struct {
	conn  *connection
	queue chan []byte
}

func (in *input) Write(message []byte) (int, error) {
	select {
	case in.queue <- bytes.Clone(message):
		return len(message), nil
	default:
		err := errors.New("the server has stopped reading its input")
		in.conn.end(err)
		return 0, err
	}
}

// Close does nothing: the pipe is closed when the connection ends.
func (in *input) Close() error { return nil }

func (in *input) copyTo(pipe *os.File) {
	defer pipe.Close()
	for {
		select {
		case message := <-in.queue:
			_, _ = pipe.Write(message) // if the server is gone, its output tells why
		case <-in.conn.ctx.Done():
			return
		}
	}
}

// output bounds the lines of a server, and ends the connection when they end.
type output struct {
	conn    *connection
	process *proc.Process
	pipe    *os.File
	line    int // bytes since the last newline
}

func (out *output) Read(p []byte) (int, error) {
	n, err := out.pipe.Read(p)
	out.line += n
	if i := bytes.LastIndexByte(p[:n], '\n'); i >= 0 {
		out.line = n - i - 1
	}
	switch {
	case out.line > maxMessage:
		err = errTooLarge
	case err == nil:
		return n, nil
	case !exitsWithin(out.process, 2*exitGrace):
		err = errors.New("the server closed its output")
	default:
		var exit proc.Exit
		if exit, err = out.process.Wait(); err == nil {
			err = fmt.Errorf("the server ended with %v", exit)
		}
	}
	out.conn.end(err)
	return 0, err
}

// tail keeps the end of the stderr of the last process that wrote any.
type tail struct {
	mu   sync.Mutex
	text []byte
	old  bool
}

func (t *tail) restart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.old = true
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.old {
		t.text, t.old = nil, false
	}
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-maxStderr):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
