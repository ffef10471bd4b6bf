package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/postgres"
)

// Validate returns the first mistake, as an [*Error]. It changes nothing.
func (c *Config) Validate() error {
	return cmp.Or(
		under(checkListen(c.Listen), "listen"),
		under(optional(c.TLS), "tls"),
		under(list(c.AllowedOrigins, checkOrigin), "allowed_origins"),
		under(oneOf(c.Log.Level, "debug", "info", "warn", "error"), "log", "level"),
		under(oneOf(c.Log.Format, "text", "json"), "log", "format"),
		under(notNegative(c.MaxConnections), "max_connections"),
		under(notNegative(c.ShutdownGrace), "shutdown_grace"),
		under(notNegative(c.DailyTokens), "daily_tokens"),
		under(c.checkMainModel(), "model"),
		under(each(c.Models), "models"),
		under(optional(c.Embeddings), "embeddings"),
		under(checkZone(c.Timezone), "timezone"),
		under(optional(c.Transcription), "transcription"),
		under(notNegative(c.MaxFileMB), "max_file_mb"),
		under(c.checkAgents(), "agents"),
		under(c.checkSchedules(), "schedules"),
		c.checkTools(),
		under(each(c.MCPServers), "mcpServers"),
		c.checkOwnerToken(),
		under(c.checkUsers(), "users"),
		under(c.checkGrants(c.UserDefaults), "user_defaults"),
		under(optional(c.JWT), "jwt"),
		under(c.checkChannels(), "channels"),
		under(optional(c.Cluster), "cluster"),
		c.checkWorkspaces(),
	)
}

// Validate returns an error that names the key at fault.
func (t TLS) Validate() error {
	if t.Cert == "" || t.Key == "" {
		return errors.New("set both cert and key")
	}
	return nil
}

// Validate returns an error that names the key at fault.
func (c Cluster) Validate() error {
	switch {
	case c.Postgres == "":
		return errors.New("postgres is missing: set it to a URL such as postgres://user:password@host/database")
	case c.NATS == "":
		return errors.New("nats is missing: set it to a URL such as nats://host:4222")
	case c.Lease < 0 || c.Lease > 0 && c.Lease < postgres.MinLease:
		return fmt.Errorf("lease must be at least %v", postgres.MinLease)
	}
	return nil
}

func (c *Config) checkAgents() error {
	if err := known(c.Agents, "agent")(DefaultAgent); err != nil {
		return err
	}
	folded := map[string]string{}
	for name, agent := range sorted(c.Agents) {
		if other, ok := folded[strings.ToLower(name)]; ok {
			return under(fmt.Errorf("the name differs from %q only in letter case", other), name)
		}
		folded[strings.ToLower(name)] = name
		if err := cmp.Or(checkAgentName(name), c.checkAgent(agent)); err != nil {
			return under(err, name)
		}
	}
	return nil
}

func checkAgentName(name string) error {
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("-_.", r)
	}
	if name == "" || len(name) > 64 || strings.ContainsFunc(name, odd) || strings.ContainsAny(name[:1], "-_.") {
		return errors.New("an agent's name is a letter or digit, then those or - _ . up to 64 bytes")
	}
	return nil
}

func (c *Config) checkAgent(a Agent) error {
	err := cmp.Or(
		under(optional(a.Model), "model"),
		under(notNegative(a.MaxIterations), "max_iterations"),
		under(list(a.Tools, checkPattern), "tools"),
		under(list(a.MCPServers, known(c.MCPServers, "MCP server")), "mcp_servers"),
		under(optional(a.Heartbeat), "heartbeat"),
	)
	if err == nil && a.Heartbeat != nil && a.Heartbeat.Model != "" {
		err = under(known(c.Models, "entry of models")(a.Heartbeat.Model), "heartbeat", "model")
	}
	return err
}

func (c *Config) checkSchedules() error {
	for name, s := range sorted(c.Schedules) {
		if (session.Key{Name: schedule.SessionPrefix + name + ":" + s.Agent}).Validate() != nil {
			return under(errors.New("the name is too long for a session's key, or has control characters"), name)
		}
		if err := c.checkAgentKey(s.Agent); err != nil {
			return under(err, name)
		}
	}
	return each(c.Schedules)
}

