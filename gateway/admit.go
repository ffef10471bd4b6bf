package gateway

import (
	"context"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

// admits reports whether a user still has a way in. A JWT can name anyone.
func (g *Gateway) admits(ctx context.Context, user string) (bool, error) {
	if strings.Contains(user, ":") {
		return g.channels.Admits(ctx, user)
	}
	cfg := g.setup.Load().Config
	_, listed := cfg.Users[user]
	return user == session.Owner || listed || cfg.JWT != nil, nil
}

// stopRevoked stops this node's work for users who have lost their access, or the agent that does it.
func (g *Gateway) stopRevoked(ctx context.Context) {
	for _, head := range g.loop.Working() {
		admitted, err := g.admits(ctx, head.Key.User)
		if err == nil && (!admitted || !g.setup.Load().Config.MayUse(head.Key.User, head.Agent)) {
			err = g.loop.Send(ctx, agentloop.Input{Key: head.Key, Text: "/stop"}, func(agentloop.Receipt) {})
		}
		if err != nil {
			g.opts.Log.Warn("cannot make sure that a removed user's work is stopped", "session", head.Key, "error", err)
		}
	}
}
