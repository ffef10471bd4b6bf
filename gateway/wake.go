package gateway

import (
	"cmp"
	"context"
	"maps"

	"github.com/pulsegate/pulsegate/gateway/config"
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
		Zone:   g.zones.Name,
		Admits: g.admits,
		Notify: g.channels.Key,
	})
}

// updateWake puts a config's heartbeats and schedules in force.
func (g *Gateway) updateWake(heartbeats map[string]heartbeat.Config, cfg *config.Config) error {
	schedules := maps.Clone(cfg.Schedules)
	for name, entry := range schedules {
		if entry.At != "" { // in a zone that followed the owner, a time that has passed could come again
			entry.Timezone = cmp.Or(entry.Timezone, cfg.Timezone)
			schedules[name] = entry
		}
	}
	g.wake.SetZone(g.zones.Name(context.Background(), session.Owner))
	return g.wake.Update(heartbeats, schedules)
}
