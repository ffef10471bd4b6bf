package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/proc/broker"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/internal/proc/supervisor"
)

// Sandboxing tries, once, what kind of jail this machine can make. It fails if there is none.
var Sandboxing = sync.OnceValues(func() (s Support, err error) {
	if s.Landlock, err = sandbox.Landlock(); err != nil {
		return s, fmt.Errorf("the kernel does not offer Landlock (it needs Linux 5.14, with landlock in its lsm= list): %w", err)
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return s, fmt.Errorf("the kernel does not list a process's children (it needs CONFIG_PROC_CHILDREN): %w", err)
	}
	if err := broker.CheckServers(); err != nil {
		return s, err
	}
	try := func(isolated bool) error {
		l, err := confinedOn(broker.Host{Landlock: s.Landlock, Isolated: isolated}, new(sandbox.Jail))
		if err == nil {
			l.close()
		}
		return err
	}
	if s.NoNamespaces = try(true); s.NoNamespaces != nil {
		err = try(false)
	}
	return s, err
})

// newConfinedLink starts a supervisor whose programs all run in a jail.
func newConfinedLink(jail *sandbox.Jail) (*link, error) {
	support, err := Sandboxing()
	if err != nil {
		return nil, err
	}
	return confinedOn(broker.Host{Landlock: support.Landlock, Isolated: support.NoNamespaces == nil}, jail)
}

func confinedOn(host broker.Host, jail *sandbox.Jail) (*link, error) {
	confinement, err := jail.Confinement(host)
	if err != nil {
		return nil, err
	}
	defer unix.Close(confinement.Ruleset)
	attr := new(syscall.SysProcAttr)
	if host.Isolated {
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP}
	}
	l, err := newLink(attr)
	if err != nil {
		return nil, err
	}
	l.jail, l.isolated = jail, host.Isolated
	if err := l.send(confinement.Encode()); err != nil {
		return nil, err
	}
	var b *broker.Broker
	listener, err := l.receiveListener()
	if err == nil {
		b, err = broker.New(listener, l.cmd.Process.Pid, jail.Scope(host))
	}
	if err != nil {
		l.close()
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	l.broker = b
	return l, nil
}

func (l *link) receiveListener() (int, error) {
	report, control := make([]byte, 16), make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := l.conn.ReadMsgUnix(report, control)
	if err != nil {
		return 0, err
	}
	if supervisor.Kind(binary.NativeEndian.Uint64(report)) == supervisor.Failed {
		return 0, syscall.Errno(binary.NativeEndian.Uint64(report[8:]))
	}
	if rights, _ := unix.ParseSocketControlMessage(control[:size]); len(rights) == 1 {
		if fds, _ := unix.ParseUnixRights(&rights[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("the supervisor sent no listener")
}
