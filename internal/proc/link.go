package proc

import (
	"encoding/binary"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc/broker"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/internal/proc/supervisor"
)

// Starting a supervisor costs more than a small command does, so a few whose
// programs have ended wait a moment for another.
const (
	maxSpares = 32
	linger    = time.Second
)

// link is the gateway's hold on a supervisor.
type link struct {
	cmd  *exec.Cmd
	conn *net.UnixConn
	idle *time.Timer // while it is spare

	jail     *sandbox.Jail // nil if its programs are not confined
	isolated bool          // it is the first process of a namespace, whose others die with it
	broker   interface {
		Serve(broker.Network) (stop func())
		Close()
	}
}

// send gives an order to a spare supervisor of the jail, or else to a new one.
func send(jail *sandbox.Jail, message, control []byte) (l *link, err error) {
	fits := func(l *link) bool { return l.jail == jail }
	for l := spares.take(fits); l != nil; l = spares.take(fits) {
		if l.send(message, control) == nil {
			return l, nil
		}
	}
	if jail == nil {
		l, err = newLink(new(syscall.SysProcAttr))
	} else {
		l, err = newConfinedLink(jail)
	}
	if err != nil {
		return nil, err
	}
	return l, l.send(message, control)
}

func newLink(attr *syscall.SysProcAttr) (*link, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	fds, err := socketFDs()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	near, far := os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control")
	defer near.Close()
	defer far.Close()
	conn, err := net.FileConn(near)
	if err != nil {
		return nil, err
	}
	attr.Setsid = true // out of reach of the terminal's signals
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{"pulsegate-supervisor"},
		Env:         supervisor.Env(),
		ExtraFiles:  []*os.File{far},
		SysProcAttr: attr,
	}
	if err := startChild(cmd); err != nil {
		conn.Close()
		return nil, err
	}
	return &link{cmd: cmd, conn: conn.(*net.UnixConn)}, nil
}

// send closes the link if it fails. Then nothing has been started.
func (l *link) send(message, control []byte) error {
	n, _, err := l.conn.WriteMsgUnix(message, control, nil)
	if err == nil && n < len(message) {
		_, err = l.conn.Write(message[n:])
	}
	if err != nil {
		l.close()
	}
	return err
}

// reports returns those of one program, up to its last or the supervisor's death.
func (l *link) reports() map[supervisor.Kind]int64 {
	reports := map[supervisor.Kind]int64{}
	for words := make([]int64, 2); binary.Read(l.conn, binary.NativeEndian, words) == nil; {
		kind := supervisor.Kind(words[0])
		if reports[kind] = words[1]; kind >= supervisor.Exited {
			break
		}
	}
	return reports
}

// close returns once the supervisor is gone.
func (l *link) close() {
	l.conn.Close()
	_ = waitChild(l.cmd) // its reports have told all
	if l.broker != nil {
		l.broker.Close()
	}
}

// Drain ends the supervisors that wait for another program, and returns once
// they are gone. Without it they end within a second, or with the gateway.
func Drain() {
	all := func(*link) bool { return true }
	for l := spares.take(all); l != nil; l = spares.take(all) {
		l.close()
	}
}

var spares pool

type pool struct {
	mu    sync.Mutex
	links []*link
}

// take returns the newest link that fits, or nil.
func (p *pool) take(fits func(*link) bool) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, l := range slices.Backward(p.links) {
		if fits(l) {
			p.links = slices.Delete(p.links, i, i+1)
			l.idle.Stop()
			return l
		}
	}
	return nil
}

func (p *pool) put(l *link) {
	p.mu.Lock()
	full := len(p.links) == maxSpares
	if !full {
		p.links = append(p.links, l)
		l.idle = time.AfterFunc(linger, func() {
			if p.take(func(other *link) bool { return other == l }) != nil {
				l.close()
			}
		})
	}
	p.mu.Unlock()
	if full {
		l.close()
	}
}
