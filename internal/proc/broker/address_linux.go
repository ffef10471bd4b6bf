package broker

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// isPath is false for the abstract names of Unix sockets, which the whole machine shares.
func isPath(name string) bool { return name != "" && name[0] != '@' }

// rawAddress returns what follows the family in the address that a call gives.
func (c *call) rawAddress(family, least int) ([]byte, error) {
	size := c.int(2)
	if size < least || size > unix.SizeofSockaddrAny+16 {
		return nil, unix.EINVAL
	}
	raw := make([]byte, size)
	if err := c.readFull(1, raw); err != nil {
		return nil, err
	}
	if int(binary.NativeEndian.Uint16(raw)) != family {
		return nil, unix.EAFNOSUPPORT
	}
	return raw[2:], nil
}

func (c *call) address(family int) (netip.AddrPort, error) {
	from, to := 2, 6 // where the IP address lies
	if family == unix.AF_INET6 {
		from, to = 6, 22
	}
	raw, err := c.rawAddress(family, 2+to)
	if err != nil {
		return netip.AddrPort{}, err
	}
	addr, _ := netip.AddrFromSlice(raw[from:to])
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(raw)), nil
}

// sockaddr takes the zero address for any.
func sockaddr(family int, a netip.AddrPort) unix.Sockaddr {
	bytes := a.Addr().As16()
	if family == unix.AF_INET {
		return &unix.SockaddrInet4{Addr: [4]byte(bytes[12:]), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: bytes, Port: int(a.Port())}
}

func addrPort(a unix.Sockaddr) netip.AddrPort {
	switch a := a.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
