package shell

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/proc/broker"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/shell/internal/proxy"
)

// jail is the sandbox, with what ordinary work needs inside it.
type jail struct {
	sandbox   *sandbox.Sandbox
	egress    *egress.Policy
	authority *proxy.Authority
	env       []string
}

func (s *Shell) newJail() (*jail, error) {
	owner := s.owner
	authority, err := owner.authority.get(func() (*proxy.Authority, error) { return proxy.OpenAuthority(s.opts.Dir, owner.env()) })
	if err != nil {
		return nil, err
	}
	paths, env := toolchains(s.env())
	return &jail{
		sandbox: sandbox.New(sandbox.Policy{
			Readable: append(paths, s.config.Readable...),
			Writable: s.config.Writable,
			Hidden:   s.opts.Hidden,
			Exposed:  []string{authority.Folder},
			Servers:  broker.Servers{OpenPorts: s.config.OpenPorts, Private: s.guest},
			Limits: sandbox.Limits{
				Memory: cmp.Or(s.config.MaxMemoryMB<<20, proc.MachineMemory()/2),
				Tasks:  cmp.Or(s.config.MaxProcesses, defaultProcesses),
			},
		}),
		egress: egress.New(egress.Config{
			Hosts: s.opts.AllowHosts, Networks: s.config.AllowNetworks, Approvals: s.opts.Approvals,
			Env: append(os.Environ(), entries(s.config.Env)...),
		}),
		authority: authority,
		env:       append(proc.BasicEnv(), env...),
	}, nil
}

// confine puts a program into the sandbox of its folder. Its own variables stay,
// but for those that lead to the proxy. The caller closes that when the program is gone.
func (s *Shell) confine(ctx context.Context, spec *proc.Spec, caller egress.Caller) (*proxy.Proxy, error) {
	j, err := s.jail.get(s.newJail)
	if err == nil {
		err = prepareHome(spec.Dir)
	}
	if err == nil {
		spec.Jail, err = j.sandbox.Jail(spec.Dir, tempFolder)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox: %w", err)
	}
	workspace := spec.Jail.Workspace
	caller.Own = func(to netip.AddrPort) (netip.AddrPort, bool) { return broker.Server(workspace, to) }
	caller.Secrets = s.secrets(caller.User)
	network := proxy.New(ctx, j.egress.For(caller), j.authority)
	standIns := s.secretEnv(caller.User, func(name string, _ egress.Secret) string { return proxy.StandIn(name) })
	spec.Dir, spec.Network = workspace, network
	spec.Env = slices.Concat(j.env, homeEnv(workspace), standIns, spec.Env, proxy.Env(), j.authority.Env)
	return network, nil
}

// Confine puts a program of the owner's other than a command into the sandbox, with
// spec.Dir as its workspace, or else a folder that is kept under its name. It never asks
// for a host. Call release when the program is gone; it returns what the program was refused.
func (s *Shell) Confine(name string, spec *proc.Spec) (release func() []string, err error) {
	if _, err := proc.Sandboxing(); err != nil {
		return nil, fmt.Errorf("there is no sandbox: %w", err)
	}
	if spec.Dir == "" {
		spec.Dir = filepath.Join(s.opts.Dir, "programs", url.PathEscape("_"+name))
		if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
			return nil, err
		}
	}
	network, err := s.confine(context.Background(), spec, egress.Caller{User: session.Owner})
	if err != nil {
		return nil, err
	}
	return network.Close, nil
}
