package gateway

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/files"
	"github.com/pulsegate/pulsegate/tools/memory"
	"github.com/pulsegate/pulsegate/tools/shell"
	"github.com/pulsegate/pulsegate/tools/web"
)

// toolbox holds the built-in tools of one config.
type toolbox struct {
	shell *shell.Shell

	tools, ownerShell, guestShell []tools.Tool
}

func (g *Gateway) newToolbox(cfg *config.Config) (*toolbox, error) {
	s := &toolbox{shell: NewShell(cfg)}
	s.ownerShell, s.guestShell = s.shell.Tools(), s.shell.Guest().Tools()
	s.tools = append(files.Tools(documents(cfg)), web.Fetch(cfg.Tools.WebFetch), memory.SearchHistory(g.store), g.wake.Tool(), tools.SpawnAgent())
	for _, tool := range g.opts.Tools {
		if slices.ContainsFunc(slices.Concat(s.tools, s.ownerShell), func(t tools.Tool) bool { return t.Name == tool.Name }) {
			return nil, fmt.Errorf("there are two tools named %q", tool.Name)
		}
		s.tools = append(s.tools, tool)
	}
	return s, nil
}

// NewShell returns the owner's shell, from which the config, the keys, the data and all other workspaces are hidden.
func NewShell(cfg *config.Config) *shell.Shell {
	hidden := []string{cfg.DataDir, cfg.Workspaces, cfg.Path}
	if cfg.TLS != nil {
		hidden = append(hidden, cfg.TLS.Key)
	}
	for name := range cfg.Agents {
		hidden = append(hidden, cfg.Workspace(session.Owner, name))
	}
	return shell.New(cfg.Tools.Exec, slices.DeleteFunc(hidden, func(path string) bool { return path == "" })...)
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
	return slices.DeleteFunc(all, func(tool tools.Tool) bool {
		return allowed != nil && !matches(allowed, tool.Name) || state.Temporary() && matches(lasting, tool.Name)
	})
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
