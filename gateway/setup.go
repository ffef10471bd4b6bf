package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"reflect"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/api"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/gateway/internal/demo"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/session"
)

// setup is all that follows from one config. A reload replaces it whole, and running turns keep the old one.
type setup struct {
	api.Policy
	certificate *tls.Certificate
	models      *models
	*toolbox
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
		{"embeddings", old.Embeddings, cfg.Embeddings},
		{"channels", old.Channels, cfg.Channels},
		{"max_concurrent_turns", old.MaxConcurrentTurns, cfg.MaxConcurrentTurns},
		{"max_turns_per_user", old.MaxTurnsPerUser, cfg.MaxTurnsPerUser},
		{"tools.approval_timeout", old.Tools.ApprovalTimeout, cfg.Tools.ApprovalTimeout},
	} {
		if !reflect.DeepEqual(fixed.old, fixed.new) {
			return fmt.Errorf("a change of %s needs a restart", fixed.key)
		}
	}
	if err := g.apply(cfg); err != nil {
		return err
	}
	if g.loop != nil {
		g.stopRevoked(context.Background())
	}
	return nil
}

func (g *Gateway) apply(cfg *config.Config) error {
	s, err := g.newSetup(cfg)
	if err != nil {
		return err
	}
	heartbeats := map[string]heartbeat.Config{}
	if s.Demo {
		heartbeats[agentloop.DefaultAgent] = demo.Heartbeat()
	}
	for name, agent := range cfg.Agents {
		if agent.Heartbeat != nil {
			heartbeats[name] = *agent.Heartbeat
		}
	}
	old := g.setup.Swap(s) // first, since the heartbeats ask which agents exist
	if err := g.updateWake(heartbeats, cfg); err != nil {
		g.setup.Swap(old).close()
		return err
	}
	g.mcp.Update(cfg.MCPServers)
	if g.folders != nil {
		g.folders.Update(g.sharedFolders(cfg))
	}
	if old != nil {
		old.close()
	}
	return nil
}

func (g *Gateway) newSetup(cfg *config.Config) (s *setup, err error) {
	s = &setup{Policy: api.Policy{Config: cfg, Files: g.newFiles(cfg)}}
	s.Files.Store = g.quota.LimitFiles(s.Files.Store)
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
	if s.toolbox, err = g.newToolbox(cfg); err != nil {
		return nil, err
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
