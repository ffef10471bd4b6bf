package sharedfs

import (
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/session"
)

// Folders maps config keys to this node's paths. Folders are compared by key,
// since the paths may differ between nodes.
type Folders map[string]string

// FoldersOf returns the folders that a config can use: the owner's workspace
// for each agent, and workspaces itself if anyone else can come in.
// moreChannels says whether the program adds chat apps of its own.
func FoldersOf(cfg *config.Config, moreChannels bool) Folders {
	folders := Folders{}
	for name := range cfg.Agents {
		folders["agents."+name+".workspace"] = cfg.Workspace(session.Owner, name)
	}
	if len(cfg.Users) > 0 || cfg.JWT != nil || cfg.Channels != (config.Channels{}) || moreChannels {
		folders["workspaces"] = cfg.Workspaces
	}
	return folders
}
