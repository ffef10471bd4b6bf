package broker

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	socketType = 0xf // the part of a type that is not flags

	maxSockets   = 1024    // of a program, that neither listen nor are connected
	maxListeners = 1 << 16 // in a program's life
)

// socket is the broker's copy of one of the program's. The broker makes them all,
// since containers forbid taking a copy, and keeps each until it listens or is connected.
type socket struct {
	fd, family int
	name       string        // in /proc
	holder     string        // the link in /proc by which the program got it
	bound      bool          // by the broker
	peer       unix.Sockaddr // while a connection is under way
}

func (s *session) socket(c *call) error {
	family, kind, flags, protocol := c.int(0), c.int(1)&socketType, c.int(1)&^socketType, c.int(2)
	switch {
	case family == unix.AF_UNIX && kind != unix.SOCK_STREAM:
		kind = unix.SOCK_SEQPACKET // a datagram could go anywhere; this serves those who only ask about interfaces
	case family == unix.AF_UNIX:
	case family != unix.AF_INET && family != unix.AF_INET6:
		return unix.EAFNOSUPPORT
	case kind != unix.SOCK_STREAM || protocol != 0 && protocol != unix.IPPROTO_TCP:
		return unix.EPROTONOSUPPORT
	}
	if len(s.sockets) >= maxSockets {
		if s.tidySockets(); len(s.sockets) >= maxSockets {
			return unix.EMFILE
		}
	}
	fd, err := unix.Socket(family, kind|flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	process := c.process()
	name, err := os.Readlink(ownPath(fd))
	number := 0
	if err == nil {
		number, err = c.give(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	if err != nil {
		unix.Close(fd)
		return err
	}
	s.sockets[name] = &socket{fd: fd, family: family, name: name, holder: fmt.Sprintf("/proc/%d/fd/%d", process, number)}
	return errAnswered
}

// socketOf returns the name of the file in a call's first argument, and the broker's copy if it has one.
func (s *session) socketOf(c *call) (*socket, string) {
	name, _ := os.Readlink(c.proc("fd/" + strconv.Itoa(c.int(0)))) // a bad one is not found
	return s.sockets[name], name
}

func (s *session) drop(sock *socket) {
	if s.sockets[sock.name] == sock {
		delete(s.sockets, sock.name)
		unix.Close(sock.fd)
	}
}

// tidySockets drops the copies that would keep a port or a connection from closing.
func (s *session) tidySockets() {
	s.tidied = time.Now()
	held := map[string]map[string]bool{}
	for _, sock := range s.sockets {
		if slices.ContainsFunc(s.pending, func(c *connection) bool { return c.sock == sock }) {
			continue
		}
		if name, _ := os.Readlink(sock.holder); name != sock.name {
			dir := filepath.Dir(sock.holder) // it may have moved to another number
			if held[dir] == nil {
				held[dir] = linksIn(dir)
			}
			if !held[dir][sock.name] {
				s.drop(sock)
				continue
			}
		}
		if _, err := unix.Getpeername(sock.fd); err == nil {
			s.drop(sock)
		}
	}
}

func linksIn(dir string) map[string]bool {
	targets := map[string]bool{}
	entries, _ := os.ReadDir(dir) // the process may be gone
	for _, entry := range entries {
		target, _ := os.Readlink(filepath.Join(dir, entry.Name()))
		targets[target] = true
	}
	return targets
}

// bind leaves a Unix socket to Landlock. What a program slips past here is caught by listen.
func (s *session) bind(c *call) error {
	sock, _ := s.socketOf(c)
	if sock == nil || sock.family == unix.AF_UNIX {
		return errProceed
	}
	at, err := c.address(sock.family)
	if err != nil {
		return err
	}
	if port := at.Port(); port != 0 {
		if port < 1024 && os.Geteuid() == 0 {
			return unix.EACCES
		}
		s.tidySockets() // programs often find a free port with one socket, and use it with the next
		if s.sockets[sock.name] != sock {
			return unix.EBADF
		}
		if s.scope.Private {
			if only, _ := unix.GetsockoptInt(sock.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY); only == 1 {
				return unix.EADDRNOTAVAIL
			}
			at = netip.AddrPortFrom(alias(s.scope.Workspace), port)
		}
	}
	err = unix.Bind(sock.fd, sockaddr(sock.family, at))
	sock.bound = sock.bound || err == nil
	return err
}

func (s *session) listen(c *call) error {
	sock, name := s.socketOf(c)
	if _, again := s.listening[name]; again {
		return nil
	} else if sock == nil {
		return unix.EINVAL
	} else if len(s.listening) >= maxListeners {
		return unix.ENOBUFS
	}
	if err := s.prepareServer(sock); err != nil {
		return err
	}
	cookie, err := unix.GetsockoptUint64(sock.fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	if err != nil {
		return err
	}
	if err := unix.Listen(sock.fd, c.int(1)); err != nil {
		return err
	}
	s.listening[name] = cookie
	servers.Store(cookie, s.scope.Workspace)
	s.drop(sock)
	return nil
}

// prepareServer ties a socket to loopback, whatever its address. Undoing that takes a capability.
func (s *session) prepareServer(sock *socket) error {
	local, err := unix.Getsockname(sock.fd)
	if err != nil {
		return err
	}
	if local, ok := local.(*unix.SockaddrUnix); ok {
		if !isPath(local.Name) {
			return unix.EACCES
		}
		return nil
	}
	if !sock.bound { // this fails if the program has bound it behind the broker's back
		if err := unix.Bind(sock.fd, sockaddr(sock.family, netip.AddrPort{})); err != nil {
			return unix.EACCES
		}
	}
	if slices.Contains(s.scope.OpenPorts, int(addrPort(local).Port())) {
		return nil
	}
	return unix.BindToDevice(sock.fd, "lo")
}
