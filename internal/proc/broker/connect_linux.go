package broker

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// connection is a connect that the broker makes for the program.
type connection struct {
	call *call
	sock *socket
	to   func() error // makes one attempt
}

func (s *session) connect(c *call) error {
	sock, _ := s.socketOf(c)
	if sock == nil {
		return unix.EISCONN
	}
	if sock.family == unix.AF_UNIX {
		raw, err := c.rawAddress(unix.AF_UNIX, 3)
		if err != nil {
			return err
		}
		path, _, _ := bytes.Cut(raw, []byte{0})
		return s.start(&connection{c, sock, func() error { return s.connectUnix(c, sock, string(path)) }})
	}
	if sock.peer == nil || ready(sock.fd, unix.POLLHUP) { // no attempt is under way, and each is judged anew
		to, err := c.address(sock.family)
		if err != nil {
			return err
		}
		if err := s.route(sock, to); err != nil {
			return err
		}
	}
	return s.start(&connection{c, sock, func() error { return sock.connect(sock.peer) }})
}

// route finds the peer that a socket is to have, when the program asks for an address.
func (s *session) route(sock *socket, to netip.AddrPort) error {
	if to.Addr().IsUnspecified() {
		to = netip.AddrPortFrom(loopback(to.Addr().Is4()), to.Port())
	}
	if server, ok := Server(s.scope.Workspace, to); ok {
		sock.peer = sockaddr(sock.family, server)
		return nil
	}
	if s.network == nil {
		return unix.ECONNREFUSED
	}
	serve, err := s.network.Route(to)
	switch {
	case err != nil:
		if _, listens := listenerAt(to); listens || !to.Addr().IsLoopback() {
			s.network.Refused(err)
		}
		return unix.ECONNREFUSED
	case serve == nil:
		sock.peer = sockaddr(sock.family, to)
		return nil
	}
	conn, err := sock.divert(loopback(to.Addr().Is4()))
	if err == nil {
		serve(conn)
	}
	return err
}

func loopback(v4 bool) netip.Addr {
	if v4 {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// divert connects a socket to the gateway, through a port that exists only for that, and returns the gateway's end.
func (sock *socket) divert(via netip.Addr) (net.Conn, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(via, 0)))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	peer := sockaddr(sock.family, listener.Addr().(*net.TCPAddr).AddrPort())
	if err := sock.connect(peer); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	local, err := unix.Getsockname(sock.fd)
	if err = errors.Join(err, listener.SetDeadline(time.Now().Add(5*time.Second))); err != nil {
		return nil, err
	}
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return nil, unix.ETIMEDOUT
		}
		if conn.RemoteAddr().(*net.TCPAddr).AddrPort() == addrPort(local) {
			sock.peer = peer
			return conn, nil
		}
		conn.Close() // another program was quicker
	}
}

// connectUnix reaches only sockets in writable places, by the file that it has checked.
func (s *session) connectUnix(c *call, sock *socket, path string) error {
	if path == "" {
		return unix.ECONNREFUSED // an abstract name; programs go on to try the file
	}
	fd, err := c.find(unix.AT_FDCWD, path, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if f, ok := s.writable(fd); !ok || f.needsCapability() && f.stat.Mode&unix.S_IWOTH == 0 {
		return unix.EACCES
	}
	return sock.connect(&unix.SockaddrUnix{Name: ownPath(fd)})
}

// connect does not wait, even on a socket that the program has left blocking.
func (sock *socket) connect(to unix.Sockaddr) error {
	if sock.blocks() {
		if err := unix.SetNonblock(sock.fd, true); err != nil {
			return err
		}
		defer unix.SetNonblock(sock.fd, false) //nolint:errcheck // it has just worked
	}
	return unix.Connect(sock.fd, to)
}

func (sock *socket) blocks() bool {
	flags, err := unix.FcntlInt(uintptr(sock.fd), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_NONBLOCK == 0
}

func (s *session) start(c *connection) error {
	if !s.attempt(c) {
		s.pending = append(s.pending, c)
	}
	return errAnswered
}

func (s *session) retryConnections() {
	s.pending = slices.DeleteFunc(s.pending, func(c *connection) bool { return !c.call.waits() || s.attempt(c) })
}

// attempt answers the call, unless that is to block until the connection stands.
func (s *session) attempt(c *connection) (answered bool) {
	if s.sockets[c.sock.name] != c.sock { // another thread has connected it
		c.call.answer(unix.EISCONN)
		return true
	}
	err := c.to()
	if errors.Is(err, unix.EINPROGRESS) && ready(c.sock.fd, unix.POLLOUT) { // as on loopback
		err = c.to()
	}
	if errors.Is(err, unix.EISCONN) { // for a call that a signal has interrupted
		err = nil
	}
	underWay := errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EALREADY) || errors.Is(err, unix.EAGAIN)
	if underWay && c.sock.blocks() {
		return false
	}
	if c.call.answer(err) && err == nil {
		s.drop(c.sock)
	} else if err != nil && !underWay {
		c.sock.peer = nil
	}
	return true
}
