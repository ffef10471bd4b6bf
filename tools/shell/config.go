package shell

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/tools/egress"
)

// Mode says how the owner's commands are guarded.
type Mode string

// The modes.
const (
	ModeSandbox Mode = "sandbox" // in the sandbox; where the system has none, as ModeAsk
	ModeAsk     Mode = "ask"     // outside the sandbox, each after an approval
	ModeAllow   Mode = "allow"   // outside the sandbox, with no approval
	ModeOff     Mode = "off"     // there are no shell tools
)

const (
	defaultTimeout = 120 * time.Second
	maxTimeout     = 24 * time.Hour // that a call may ask for

	defaultProcesses = 2048
)

// Config is the tools.exec block. Its paths are absolute.
type Config struct {
	Mode     Mode              `yaml:"mode"`     // ModeSandbox by default
	Timeout  time.Duration     `yaml:"timeout"`  // of a call that names none; 120 s by default
	Readable []string          `yaml:"readable"` // what the sandbox also lets commands read and run
	Writable []string          `yaml:"writable"` // what it also lets them change
	Hidden   []string          `yaml:"hidden"`   // what it keeps from them even beneath those
	Env      map[string]string `yaml:"env"`      // further variables for commands

	AllowNetworks []string `yaml:"allow_networks"` // private ones that sandboxed commands may reach
	OpenPorts     []int    `yaml:"open_ports"`     // on which their servers answer other machines too
	MaxMemoryMB   int64    `yaml:"max_memory_mb"`  // of one sandboxed command; half of the machine's by default
	MaxProcesses  int      `yaml:"max_processes"`  // of one, with their threads; 2,048 by default
}

// Validate returns an error that names the key at fault.
func (c Config) Validate() error {
	switch c.Mode {
	case "", ModeSandbox, ModeAsk, ModeAllow, ModeOff:
	default:
		return fmt.Errorf("mode: %q is not sandbox, ask, allow or off", c.Mode)
	}
	if c.Timeout < 0 {
		return fmt.Errorf("timeout: %v is negative", c.Timeout)
	}
	if c.MaxMemoryMB < 0 || c.MaxMemoryMB > 1<<30 {
		return fmt.Errorf("max_memory_mb: %d is not a size in megabytes", c.MaxMemoryMB)
	}
	if c.MaxProcesses < 0 {
		return fmt.Errorf("max_processes: %d is negative", c.MaxProcesses)
	}
	for _, port := range c.OpenPorts {
		if port < 1 || port > 65535 {
			return fmt.Errorf("open_ports: %d is not a port", port)
		}
	}
	for _, network := range c.AllowNetworks {
		if _, err := egress.ParseNetwork(network); err != nil {
			return fmt.Errorf("allow_networks: %w", err)
		}
	}
	for key, paths := range map[string][]string{"readable": c.Readable, "writable": c.Writable, "hidden": c.Hidden} {
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				return fmt.Errorf("%s: %q is not an absolute path", key, path)
			}
		}
	}
	for name, value := range c.Env {
		if name == "" || strings.Contains(name, "=") || strings.Contains(name+value, "\x00") {
			return fmt.Errorf("env: %q needs a name without = and a value without NUL", name)
		}
	}
	return nil
}
