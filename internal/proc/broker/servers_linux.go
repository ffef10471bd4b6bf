package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// servers holds the workspace of each socket on which a running program has listened, by the socket's cookie.
var servers sync.Map

// Server returns where to connect if a program of the workspace listens for a loopback address.
func Server(workspace string, to netip.AddrPort) (netip.AddrPort, bool) {
	if !to.Addr().IsLoopback() {
		return to, false
	}
	for _, at := range []netip.AddrPort{to, netip.AddrPortFrom(alias(workspace), to.Port())} {
		if cookie, ok := listenerAt(at); ok {
			if owner, _ := servers.Load(cookie); owner == workspace {
				return at, true
			}
		}
	}
	return to, false
}

// alias is the workspace's own loopback address.
func alias(workspace string) netip.Addr {
	sum := sha256.Sum256([]byte(workspace))
	return netip.AddrFrom4([4]byte{127, 1 + sum[0]%254, sum[1], sum[2]})
}

// CheckServers fails if the kernel cannot tell who listens on a port.
func CheckServers() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("loopback does not work: %w", err)
	}
	defer listener.Close()
	if _, ok := listenerAt(listener.Addr().(*net.TCPAddr).AddrPort()); !ok {
		return errors.New("the kernel does not say who listens on a port (it needs the module tcp_diag, and netlink sockets)")
	}
	return nil
}

// socketID is the kernel's struct inet_diag_sockid. Ports are in network order.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// listenerAt asks the kernel which socket would get a connection to a loopback address. See sock_diag(7).
func listenerAt(at netip.AddrPort) (cookie uint64, ok bool) {
	const loopbackIndex, noCookie = 1, ^uint32(0)
	request := struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Interface: loopbackIndex, Cookie: [2]uint32{noCookie, noCookie}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if at.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], at.Port())
	copy(request.ID.Local[:], at.Addr().AsSlice())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	if _, err := unix.Write(fd, message); err != nil {
		return 0, false
	}
	var reply struct {
		Header unix.NlMsghdr
		_      [4]byte
		ID     socketID
	}
	message = make([]byte, 1<<10)
	if _, err := unix.Read(fd, message); err != nil {
		return 0, false
	}
	_, _ = binary.Decode(message, binary.NativeEndian, &reply) // the buffer is large enough
	return uint64(reply.ID.Cookie[1])<<32 | uint64(reply.ID.Cookie[0]), reply.Header.Type == unix.SOCK_DIAG_BY_FAMILY
}
