// Package config is the gateway's configuration, and reads it from YAML.
package config

import (
	"time"

	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

// Config is all that an operator sets. Begin with [Load].
type Config struct {
	Listen         string   `yaml:"listen"`
	TLS            *TLS     `yaml:"tls"`
	AllowedOrigins []string `yaml:"allowed_origins"`
	DataDir        string   `yaml:"data_dir"`
	Workspaces     string   `yaml:"workspaces"` // holds the workspaces that are not named; default: in DataDir
	Timezone       string   `yaml:"timezone"`   // of the users who have none of their own; default: the machine's
	Log            Log      `yaml:"log"`

	MaxConcurrentTurns int           `yaml:"max_concurrent_turns"` // 0 or less: no limit
	MaxTurnsPerUser    int           `yaml:"max_turns_per_user"`   // but the owner; 0: a quarter of the above; less: no limit
	MaxConnections     int           `yaml:"max_connections"`
	MaxFileMB          int           `yaml:"max_file_mb"` // of an upload or a sent file; 0: 100
	ShutdownGrace      time.Duration `yaml:"shutdown_grace"`

	Model       *Model             `yaml:"model"`        // nil: the demo
	Models      map[string]Model   `yaml:"models"`       // further ones, for /model and heartbeats
	Embeddings  *search.Embeddings `yaml:"embeddings"`   // nil: search goes by words alone
	DailyTokens int64              `yaml:"daily_tokens"` // the owner's budget; 0 for none
	DiskMB      int64              `yaml:"disk_mb"`      // the owner's quota; 0 for none

	Transcription *attach.Transcription `yaml:"transcription"` // nil: voice notes stay files

	Agents     map[string]Agent            `yaml:"agents"` // always has "default"
	Schedules  map[string]schedule.Config  `yaml:"schedules"`
	Tools      Tools                       `yaml:"tools"`
	MCPServers map[string]mcp.ServerConfig `yaml:"mcpServers"`
	Secrets    map[string]egress.Secret    `yaml:"secrets"` // by the name of the variable that holds the stand-in

	Users        map[string]User `yaml:"users"`
	UserDefaults Grants          `yaml:"user_defaults"` // for those who are not in Users
	JWT          *auth.JWT       `yaml:"jwt"`
	Channels     Channels        `yaml:"channels"`
	Cluster      *Cluster        `yaml:"cluster"`

	Path     string   `yaml:"-"` // the file, absolute; "" if there is none
	Token    string   `yaml:"-"` // the owner's, from GATEWAY_TOKEN; "": the one in DataDir
	Warnings []string `yaml:"-"`
}

// TLS names a certificate and its key, as PEM files.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// Log says what is logged, and how.
type Log struct {
	Level  string `yaml:"level"`  // debug, info, warn or error
	Format string `yaml:"format"` // text or json
}

// Agent is a prompt, a model, a workspace and a set of tools.
type Agent struct {
	Prompt        string            `yaml:"prompt"`
	Model         *Model            `yaml:"model"`     // nil: the top-level one
	Workspace     string            `yaml:"workspace"` // the owner's; other users each get their own
	MaxIterations int               `yaml:"max_iterations"`
	SaveMemory    *bool             `yaml:"save_memory"` // at /new and at a compaction; nil: yes
	Tools         []string          `yaml:"tools"`       // names, or patterns as for path.Match; nil: all
	MCPServers    []string          `yaml:"mcp_servers"` // nil: all
	Heartbeat     *heartbeat.Config `yaml:"heartbeat"`
}

// User is someone other than the owner.
type User struct {
	Token  string `yaml:"token"` // may be empty for a user who comes by JWT or a chat app
	Grants `yaml:",inline"`
}

// Grants say what a user may do beyond chatting with the default agent.
type Grants struct {
	Agents            []string `yaml:"agents"`
	Shell             bool     `yaml:"shell"` // in the sandbox only
	MCPServers        []string `yaml:"mcp_servers"`
	Secrets           []string `yaml:"secrets"`             // for their commands
	Models            []string `yaml:"models"`              // the entries of models that /model may choose
	DailyTokens       int64    `yaml:"daily_tokens"`        // 0: no budget
	DiskMB            int64    `yaml:"disk_mb"`             // 0: 10,240; less: no limit
	MessagesPerMinute int      `yaml:"messages_per_minute"` // 0: 120; less: no limit
	Timezone          string   `yaml:"timezone"`            // until the user sends their own
}

// Channels are the chat apps.
type Channels struct {
	Telegram *Telegram `yaml:"telegram"`
	Slack    *Slack    `yaml:"slack"`
}

// Cluster makes the gateway one of several nodes.
type Cluster struct {
	Postgres string        `yaml:"postgres"`
	NATS     string        `yaml:"nats"`
	Lease    time.Duration `yaml:"lease"`
}

// GrantsOf returns what a user other than the owner may do.
func (c *Config) GrantsOf(user string) Grants {
	if u, ok := c.Users[user]; ok {
		return u.Grants
	}
	return c.UserDefaults
}
