package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/channel/slack"
	"github.com/pulsegate/pulsegate/gateway/channel/telegram"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/api"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/gateway/internal/demo"
	"github.com/pulsegate/pulsegate/gateway/wake"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/files"
	"github.com/pulsegate/pulsegate/tools/memory"
	"github.com/pulsegate/pulsegate/tools/shell"
	"github.com/pulsegate/pulsegate/tools/web"
)

// setup is all that follows from one config. A reload replaces it whole, and running turns keep the old one.
type setup struct {
	api.Policy
	certificate *tls.Certificate
	models      *models
	shell       *shell.Shell

	tools, ownerShell, guestShell []tools.Tool
}

func (g *Gateway) policy() *api.Policy { return &g.setup.Load().Policy }

// Reload puts a new config in force without dropping a connection, but for
// those whose token is gone. After an error the old config is still running.
func (g *Gateway) Reload(cfg *config.Config) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	if g.ended {
		return agentloop.ErrShutdown
	}
	old := g.setup.Load().Config
	if err := cfg.Validate(); err != nil {
		return err
	}
	for _, fixed := range []struct {
		key      string
		old, new any
	}{
		{"listen", old.Listen, cfg.Listen},
		{"tls", old.TLS != nil, cfg.TLS != nil},
		{"data_dir", old.DataDir, cfg.DataDir},
		{"cluster", old.Cluster, cfg.Cluster},
		{"channels", old.Channels, cfg.Channels},
		{"max_concurrent_turns", old.MaxConcurrentTurns, cfg.MaxConcurrentTurns},
		{"max_turns_per_user", old.MaxTurnsPerUser, cfg.MaxTurnsPerUser},
		{"tools.approval_timeout", old.Tools.ApprovalTimeout, cfg.Tools.ApprovalTimeout},
	} {
		if !reflect.DeepEqual(fixed.old, fixed.new) {
			return fmt.Errorf("a change of %s needs a restart", fixed.key)
		}
	}
	return g.apply(cfg)
}

func (g *Gateway) apply(cfg *config.Config) error {
	s, err := g.newSetup(cfg)
	if err != nil {
		return err
	}
	heartbeats := map[string]wake.Heartbeat{}
	if s.Demo {
		heartbeats[agentloop.DefaultAgent] = demo.Heartbeat()
	}
	for name, agent := range cfg.Agents {
		if agent.Heartbeat != nil {
			heartbeats[name] = *agent.Heartbeat
		}
	}
	old := g.setup.Swap(s) // first, since the heartbeats ask which agents exist
	if err := g.wake.Update(heartbeats, cfg.Schedules); err != nil {
		g.setup.Swap(old).close()
		return err
	}
	g.mcp.Update(cfg.MCPServers)
	if old != nil {
		old.close()
	}
	return nil
}

func (g *Gateway) newSetup(cfg *config.Config) (s *setup, err error) {
	s = &setup{Policy: api.Policy{Config: cfg}, shell: NewShell(cfg)}
	if cfg.TLS != nil {
		certificate, err := tls.LoadX509KeyPair(cfg.TLS.Cert, cfg.TLS.Key)
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		s.certificate = &certificate
	}
	if s.models, s.Demo, err = newModels(cfg, g.opts.Model); err != nil {
		return nil, err
	}
	s.ownerShell, s.guestShell = s.shell.Tools(), s.shell.Guest().Tools()
	s.tools = append(files.Tools(), web.Fetch(cfg.Tools.WebFetch), memory.SearchHistory(g.store), g.wake.Tool(), agentloop.SpawnAgent())
	for _, tool := range g.opts.Tools {
		if slices.ContainsFunc(slices.Concat(s.tools, s.ownerShell), func(t tools.Tool) bool { return t.Name == tool.Name }) {
			return nil, fmt.Errorf("there are two tools named %q", tool.Name)
		}
		s.tools = append(s.tools, tool)
	}
	tokens := map[string]string{session.Owner: g.token}
	for name, user := range cfg.Users {
		tokens[name] = user.Token
	}
	keys := new(auth.Keyring)
	if old := g.setup.Load(); old != nil {
		keys = old.Keys
	}
	s.Keys, err = keys.Next(tokens, cfg.JWT)
	return s, err
}

// close releases what is idle. A turn that still uses s can finish.
func (s *setup) close() {
	s.Keys.Close()
	s.models.close()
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

func (g *Gateway) newWake(cfg *config.Config) *wake.Service {
	return wake.New(wake.Config{
		Store:      g.store,
		Clustered:  cfg.Cluster != nil,
		Strategies: g.opts.Strategies,
		Log:        g.opts.Log,
		Workspace: func(agent string) (string, bool) {
			cfg := g.setup.Load().Config
			return cfg.Workspace(session.Owner, agent), cfg.MayUse(session.Owner, agent)
		},
		Check: func(ctx context.Context, workspace, script string) (string, bool, error) {
			return g.setup.Load().shell.Check(ctx, workspace, script)
		},
		Spent: func(ctx context.Context, agent string) bool {
			settings, _ := g.wake.Heartbeat(ctx, agent)
			return errors.Is(g.ledger.ofBeat(agent, settings).check(ctx), errSpent) ||
				errors.Is(g.ledger.ofUser(g.setup.Load().Config, session.Owner).check(ctx), errSpent)
		},
		Admits: func(ctx context.Context, user string) (bool, error) {
			if strings.Contains(user, ":") {
				return g.channels.Admits(ctx, user)
			}
			cfg := g.setup.Load().Config
			_, listed := cfg.Users[user]
			return listed || cfg.JWT != nil, nil
		},
		Notify: g.channels.Key,
	})
}

func (g *Gateway) newChannels(cfg *config.Config) (*channel.Hub, error) {
	channels := slices.Clone(g.opts.Channels)
	if c := cfg.Channels.Telegram; c != nil {
		bot, err := telegram.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.telegram: %w", err)
		}
		channels = append(channels, bot)
	}
	if c := cfg.Channels.Slack; c != nil {
		bot, err := slack.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.slack: %w", err)
		}
		channels = append(channels, bot)
	}
	return channel.NewHub(channel.Config{Store: g.store, Channels: channels, Log: g.opts.Log}), nil
}
