// Package supervisor is the process that stands between the gateway and each
// program that it runs. It outlives the gateway just long enough to end the
// program and all of its descendants. It runs one program at a time, and takes
// another only if the last ended by itself and nothing of it is left.
//
// The supervisor is the gateway's own binary, entered from this package's init.
// Go initializes a package once its imports are done, so this one imports
// nothing that needs package os, and runs before the costly libraries do.
package supervisor

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

// patience is how long processes may go on without one of them being ended,
// before the supervisor gives up on them.
const patience = time.Second

func init() {
	if _, ok := syscall.Getenv(marker); ok {
		supervise()
	}
}

// supervise does not return.
func supervise() {
	syscall.CloseOnExec(controlFD)
	if err := prepare(); err != nil {
		fail(err)
	}
	s := &supervisor{start: func(order *Order) (int, error) { return start(order, unconfined) }}
	go s.obey()
	awaitSignal()
	s.mu.Lock()
	s.quit(Stopped)
}

// unconfined stands in for the ruleset of a program that has none.
const unconfined = -1

type supervisor struct {
	start  func(*Order) (pid int, err error)
	mu     sync.Mutex // held by whichever goroutine acts
	pid    int        // of the program; 0 between programs
	expiry *time.Timer
}

// obey follows the gateway's messages until it closes its end, or dies.
func (s *supervisor) obey() {
	for {
		m, ok := receive()
		s.mu.Lock()
		switch {
		case !ok:
			s.quit(Stopped)
		case m.expiry == Terminate:
			s.terminate()
		case m.expiry == confine:
			s.start = decodeConfinement(m).enter()
		case m.files == nil:
			s.setExpiry(m.expiry)
		case m.expiry != NoExpiry && until(m.expiry) <= 0:
			s.quit(Expired)
		default:
			s.run(decodeOrder(m))
			s.setExpiry(m.expiry)
		}
		s.mu.Unlock()
	}
}

func (s *supervisor) run(order *Order) {
	pid, err := s.start(order)
	if err != nil {
		fail(err)
	}
	for _, fd := range order.Files {
		_ = syscall.Close(fd) // the other end must see it when the program closes its copy
	}
	s.pid = pid
	go s.awaitExit(pid)
}

func (s *supervisor) terminate() {
	if s.pid != 0 {
		_ = syscall.Kill(-s.pid, syscall.SIGTERM) // the program may have just ended
	}
}

// awaitExit reaps orphans as they end, until the program itself does.
func (s *supervisor) awaitExit(pid int) {
	var status syscall.WaitStatus
	for found, err := 0, error(nil); found != pid && err == nil; {
		found, err = wait(-1, &status, 0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	s.setExpiry(NoExpiry)
	report(Exited, int64(status))
}

// quit ends the program, if there is one, tells the gateway why, and exits.
func (s *supervisor) quit(cause Kind) {
	s.sweep()
	report(cause, 0)
	syscall.Exit(0)
}

func (s *supervisor) setExpiry(expiry int64) {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	if pid := s.pid; pid != 0 && expiry != NoExpiry {
		s.expiry = time.AfterFunc(until(expiry), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.pid == pid {
				s.quit(Expired)
			}
		})
	}
}

// sweep kills what is left of the program.
func (s *supervisor) sweep() {
	if s.pid != 0 && alive(s.pid) {
		report(Leftovers, 0)
		if !kill(s.pid) {
			report(Survivors, 0)
			syscall.Exit(1)
		}
	}
	s.pid = 0
}

// kill reports whether every process is gone. One that became another user's, as by sudo, may not be.
func kill(group int) bool {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for progress := time.Now(); alive(group); {
		switch {
		case killChildren():
			progress = time.Now()
		case time.Since(progress) > patience:
			return false
		default:
			time.Sleep(time.Millisecond)
		}
	}
	return true
}

func wait(pid int, status *syscall.WaitStatus, options int) (int, error) {
	for {
		if found, err := syscall.Wait4(pid, status, options, nil); !errors.Is(err, syscall.EINTR) {
			return found, err
		}
	}
}

func until(unixMilli int64) time.Duration { return time.Until(time.UnixMilli(unixMilli)) }