func (c *Config) checkChannels() (err error) {
	if t := c.Channels.Telegram; t != nil {
		err = under(cmp.Or(t.Validate(), c.checkAgentKey(t.Agent)), "telegram")
	}
	if s := c.Channels.Slack; s != nil && err == nil {
		err = under(cmp.Or(s.Validate(), c.checkAgentKey(s.Agent)), "slack")
	}
	return err
}

// checkAgentKey checks the optional key by which a block names its agent.
func (c *Config) checkAgentKey(name string) error {
	return under(known(c.Agents, "agent")(cmp.Or(name, DefaultAgent)), "agent")
}

func (c *Config) checkOwnerToken() error {
	if c.Token != "" {
		return under(c.checkToken(c.Token), "GATEWAY_TOKEN")
	}
	if c.Cluster != nil {
		return under(errors.New("set GATEWAY_TOKEN, to the same value on every node"), "cluster")
	}
	return nil
}

func (c *Config) checkUsers() error {
	holders := map[string]string{c.Token: "the owner"}
	for name, user := range sorted(c.Users) {
		if (session.Key{Name: name}).Validate() != nil {
			return under(fmt.Errorf("a user's name is 1 to %d bytes with no control characters", session.MaxName), name)
		}
		if err := c.checkGrants(user.Grants); err != nil {
			return under(err, name)
		}
		if user.Token == "" {
			continue
		}
		err := c.checkToken(user.Token)
		if holder, taken := holders[user.Token]; taken {
			err = fmt.Errorf("%s has the same token", holder)
		} else if strings.Contains(name, ":") {
			err = errors.New("a name with a colon stands for someone in a chat app, who has no token")
		}
		if err != nil {
			return under(err, name, "token")
		}
		holders[user.Token] = strconv.Quote(name)
	}
	return nil
}

func (c *Config) checkGrants(g Grants) error {
	return cmp.Or(
		under(list(g.Agents, known(c.Agents, "agent")), "agents"),
		under(list(g.MCPServers, known(c.MCPServers, "MCP server")), "mcp_servers"),
		under(list(g.Models, known(c.Models, "entry of models")), "models"),
		under(notNegative(g.DailyTokens), "daily_tokens"),
		under(checkZone(g.Timezone), "timezone"),
	)
}

func checkZone(name string) error {
	_, err := zone.Load(name)
	return err
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return fmt.Errorf("%q is not a host and port such as 127.0.0.1:8765", address)
	}
	return nil
}

func checkOrigin(origin string) error {
	if origin == "*" {
		return nil
	}
	origin = strings.TrimSuffix(origin, "/")
	u, err := url.Parse(origin)
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || !strings.EqualFold(u.Scheme+"://"+u.Host, origin) {
		return errors.New("an origin is a scheme, a host and maybe a port, such as https://chat.example.com, with no path")
	}
	return nil
}

func checkPattern(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("the pattern %q is malformed", pattern)
	}
	return nil
}

func oneOf(value string, choices ...string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
	}
	return nil
}

func notNegative[N ~int | ~int64](n N) error {
	if n < 0 {
		return errors.New("must not be negative")
	}
	return nil
}

// known returns a check that a name is among the keys of m.
func known[V any](m map[string]V, what string) func(string) error {
	return func(name string) error {
		if _, ok := m[name]; !ok {
			return fmt.Errorf("no %s is named %q; the config has %q", what, name, slices.Sorted(maps.Keys(m)))
		}
		return nil
	}
}

type validator interface{ Validate() error }

func optional[T any, P interface {
	*T
	validator
}](block P) error {
	if block == nil {
		return nil
	}
	return block.Validate()
}

func each[V validator](blocks map[string]V) error {
	for name, block := range sorted(blocks) {
		if name == "" {
			return errors.New("an entry has no name")
		}
		if err := block.Validate(); err != nil {
			return under(err, name)
		}
	}
	return nil
}

func list[T any](items []T, check func(T) error) error {
	for i, item := range items {
		if err := check(item); err != nil {
			return under(err, strconv.Itoa(i))
		}
	}
	return nil
}

// sorted makes the same mistake come first each time.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
