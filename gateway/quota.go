package gateway

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/quota"
	"github.com/pulsegate/pulsegate/session"
)

const (
	defaultDiskMB = 10 << 10
	maxDiskMB     = 1 << 40 // more would overflow as bytes
)

func (g *Gateway) newQuota() *quota.Keeper {
	return quota.New(quota.Config{Store: g.store, Limit: g.diskLimit, Folders: g.workspacesOf})
}

func (g *Gateway) diskLimit(user string) int64 {
	cfg := g.setup.Load().Config
	megabytes := cfg.DiskMB
	if user != session.Owner {
		megabytes = cmp.Or(cfg.GrantsOf(user).DiskMB, defaultDiskMB)
	}
	return min(max(megabytes, 0), maxDiskMB) << 20
}

func (g *Gateway) workspacesOf(user string) (folders []string) {
	cfg := g.setup.Load().Config
	if user != session.Owner {
		return []string{filepath.Dir(cfg.Workspace(user, agentloop.DefaultAgent))}
	}
	for agent := range cfg.Agents {
		folders = append(folders, cfg.Workspace(user, agent))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// admitToDisk holds an input to its user's quota. Short commands are free of it, but for the one that answers anew.
func (g *Gateway) admitToDisk(ctx context.Context, in *agentloop.Input) error {
	text := strings.TrimSpace(in.Text)
	isCommand := in.Source == session.SourceUser && !in.Literal && g.loop.IsCommand(text)
	if isCommand && len(text) <= quota.ShortMessage && !strings.EqualFold(text, "/retry") {
		return nil
	}
	return g.quota.Admit(ctx, in)
}
