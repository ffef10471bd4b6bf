package broker

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/tally"
)

// What the gateway holds for the programs of each workspace.
var heldSockets, heldListeners, heldWatchers tally.Tally

// Broker answers the calls of one supervisor's programs, one program at a time.
type Broker struct {
	listener   *os.File
	fd         int
	supervisor int // its id, as the programs see it
	scope      Scope
	handlers   map[uint32]handler
}

// New takes over the file on which the calls of a supervisor's programs arrive. It
// fails if this process lacks a right or a part of the kernel that answering needs.
func New(listener, supervisor int, scope Scope) (*Broker, error) {
	if err := errors.Join(unix.SetNonblock(listener, true), check(listener, supervisor)); err != nil {
		unix.Close(listener)
		return nil, err
	}
	// From Linux 6.6, caller and broker then take turns on one processor.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	b := &Broker{listener: os.NewFile(uintptr(listener), "seccomp"), fd: listener, supervisor: supervisor, scope: scope, handlers: map[uint32]handler{}}
	if scope.Isolated {
		b.supervisor = 1
	}
	for _, r := range rules(scope.Host) {
		if r.handle != nil {
			b.handlers[r.call] = r.handle
		}
	}
	return b, nil
}

func check(listener, supervisor int) error {
	nobody := call{thread: uint32(supervisor), listener: listener}
	if _, err := nobody.read(0, make([]byte, 1)); !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("the gateway may not read the memory of its children (kernel.yama.ptrace_scope must be 0 or 1): %w", err)
	}
	if _, err := nobody.give(listener, true); errors.Is(err, unix.EINVAL) {
		return errors.New("the kernel is older than Linux 5.14")
	}
	return nil
}

// Close releases the broker once its supervisor is gone.
func (b *Broker) Close() { b.listener.Close() }

// session is a broker's work for one program. One goroutine does it all, and no handler blocks.
type session struct {
	*Broker
	network Network

	sockets   map[string]*socket // by their names in /proc, such as "socket:[123]"
	listening map[string]uint64  // the cookies of the sockets that listen, by the same names
	watchers  map[string]int     // copies of inotify instances, by the program's links to them in /proc
	pending   []*connection

	retry, tidy chore
}

// Serve answers a program's calls until stop is called. With a nil network it reaches only its workspace's servers.
func (b *Broker) Serve(network Network) (stop func()) {
	s := &session{Broker: b, network: network, sockets: map[string]*socket{}, listening: map[string]uint64{}, watchers: map[string]int{}}
	var stopped atomic.Bool
	var serving sync.WaitGroup
	serving.Go(func() {
		defer s.release()
		// The deadline is set before stopped is read, so it never undoes that of a stop.
		for b.listener.SetReadDeadline(s.nextChore()) == nil && !stopped.Load() {
			c, err := s.next()
			if err == nil {
				if err := b.handlers[c.number](s, c); !errors.Is(err, errAnswered) {
					c.answer(err)
				}
			} else if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, unix.ENOENT) { // the caller was interrupted
				return
			}
			s.doChores()
		}
	})
	return func() {
		stopped.Store(true)
		_ = b.listener.SetReadDeadline(time.Unix(1, 0)) // fails only once it is closed
		serving.Wait()
	}
}

// next waits for a call.
func (s *session) next() (*call, error) {
	conn, err := s.listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	// Receiving blocks even on a non-blocking file, so poll first.
	if err := conn.Read(func(uintptr) bool { return ready(s.fd, unix.POLLIN) }); err != nil {
		return nil, err
	}
	c := &call{listener: s.fd}
	_, err = ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, c)
	return c, err
}

func ready(fd int, event int16) bool {
	for fds := []unix.PollFd{{Fd: int32(fd), Events: event}}; ; {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&event != 0
		}
	}
}

func (s *session) release() {
	for _, sock := range s.sockets {
		s.drop(sock)
	}
	for _, cookie := range s.listening {
		servers.Delete(cookie)
	}
	heldListeners.Add(s.scope.Workspace, -len(s.listening))
	for _, fd := range s.watchers {
		s.closeWatcher(fd)
	}
}
