// Package proc runs programs so that none of their processes is left behind.
//
// Each program runs under a supervisor, which ends and reaps all of its
// descendants when it exits, when it is stopped and when the gateway dies. On
// systems other than Linux, that reaches only the program's process group.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/internal/proc/broker"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/internal/proc/supervisor"
)

// The reasons why a program did not run to its own end.
var (
	ErrStopped = errors.New("the program was stopped")
	ErrExpired = errors.New("this node's right to run programs has expired")
	ErrMemory  = errors.New("the program went over its limit on memory")
	ErrTasks   = errors.New("the program went over its limit on processes and threads")
)

// Spec says what to run.
type Spec struct {
	Path string   // without a slash, it is looked up in the PATH of Env
	Args []string // after the program's name
	Env  []string // all of it, such as [BasicEnv]; the last entry of a name counts
	Dir  string

	// Nil is the null device. The caller may close its copy of a file once
	// Start has returned. Other writers have all the output when Wait returns.
	Stdin          *os.File
	Stdout, Stderr io.Writer

	// Jail, unless nil, confines the program. Network then decides on its
	// connections; without one it reaches only the servers of its own workspace.
	Jail    *sandbox.Jail
	Network broker.Network
	// Expiry, unless nil, is asked again and again for the time by which the
	// program must be gone. That holds even if the gateway freezes.
	Expiry func() time.Time
}

// Support is what a machine's sandbox is made of.
type Support struct {
	Landlock     int   // its version
	NoNamespaces error // why jails have no /tmp of their own; nil if they have
}

// Exit is how a program ended by itself.
type Exit struct {
	Code      int            // for a signal, 128 and its number
	Signal    syscall.Signal // 0 unless one ended the program
	Leftovers bool           // it left processes running, which were then ended
}

// String is like "exit status 1".
func (e Exit) String() string {
	if e.Signal != 0 {
		return fmt.Sprintf("ended by signal %d (%v)", e.Signal, e.Signal)
	}
	return fmt.Sprint("exit status ", e.Code)
}

// Process is a running program with its descendants. It is safe for concurrent use.
type Process struct {
	spec Spec
	done chan struct{}
	exit Exit
	err  error

	mu    sync.Mutex
	link  *link // nil once the program is being stopped or has ended
	cause error // of the stop
}

// Start starts a program. The caller must call Wait or Stop.
func Start(spec Spec) (*Process, error) {
	order, err := spec.order()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Path, err)
	}
	var streams streams
	var l *link
	if order.Files, err = streams.open(spec); err == nil {
		message, control := order.Encode(spec.expiry())
		l, err = send(spec.Jail, message, control)
	}
	streams.handedOver()
	if err != nil {
		streams.drain()
		return nil, fmt.Errorf("start %s: %w", spec.Path, err)
	}
	p := &Process{spec: spec, link: l, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.follow(l)
		streams.drain()
	}()
	return p, nil
}

// Wait returns once the program and all of its descendants are gone. The error
// is nil if the program ended by itself, with whatever status.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Terminate sends SIGTERM to the program's process group, and does not wait.
func (p *Process) Terminate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link != nil {
		_, _ = p.link.conn.Write(supervisor.AppendWord(nil, supervisor.Terminate)) // fails only if the supervisor is gone
	}
}

// Stop kills the program and all of its descendants, and returns once they are gone.
func (p *Process) Stop() {
	p.kill(ErrStopped)
	<-p.done
}

func (p *Process) kill(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link != nil {
		// These fail only if the supervisor is gone. The program may have paused it.
		_, _ = p.link.conn.CloseWrite(), p.link.cmd.Process.Signal(syscall.SIGCONT)
		p.link, p.cause = nil, cause
	}
}

