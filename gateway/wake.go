package gateway

import (
	"context"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/session"
)

func (g *Gateway) newWake() *heartbeat.Service {
	return heartbeat.NewService(heartbeat.Host{
		Store:      g.store,
		Strategies: g.opts.Strategies,
		Log:        g.opts.Log,
		Workspace: func(agent string) (string, bool) {
			cfg := g.setup.Load().Config
			return cfg.Workspace(session.Owner, agent), cfg.MayUse(session.Owner, agent)
		},
		Check: func(ctx context.Context, workspace, script string) (string, bool, error) {
			return g.setup.Load().shell.Check(ctx, workspace, script)
		},
		Spent:  func(ctx context.Context, beat heartbeat.Config) bool { return g.beatOverBudget(ctx, beat.Agent, beat) },
		Admits: g.admits,
		Notify: g.channels.Key,
	})
}
