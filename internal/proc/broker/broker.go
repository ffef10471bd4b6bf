// Package broker closes what Landlock leaves open.
//
// A seccomp filter refuses some kinds of system call, and hands others to a
// broker in the gateway. A program could change what its pointers and file
// descriptors mean after a check, so the broker never lets such a call go on
// unless Landlock guards it too: it copies the arguments, and makes the call itself.
package broker

import (
	"net"
	"net/netip"
)

// Host is what the kernel does by itself, and the broker need not.
type Host struct {
	Landlock int  // its version
	Isolated bool // programs have their own /proc, /tmp, terminals and System V objects
}

// Scope is what belongs to a program.
type Scope struct {
	Host
	Workspace string   // programs of one workspace reach each other's servers
	Writable  []string // as the program sees them
	Readable  []string // the writable ones too
	Shared    string   // unless "", the folder that stands in for /dev/shm
	Servers
}

// Servers says where a program's servers can be reached. By default that is from this machine alone.
type Servers struct {
	OpenPorts []int // servers on these answer other machines too
	// Private moves servers on fixed ports to a loopback address of the workspace's
	// own, so that they cannot take the place of another program's.
	Private bool
}

// Network decides on a program's connections to anything but its workspace's servers.
type Network interface {
	// Route returns the function that is to take the connection in place of its
	// destination, or nil to let it through, or an error to refuse it. Neither may block.
	Route(to netip.AddrPort) (serve func(net.Conn), err error)
	// Refused hears Route's error again, unless nothing listens there anyway.
	Refused(error)
}