func (s Spec) order() (order supervisor.Order, err error) {
	env := (&exec.Cmd{Env: append([]string{}, s.Env...)}).Environ() // drops repeated names
	path, err := lookPath(s.Path, env)
	if err != nil {
		return order, err
	}
	order = supervisor.Order{Argv: append([]string{path}, s.Args...), Env: env}
	if slices.ContainsFunc(slices.Concat(order.Argv, s.Env, []string{s.Dir}), func(s string) bool { return strings.Contains(s, "\x00") }) {
		return order, errors.New("arguments and variables cannot hold a NUL byte")
	}
	order.Dir, err = filepath.Abs(s.Dir)
	return order, err
}

func (s Spec) expiry() int64 {
	if s.Expiry == nil {
		return supervisor.NoExpiry
	}
	return max(supervisor.NoExpiry+1, s.Expiry().UnixMilli())
}

// follow returns when the program is gone, and its supervisor is too or is spare.
func (p *Process) follow(l *link) {
	var helpers sync.WaitGroup
	ended := make(chan struct{})
	if p.spec.Expiry != nil {
		helpers.Go(func() { p.renew(l, ended) })
	}
	stopBroker := func() {}
	if l.jail != nil {
		stopBroker = l.broker.Serve(p.spec.Network)
		helpers.Go(func() { p.watch(l, ended) })
	}
	reports := l.reports()
	close(ended)
	stopBroker()
	helpers.Wait()

	p.mu.Lock()
	p.exit, p.err = p.outcome(reports, l.isolated)
	reusable := p.link != nil && p.err == nil
	p.link = nil
	p.mu.Unlock()
	if reusable {
		spares.put(l)
	} else {
		l.close()
	}
}

func (p *Process) renew(l *link, ended <-chan struct{}) {
	const soonest = 10 * time.Millisecond
	for pause := soonest; ; {
		select {
		case <-ended:
			return
		case <-time.After(pause):
		}
		expiry := p.spec.expiry()
		_, _ = l.conn.Write(supervisor.AppendWord(nil, expiry)) // a supervisor that is gone needs none
		pause = min(max(time.Until(time.UnixMilli(expiry))/4, soonest), time.Second)
	}
}

// watch ends a program that goes over its jail's limits.
func (p *Process) watch(l *link, ended <-chan struct{}) {
	const soonest, latest = 200 * time.Millisecond, time.Second
	for pause := soonest; ; {
		select {
		case <-ended:
			return
		case <-time.After(pause):
		}
		began := time.Now()
		if err := checkLimits(l.cmd.Process.Pid, l.jail.Limits); err != nil {
			p.kill(err)
			return
		}
		pause = min(max(50*time.Since(began), soonest), latest)
	}
}

func (p *Process) outcome(reports map[supervisor.Kind]int64, isolated bool) (Exit, error) {
	has := func(kind supervisor.Kind) bool { _, ok := reports[kind]; return ok }
	switch {
	case has(supervisor.Failed):
		return Exit{}, fmt.Errorf("start %s in %s: %w", p.spec.Path, cmp.Or(p.spec.Dir, "."), syscall.Errno(reports[supervisor.Failed]))
	case has(supervisor.Survivors):
		return Exit{}, fmt.Errorf("some of the program's processes could not be ended, as when they run as another user: %w", guard.ErrStillRunning)
	case has(supervisor.Expired):
		return Exit{}, ErrExpired
	case has(supervisor.Stopped):
		return Exit{}, cmp.Or(p.cause, ErrStopped)
	case has(supervisor.Exited):
		status := syscall.WaitStatus(reports[supervisor.Exited])
		exit := Exit{Code: status.ExitStatus(), Leftovers: has(supervisor.Leftovers)}
		if status.Signaled() {
			exit.Code, exit.Signal = 128+int(status.Signal()), status.Signal()
		}
		return exit, nil
	case isolated:
		return Exit{}, errors.New("the program's supervisor was killed, and the program with it")
	case has(supervisor.Started):
		_ = syscall.Kill(-int(reports[supervisor.Started]), syscall.SIGKILL)
	}
	return Exit{}, fmt.Errorf("the program's supervisor was killed, so processes that left its group were not ended: %w", guard.ErrStillRunning)
}
