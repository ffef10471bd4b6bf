package sharedfs_test

import (
	"maps"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/gateway/internal/sharedfs"
)

func TestOnlyFoldersInUseCount(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg                  config.Config
		moreChannels, others bool
	}{
		"the owner alone":      {},
		"a user":               {cfg: config.Config{Users: map[string]config.User{"ann": {}}}, others: true},
		"a login":              {cfg: config.Config{JWT: &auth.JWT{}}, others: true},
		"a chat app":           {cfg: config.Config{Channels: config.Channels{Slack: &config.Slack{}}}, others: true},
		"a program's chat app": {moreChannels: true, others: true},
	} {
		tc.cfg.Workspaces, tc.cfg.Agents = "/all", map[string]config.Agent{"default": {Workspace: "/own"}, "ops": {}}
		want := sharedfs.Folders{"agents.default.workspace": "/own", "agents.ops.workspace": "/all/ops"}
		if tc.others {
			want["workspaces"] = "/all"
		}
		if got := sharedfs.FoldersOf(&tc.cfg, tc.moreChannels); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
