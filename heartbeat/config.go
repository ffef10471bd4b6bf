package heartbeat

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	minInterval    = time.Millisecond // keeps a mistyped interval from spinning
	maxInterval    = 366 * 24 * time.Hour
	defaultTimeout = 30 * time.Second
	defaultCadence = 10
)

// Config is one agent's heartbeat, and its block in a config file. Begin with [NewConfig].
type Config struct {
	Agent                string        `yaml:"-"`
	Enabled              bool          `yaml:"enabled"`
	Interval             time.Duration `yaml:"interval"` // the sleep between ticks
	Jitter               time.Duration `yaml:"jitter"`   // up to this much is added to each sleep
	Mission              string        `yaml:"mission"`
	ActEveryNTicks       int           `yaml:"act_every_n_ticks"`      // for an agent with no strategy; 0 for never
	MaxConsecutiveErrors int           `yaml:"max_consecutive_errors"` // the agent pauses at this many
	ExecutionTimeout     time.Duration `yaml:"execution_timeout"`      // of a turn; 0 is the default
	CheckTimeout         time.Duration `yaml:"check_timeout"`          // of the strategy's three steps together; 0 is the default
	ActiveHours          string        `yaml:"active_hours"`           // such as 08:00-22:00; other ticks are skipped
	Timezone             string        `yaml:"timezone"`               // of ActiveHours; the owner's by default

	// A [Manager] only hands these on. They take effect in a [Service].
	Check       string `yaml:"check"`  // a shell command that exits with 0 when there is work
	Notify      string `yaml:"notify"` // the session that gets reports
	Model       string `yaml:"model"`
	DailyTokens int64  `yaml:"daily_tokens"`
}

// NewConfig returns the defaults for an agent.
func NewConfig(agent string) Config {
	return Config{
		Agent: agent, Enabled: true, Interval: time.Minute, ActEveryNTicks: defaultCadence, MaxConsecutiveErrors: 5,
		ExecutionTimeout: defaultTimeout, CheckTimeout: defaultTimeout,
	}
}

// SetDefaults resets c to the defaults. A decoder calls it before it fills in the keys that are given.
func (c *Config) SetDefaults() { *c = NewConfig(c.Agent) }

// Validate returns an error that names the setting at fault.
func (c Config) Validate() error {
	switch {
	case c.Interval <= 0 || c.Interval > maxInterval:
		return fmt.Errorf("interval must be above 0 and at most a year, not %v", c.Interval)
	case c.Interval < minInterval:
		return fmt.Errorf("interval must be at least %v, not %v", minInterval, c.Interval)
	case c.Jitter < 0 || c.Jitter > maxInterval:
		return fmt.Errorf("jitter must be between 0 and a year, not %v", c.Jitter)
	case c.ActEveryNTicks < 0:
		return errors.New("act_every_n_ticks must not be negative")
	case c.MaxConsecutiveErrors < 1:
		return fmt.Errorf("max_consecutive_errors must be at least 1, not %d", c.MaxConsecutiveErrors)
	case c.ExecutionTimeout < 0:
		return fmt.Errorf("execution_timeout must be above 0, not %v", c.ExecutionTimeout)
	case c.CheckTimeout < 0:
		return fmt.Errorf("check_timeout must be above 0, not %v", c.CheckTimeout)
	case c.DailyTokens < 0:
		return errors.New("daily_tokens must not be negative")
	case c.Notify != "" && (session.Key{Name: c.Notify}).Validate() != nil:
		return fmt.Errorf("notify is a session's key: at most %d bytes with no control characters", session.MaxName)
	}
	_, err := parseHours(c.ActiveHours, c.Timezone)
	return err
}

// TurnsPerDay is how many turns a day the cadence alone costs, on average.
func (c Config) TurnsPerDay() float64 {
	if c.Validate() != nil || !c.Enabled || c.ActEveryNTicks == 0 {
		return 0
	}
	return c.hours().duration().Seconds() / (c.Interval + c.Jitter/2).Seconds() / float64(c.ActEveryNTicks)
}

// hours returns the active hours of a valid config.
func (c Config) hours() hours {
	h, _ := parseHours(c.ActiveHours, c.Timezone)
	return h
}

// normalized returns the one form of all the configs that mean the same as c.
func (c Config) normalized() Config {
	c.Mission = strings.TrimSpace(c.Mission)
	c.ExecutionTimeout = cmp.Or(c.ExecutionTimeout, defaultTimeout)
	c.CheckTimeout = cmp.Or(c.CheckTimeout, defaultTimeout)
	return c
}
