package proxy

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/pulsegate/pulsegate/tools/egress"
)

const maxNames = 4096 // that one command can look up

// names is a resolver that asks nobody. It numbers the names in 198.18.0.0/16, which is not used on the internet.
type names struct {
	mu    sync.Mutex
	known []string
}

// target returns what a command means by an address.
func (n *names) target(to netip.AddrPort) egress.Target {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ip := to.Addr().AsSlice(); len(ip) == 4 && ip[0] == 198 && ip[1] == 18 {
		if i := int(binary.BigEndian.Uint16(ip[2:])) - 1; i >= 0 && i < len(n.known) {
			return egress.Target{Host: n.known[i], Port: to.Port()}
		}
	}
	return egress.Target{Host: to.Addr().String(), Port: to.Port()}
}

func (n *names) address(name string) (ip [4]byte, ok bool) {
	t, err := egress.ParseTarget(net.JoinHostPort(name, "1"))
	if err != nil {
		return ip, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.known, t.Host) && len(n.known) < maxNames {
		n.known = append(n.known, t.Host)
	}
	number := slices.Index(n.known, t.Host) + 1
	return [4]byte{198, 18, byte(number >> 8), byte(number)}, number > 0
}

// serve speaks DNS over TCP.
func (n *names) serve(c *client) {
	for {
		var size uint16
		if binary.Read(c, binary.BigEndian, &size) != nil {
			return
		}
		packet := make([]byte, size)
		var query dnsmessage.Message
		if _, err := io.ReadFull(c, packet); err != nil || query.Unpack(packet) != nil || len(query.Questions) != 1 {
			return
		}
		packet, err := n.answer(query.ID, query.Questions[0]).Pack()
		if err != nil {
			return
		}
		_, _ = c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...)) // the next read fails too
	}
}

func (n *names) answer(id uint16, q dnsmessage.Question) *dnsmessage.Message {
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, RecursionDesired: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	if ip, ok := n.address(q.Name.String()); !ok {
		reply.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: ip}}}
	}
	return reply
}
