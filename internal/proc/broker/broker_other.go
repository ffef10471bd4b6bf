//go:build !linux

package broker

import "net/netip"

// Server finds nothing: only Linux runs programs in a sandbox.
func Server(string, netip.AddrPort) (netip.AddrPort, bool) { return netip.AddrPort{}, false }
