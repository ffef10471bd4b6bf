package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
)

// DefaultAgent is the agent that exists even when it is not listed.
const DefaultAgent = agentloop.DefaultAgent

// DefaultPath returns where the config file is looked for: $GATEWAY_CONFIG,
// or else pulsegate/gateway.yaml in the user's config folder.
func DefaultPath() (string, error) {
	if path := os.Getenv("GATEWAY_CONFIG"); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "pulsegate", "gateway.yaml"), nil
}

// Load reads a config file, fills in the defaults and validates the result.
// With "" it reads the file at [DefaultPath], or does without if there is none.
// A mistake in the config is an [*Error].
func Load(path string) (*Config, error) {
	return load(path, nil, func(c *Config) error {
		c.fillModels()
		return c.Validate()
	})
}

// LoadKeys is [Load] for only some top-level keys, without validation. It lets
// a client find the gateway from a shell that lacks the gateway's secrets.
func LoadKeys(path string, keys ...string) (*Config, error) {
	return load(path, keys, func(*Config) error { return nil })
}

func load(path string, keys []string, finish func(*Config) error) (*Config, error) {
	c := &Config{MaxConcurrentTurns: 64, ShutdownGrace: 5 * time.Second, Token: strings.TrimSpace(os.Getenv("GATEWAY_TOKEN"))}
	data, err := c.read(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	d := &decoder{env: &environment{}}
	root, err := parse(data)
	if err != nil {
		return nil, c.explain(err, nil, d.env)
	}
	if keys != nil {
		root.entries = slices.DeleteFunc(root.entries, func(e entry) bool { return !slices.Contains(keys, e.key.text) })
	}
	if err := d.decode(root, reflect.ValueOf(c).Elem()); err != nil {
		return nil, c.explain(err, root, d.env)
	}
	for _, warning := range d.warnings {
		c.Warnings = append(c.Warnings, c.explain(warning, root, d.env).Error())
	}
	c.fillDefaults()
	if err := cmp.Or(c.fillPaths(), finish(c)); err != nil {
		return nil, c.explain(err, root, d.env)
	}
	return c, nil
}

// read sets c.Path, if there is a file, and returns its content.
func (c *Config) read(path string) (data []byte, err error) {
	if path = cmp.Or(path, os.Getenv("GATEWAY_CONFIG")); path == "" {
		if path, err = DefaultPath(); err != nil {
			return nil, nil // without a config folder there is no default file
		}
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
	}
	if c.Path, err = absolute(path, "."); err != nil {
		return nil, err
	}
	file, err := os.Open(c.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes+1))
}

// explain adds the place in the file to an error, and takes variables' values out of it.
func (c *Config) explain(err error, root *node, env *environment) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if e.File = c.Path; e.Line == 0 && root != nil {
		e.locate(root)
	}
	if masked := env.mask(e.Err.Error()); masked != e.Err.Error() {
		e.Err = errors.New(masked)
	}
	return e
}

func (c *Config) fillDefaults() {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:8765")
	c.Log = Log{Level: strings.ToLower(cmp.Or(c.Log.Level, "info")), Format: strings.ToLower(cmp.Or(c.Log.Format, "text"))}
	c.MaxConnections = cmp.Or(c.MaxConnections, 50_000)
	if c.Cluster != nil {
		c.Cluster.Lease = cmp.Or(c.Cluster.Lease, 10*time.Second)
	}
	if c.Agents == nil {
		c.Agents = map[string]Agent{}
	}
	if _, ok := c.Agents[DefaultAgent]; !ok {
		c.Agents[DefaultAgent] = Agent{}
	}
	for name, agent := range c.Agents {
		agent.MaxIterations = cmp.Or(agent.MaxIterations, 50)
		c.Agents[name] = agent
	}
	for name, user := range c.Users {
		user.Token = strings.TrimSpace(user.Token)
		c.Users[name] = user
	}
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (c *Config) fillModels() {
	key, base, name := getenv("OPENAI_API_KEY"), getenv("OPENAI_BASE_URL"), getenv("OPENAI_MODEL")
	if own := c.Agents[DefaultAgent].Model; c.Model == nil && name == "" && own != nil {
		c.Model = new(*own)
	} else {
		if c.Model == nil && base+name != "" { // a key alone is often there for other programs
			c.Model = &Model{}
		}
		if m := c.Model; m != nil && m.Name == "" {
			if m.Name = name; m.BaseURL == "" && base != "" {
				m.BaseURL, m.APIKey = base, cmp.Or(m.APIKey, key)
			}
		}
	}
	c.Model.fill()
	for _, agent := range c.Agents {
		agent.Model.fill()
	}
	for name, m := range c.Models {
		m.fill()
		c.Models[name] = m
	}
}

func (m *Model) fill() {
	if m == nil {
		return
	}
	m.Config = m.WithDefaults(getenv)
	for i := range m.Fallbacks {
		m.Fallbacks[i].fill()
	}
}
