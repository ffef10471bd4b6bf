package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/terminal"
	"github.com/pulsegate/pulsegate/internal/wait"
)

// ttyPatience bounds the wait for a program to take its input, and for the last of its output.
const ttyPatience = 5 * time.Second

// tty is a task's terminal.
type tty struct {
	keyboard atomic.Pointer[os.File]
	opened   chan struct{} // closed once keyboard is set, or never will be
}

func newTTY() *tty { return &tty{opened: make(chan struct{})} }

// connect puts the terminal between a program and its output. Call release once the program is gone.
func (t *tty) connect(spec *proc.Spec) (release func(), err error) {
	defer close(t.opened)
	master, slave, err := openPTY()
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	var copier sync.WaitGroup
	output := spec.Stdout
	copier.Go(func() { _, _ = io.Copy(output, master) }) // a terminal ends with an error
	spec.Stdin, spec.Stdout, spec.Stderr = slave, slave, slave
	spec.Env = append([]string{"TERM=dumb", "PAGER=cat"}, spec.Env...) // a model reads lines, not screens
	t.keyboard.Store(master)
	return func() {
		slave.Close()
		_ = master.SetReadDeadline(time.Now().Add(ttyPatience))
		copier.Wait()
		master.Close()
	}, nil
}

// openPTY returns a master that takes deadlines, which the library's own does not.
func openPTY() (master, slave *os.File, err error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	err = pty.Setsize(blocking, &pty.Winsize{Rows: terminal.Rows, Cols: terminal.Columns})
	fd, dupErr := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if dupErr == nil {
		err = cmp.Or(err, unix.SetNonblock(fd, true))
		master = os.NewFile(uintptr(fd), "terminal")
	}
	if err = cmp.Or(dupErr, err); err != nil {
		master.Close()
		slave.Close()
		return nil, nil, err
	}
	return master, slave, nil
}

// enter types text.
func (t *tty) enter(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, ttyPatience)
	defer cancel()
	if !wait.For(ctx, t.opened) || t.keyboard.Load() == nil {
		return errors.New("the task has not started")
	}
	keyboard := t.keyboard.Load()
	deadline, _ := ctx.Deadline()
	_ = keyboard.SetWriteDeadline(deadline) // if it has closed, the write says so
	if n, err := keyboard.WriteString(text); err != nil {
		return fmt.Errorf("the task took only %d of %d bytes; it has ended, or reads no input", n, len(text))
	}
	return nil
}
