package config_test

import (
	"strings"
	"testing"
)

func TestPastedServerThatCannotKeepItsMeaningIsRefused(t *testing.T) {
	home(t)
	for entry, remedy := range map[string]string{
		`{"type": "local", "command": ["npx", "server"]}`: "the rest of the list in args",
		`{"command": "server", "blockedTools": ["rm"]}`:   "write disabled, include, exclude",
		`{"command": "server", "readOnly": true}`:         "write disabled, include, exclude",
	} {
		if _, err := load(t, "mcpServers: {s: "+entry+"}"); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s: got %v, want an error with %q", entry, err, remedy)
		}
	}
}
