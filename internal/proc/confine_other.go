//go:build !linux

package proc

import (
	"errors"

	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
)

var errNoSandbox = errors.New("only Linux has Landlock")

// Sandboxing tells what kind of jail this machine can make. It fails if there is none.
func Sandboxing() (Support, error) { return Support{}, errNoSandbox }

func newConfinedLink(*sandbox.Jail) (*link, error) { return nil, errNoSandbox }

func checkLimits(int, sandbox.Limits) error { return nil }

// MachineMemory is unknown here, where nothing limits a program's memory.
func MachineMemory() int64 { return 0 }
