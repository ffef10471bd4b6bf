package broker

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxListeners = 1 << 16 // that a workspace's running programs have had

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
	if at.Port() != 0 && isPrivileged(at.Port()) {
		return unix.EACCES
	}
	if at.Port() != 0 && s.scope.Private {
		if only, _ := unix.GetsockoptInt(sock.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY); only == 1 {
			return unix.EADDRNOTAVAIL
		}
		at = netip.AddrPortFrom(alias(s.scope.Workspace), at.Port())
	}
	err = unix.Bind(sock.fd, sockaddr(sock.family, at))
	if errors.Is(err, unix.EADDRINUSE) { // perhaps by the copy of a socket with which the program has found the port
		s.tidySockets()
		if s.sockets[sock.name] != sock {
			return unix.EBADF
		}
		err = unix.Bind(sock.fd, sockaddr(sock.family, at))
	}
	sock.bound = sock.bound || err == nil
	return err
}

func (s *session) listen(c *call) error {
	sock, name := s.socketOf(c)
	switch _, again := s.listening[name]; {
	case again:
		return nil
	case sock == nil:
		return unix.EINVAL
	case heldListeners.Of(s.scope.Workspace) >= maxListeners:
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
	heldListeners.Add(s.scope.Workspace, 1)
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
		if local, err = unix.Getsockname(sock.fd); err != nil {
			return err
		}
	}
	if s.shadows(addrPort(local)) {
		return unix.EADDRINUSE
	}
	if slices.Contains(s.scope.OpenPorts, int(addrPort(local).Port())) {
		return nil
	}
	return unix.BindToDevice(sock.fd, "lo")
}

// isPrivileged reports whether a port takes a capability, which the gateway may have and must not lend.
func isPrivileged(port uint16) bool {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	first, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		first = 1024
	}
	return int(port) < first
}

// shadows reports whether a server at an address would get what is meant for another program's. The
// name localhost has an address in each family, and most servers take only one of them.
func (s *session) shadows(at netip.AddrPort) bool {
	if at.Addr() != loopback(at.Addr().Is4()) && !at.Addr().IsUnspecified() {
		return false
	}
	cookie, listens := listenerAt(netip.AddrPortFrom(loopback(!at.Addr().Is4()), at.Port()))
	owner, _ := servers.Load(cookie)
	return listens && owner != s.scope.Workspace
}
