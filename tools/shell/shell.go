// Package shell holds the tools that run commands: exec and the background tools.
//
// Commands run in /bin/sh, by default inside a sandbox that shows them their
// workspace and the system's folders, and lets them reach only the hosts that
// package egress admits. None of their processes outlives the call or task that started it.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/shell/internal/proxy"
)

// Options are what a shell needs beside its [Config]. Only Dir is required.
type Options struct {
	// Dir is a private folder for the sandbox's own files.
	Dir string
	// Hidden paths are out of the sandbox's reach. They should be the config file, the data folder and
	// every workspace or the folder that holds them. A command's own workspace is always open to it.
	Hidden []string

	AllowHosts []string // as for [egress.ParsePattern]
	Approvals  egress.Approvals
	// Secrets returns those that a user's commands may use, by their variables' names.
	Secrets func(user string) map[string]egress.Secret
	// Masked values are taken out of commands' output.
	Masked []string
}

// Shell runs commands as its [Config] says. It is safe for concurrent use.
type Shell struct {
	config Config
	opts   Options
	guest  bool
	// These are made on first use, to keep start-up short.
	env       func() []string
	mask      func() mask.Masker
	authority lazy[*proxy.Authority]
	jail      lazy[*jail]
	owner     *Shell
}

// New returns the owner's shell.
func New(config Config, opts Options) *Shell {
	opts.Hidden = slices.DeleteFunc(slices.Concat(opts.Hidden, config.Hidden, []string{opts.Dir}), func(path string) bool { return path == "" })
	s := &Shell{config: config, opts: opts}
	s.owner = s
	s.env = sync.OnceValue(func() []string { return append(proc.BasicEnv(), entries(config.Env)...) })
	s.mask = sync.OnceValue(func() mask.Masker { return mask.Hide(opts.Masked) })
	return s
}

// Guest returns the shell of users other than the owner. Unless the mode is off,
// it runs commands in the sandbox, and refuses them where there is none. The
// config's env, readable, writable and open_ports are the owner's alone.
func (s *Shell) Guest() *Shell {
	config := s.config
	config.Env, config.Readable, config.Writable, config.OpenPorts = nil, nil, nil, nil
	if config.Mode != ModeOff {
		config.Mode = ModeSandbox
	}
	guest := New(config, s.opts)
	guest.guest, guest.owner = true, s
	return guest
}

// Check runs a heartbeat's check, and reports its output and whether it exited
// with 0. In every mode it uses the sandbox if there is one. It never asks, and
// reaches the hosts that its script names. It is an error if the check times
// out, names a program that cannot be run, or fails for want of a host.
func (s *Shell) Check(ctx context.Context, workspace, script string) (output string, ok bool, err error) {
	_, unsupported := proc.Sandboxing()
	c := command{
		script: script, workspace: workspace, caller: egress.Caller{User: session.Owner, Named: namedIn(script, workspace)},
		sandboxed: unsupported == nil, timeout: s.timeout(), output: newLog(tools.Call{Workspace: workspace}.NewOutput(), s.mask()),
	}
	r, err := s.run(ctx, c)
	output = c.output.String()
	const notExecutable, notFound = 126, 127 // the statuses that the shell itself gives
	if r.Code == notExecutable || r.Code == notFound {
		err = fmt.Errorf("%v: %.300s", r.Exit, strings.TrimSpace(output))
	} else if r.Code != 0 && r.refusals != nil {
		err = fmt.Errorf("%v: %s", r.Exit, r.refusals[0])
	}
	return output, err == nil && r.Code == 0, err
}

func (s *Shell) timeout() time.Duration { return cmp.Or(s.config.Timeout, defaultTimeout) }

// admit decides how a call's script may run, and asks for an approval if it needs one.
func (s *Shell) admit(ctx context.Context, call tools.Call, script string) (command, error) {
	c := command{script: script, workspace: call.Workspace, expiry: call.Expiry, output: newLog(call.NewOutput(), s.mask())}
	c.caller = egress.Caller{User: call.Session.User, Ask: call.Host.Await}
	if strings.TrimSpace(script) == "" {
		return c, errors.New("the command is empty")
	}
	if s.config.Mode == ModeAllow {
		return c, nil
	}
	if s.config.Mode != ModeAsk {
		_, unsupported := proc.Sandboxing()
		if c.sandboxed = unsupported == nil; c.sandboxed {
			return c, nil
		}
		if s.guest {
			return c, fmt.Errorf("only the owner can run commands here, since there is no sandbox: %w", unsupported)
		}
	}
	_, err := call.Host.Ask(ctx, tools.Question{})
	return c, err
}

// secretEnv returns a variable for each of a user's secrets.
func (s *Shell) secretEnv(user string, show func(name string, secret egress.Secret) string) (env []string) {
	for name, secret := range s.secrets(user) {
		env = append(env, name+"="+show(name, secret))
	}
	return env
}

func (s *Shell) secrets(user string) map[string]egress.Secret {
	if s.opts.Secrets == nil {
		return nil
	}
	return s.opts.Secrets(user)
}

func entries(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// lazy is a value that is made on first use, and tried again after a failure.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(build func() (T, error)) (value T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value != value {
		return l.value, nil
	}
	if value, err = build(); err == nil {
		l.value = value
	}
	return value, err
}
