package gateway

import (
	"context"
	"strings"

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
