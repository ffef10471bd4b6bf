package heartbeat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
)

func TestBadSettingsNameTheirKey(t *testing.T) {
	for want, block := range map[string]interface{ Validate() error }{
		"interval must be above 0":  with(func(c *heartbeat.Config) { c.Interval = 0 }),
		"interval must be at least": with(func(c *heartbeat.Config) { c.Interval = time.Nanosecond }),
		"jitter":                    with(func(c *heartbeat.Config) { c.Jitter = -1 }),
		"max_consecutive_errors":    with(func(c *heartbeat.Config) { c.MaxConsecutiveErrors = 0 }),
		"act_every_n_ticks":         with(func(c *heartbeat.Config) { c.ActEveryNTicks = -1 }),
		"execution_timeout":         with(func(c *heartbeat.Config) { c.ExecutionTimeout = -1 }),
		"check_timeout":             with(func(c *heartbeat.Config) { c.CheckTimeout = -1 }),
		"daily_tokens":              with(func(c *heartbeat.Config) { c.DailyTokens = -1 }),
		"active_hours":              with(func(c *heartbeat.Config) { c.ActiveHours = "9-5" }),
		"timezone":                  with(func(c *heartbeat.Config) { c.Timezone = "Olymp" }),
		"prompt":                    schedule.Config{Cron: "@daily"},
		"one of cron":               schedule.Config{Prompt: "p"},
		"cron":                      schedule.Config{Prompt: "p", Cron: "* *"},
		"every":                     schedule.Config{Prompt: "p", Every: time.Millisecond},
		"at must":                   schedule.Config{Prompt: "p", At: "noon"},
	} {
		if err := block.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTurnsPerDay(t *testing.T) {
	for _, c := range []struct {
		block heartbeat.Config
		want  float64
	}{
		{heartbeat.NewConfig(""), 144},
		{with(func(c *heartbeat.Config) { c.ActiveHours = "18:00-24:00" }), 36},
		{with(func(c *heartbeat.Config) { c.ActiveHours, c.Jitter = "00:00-24:00", 2*time.Minute }), 72},
		{with(func(c *heartbeat.Config) { c.ActEveryNTicks = 0 }), 0},
		{with(func(c *heartbeat.Config) { c.Enabled = false }), 0},
	} {
		if got := c.block.TurnsPerDay(); got != c.want {
			t.Errorf("%+v: got %v, want %v", c.block, got, c.want)
		}
	}
}
