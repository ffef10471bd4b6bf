package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	socketType = 0xf  // the part of a type that is not flags
	maxSockets = 1024 // of a workspace's programs, that neither listen nor are connected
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
	if heldSockets.Of(s.scope.Workspace) >= maxSockets {
		s.tidySockets()
	}
	if heldSockets.Of(s.scope.Workspace) >= maxSockets {
		return unix.EMFILE
	}
	fd, err := unix.Socket(family, kind|flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	name, _ := os.Readlink(ownPath(fd)) // it is open
	holder, err := c.share(fd, flags&unix.SOCK_CLOEXEC != 0)
	if err != nil {
		return err
	}
	s.sockets[name] = &socket{fd: fd, family: family, name: name, holder: holder}
	heldSockets.Add(s.scope.Workspace, 1)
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
		heldSockets.Add(s.scope.Workspace, -1)
	}
}

// tidySockets drops the copies that would keep a port or a connection from closing.
func (s *session) tidySockets() {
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
