package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Config is an entry of a config file's schedules.
type Config struct {
	Agent    string        `yaml:"agent"`
	Prompt   string        `yaml:"prompt"`
	Cron     string        `yaml:"cron"`
	Every    time.Duration `yaml:"every"`
	At       string        `yaml:"at"`
	Timezone string        `yaml:"timezone"`
	Notify   string        `yaml:"notify"`
}

// Validate returns an error that names the key at fault.
func (c Config) Validate() error {
	switch {
	case strings.TrimSpace(c.Prompt) == "":
		return errors.New("prompt is missing")
	case c.Notify != "" && (session.Key{Name: c.Notify}).Validate() != nil:
		return fmt.Errorf("notify is a session's key: at most %d bytes with no control characters", session.MaxName)
	}
	_, err := c.When()
	return err
}

// When returns the entry's times.
func (c Config) When() (When, error) {
	if c.Every%time.Second != 0 {
		return When{}, fmt.Errorf("every must be whole seconds, not %v", c.Every)
	}
	at, err := ParseTime(c.At, c.Timezone)
	when := When{Cron: c.Cron, Every: int64(c.Every / time.Second), At: at, Timezone: c.Timezone}
	return when, cmp.Or(err, when.Validate())
}
