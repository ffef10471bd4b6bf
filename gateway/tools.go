package gateway

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/memory"
	"github.com/pulsegate/pulsegate/tools/shell"
	"github.com/pulsegate/pulsegate/tools/web"
)

// toolbox holds the built-in tools of one config.
type toolbox struct {
	shell *shell.Shell
	mask  mask.Masker

	tools, ownerShell, guestShell []tools.Tool
}

func (g *Gateway) newToolbox(cfg *config.Config) (*toolbox, error) {
	approvals := egress.Approvals{Records: g.store}
	secrets := append(cfg.SecretValues(), g.token)
	s := &toolbox{shell: newShell(cfg, approvals, secrets), mask: mask.Hide(secrets)}
	s.ownerShell, s.guestShell = s.shell.Tools(), s.shell.Guest().Tools()
	fetch := web.Fetch(cfg.Tools.WebFetch, web.Options{AllowHosts: cfg.Tools.AllowHosts, Approvals: approvals, Documents: documents(cfg), Log: g.store, Configured: cfg.TextFor})
	s.tools = append(memory.WarnOfCuts(g.fileAndSearchTools(cfg)), fetch, g.index.Tool(g.zones.Location), g.wake.Tool(), tools.SpawnAgent())
	for _, tool := range g.opts.Tools {
		if slices.ContainsFunc(slices.Concat(s.tools, s.ownerShell), func(t tools.Tool) bool { return t.Name == tool.Name }) {
			return nil, fmt.Errorf("there are two tools named %q", tool.Name)
		}
		s.tools = append(s.tools, tool)
	}
	g.mcp.UseSandbox(g.confine)
	return s, nil
}

// confine uses the sandbox of the config that is in force when an MCP server starts.
func (g *Gateway) confine(name string, spec *proc.Spec) (release func() []string, err error) {
	return g.setup.Load().shell.Confine(name, spec)
}

// NewShell returns the owner's shell, from which the config, the keys, the data and all other
// workspaces are hidden. It has no store, and so knows of no host that was approved for good.
func NewShell(cfg *config.Config) *shell.Shell {
	return newShell(cfg, egress.Approvals{}, cfg.SecretValues())
}

func newShell(cfg *config.Config, approvals egress.Approvals, masked []string) *shell.Shell {
	hidden := []string{cfg.DataDir, cfg.Workspaces, cfg.Path}
	if cfg.TLS != nil {
		hidden = append(hidden, cfg.TLS.Key)
	}
	for name := range cfg.Agents {
		hidden = append(hidden, cfg.Workspace(session.Owner, name))
	}
	return shell.New(cfg.Tools.Exec, shell.Options{
		Dir: filepath.Join(cfg.DataDir, "sandbox"), Hidden: hidden,
		AllowHosts: cfg.Tools.AllowHosts, Approvals: approvals, Secrets: cfg.SecretsOf, Masked: masked,
	})
}

// lasting are the tools whose work outlives a turn, and so has no place in a session that is about to be deleted.
var lasting = []string{"schedule", "spawn_agent", "background_*"}

// tools returns a session's tools, always in the same order.
func (g *Gateway) tools(ctx context.Context, s *setup, state *session.State) []tools.Tool {
	var shell []tools.Tool
	switch user := state.Key.User; {
	case user == session.Owner:
		shell = s.ownerShell
	case s.Config.GrantsOf(user).Shell:
		shell = s.guestShell
	}
	all := slices.Concat(s.tools, shell, g.mcp.Tools(ctx, s.mayCall(state.Key.User, state.Agent)))
	allowed := s.Config.Agents[state.Agent].Tools
	barred := func(tool tools.Tool) bool {
		return allowed != nil && !matches(allowed, tool.Name) || state.Temporary() && matches(lasting, tool.Name)
	}
	all = g.quota.Tools(state.Key.User, slices.DeleteFunc(all, barred))
	all = slices.DeleteFunc(all, barred) // the quota may have added one
	for i, tool := range all {
		all[i] = masked(tool, s.mask)
	}
	return all
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok })
}

// mayCall tells which MCP servers a user has in an agent.
func (s *setup) mayCall(user, agent string) func(server string) bool {
	return func(server string) bool {
		own := s.Config.Agents[agent].MCPServers
		return (own == nil || slices.Contains(own, server)) &&
			(user == session.Owner || slices.Contains(s.Config.GrantsOf(user).MCPServers, server))
	}
}
