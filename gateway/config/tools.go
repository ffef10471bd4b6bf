package config

import (
	"cmp"
	"time"

	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/shell"
	"github.com/pulsegate/pulsegate/tools/web"
	"github.com/pulsegate/pulsegate/tools/websearch"
)

// Tools sets up the built-in tools.
type Tools struct {
	AllowHosts      []string          `yaml:"allow_hosts"` // public hosts that need no approval
	Exec            shell.Config      `yaml:"exec"`
	WebFetch        web.Config        `yaml:"web_fetch"`
	WebSearch       *websearch.Config `yaml:"web_search"` // nil: no such tool
	ApprovalTimeout time.Duration     `yaml:"approval_timeout"`
}

func (c *Config) checkTools() error {
	return cmp.Or(
		under(list(c.Tools.AllowHosts, checkHost), "tools", "allow_hosts"),
		c.checkSecrets(),
		under(c.Tools.Exec.Validate(), "tools", "exec"),
		under(c.Tools.WebFetch.Validate(), "tools", "web_fetch"),
		under(optional(c.Tools.WebSearch), "tools", "web_search"),
		under(notNegative(c.Tools.ApprovalTimeout), "tools", "approval_timeout"),
	)
}

func checkHost(pattern string) error {
	_, err := egress.ParsePattern(pattern)
	return err
}
