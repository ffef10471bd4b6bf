package zone_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/zone"
)

func TestLoadRefusesByName(t *testing.T) {
	for _, name := range []string{"Mars/Olympus", "Local", "Europe//Paris", "./UTC", "../etc/passwd", "+02:00"} {
		if _, err := zone.Load(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("Load(%q): got %v, want an error that names it", name, err)
		}
	}
}

func TestLocal(t *testing.T) {
	for tz, want := range map[string]string{
		"Asia/Kolkata":                      "Asia/Kolkata",
		":/usr/share/zoneinfo/Europe/Paris": "Europe/Paris",
		"CET-1CEST,M3.5.0,M10.5.0/3":        "",
	} {
		t.Setenv("TZ", tz)
		if got := zone.Local(); got != want {
			t.Errorf("TZ=%s: got %q, want %q", tz, got, want)
		}
	}
}
