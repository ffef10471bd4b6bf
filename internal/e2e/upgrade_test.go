package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
	"github.com/pulsegate/pulsegate/internal/released"
)

// releasedLogs returns each session's events as the first release sent them.
func releasedLogs(t *testing.T) map[string][]string {
	logs, name := map[string][]string{}, ""
	for line := range strings.Lines(released.SQLiteExport) {
		var m struct{ Type, Name string }
		Must(t, json.Unmarshal([]byte(line), &m))
		switch m.Type {
		case "archive", "record", "end":
		case "session":
			name = m.Name
		default:
			logs[name] = append(logs[name], strings.TrimSpace(line))
		}
	}
	return logs
}

func TestTheFirstReleasesStoreIsServed(t *testing.T) {
	t.Parallel()
	g := New(t, nil)
	released.SQLite(t, g.Config["data_dir"].(string))
	g.Run()
	contains(t, g.Log(), "migrating the store")

	logs := releasedLogs(t)
	for name, want := range logs {
		overHTTP, socket := g.Events(name), g.Dial(name, "since=0")
		Check(t, len(overHTTP) >= len(want), "%s has %d of %d events", name, len(overHTTP), len(want))
		for i, event := range want {
			Check(t, overHTTP[i].Raw == event, "%s over HTTP:\n got %s\nwant %s", name, overHTTP[i], event)
			frame := socket.Next()
			Check(t, strings.TrimSpace(frame.Raw) == event, "%s over WebSocket:\n got %s\nwant %s", name, frame, event)
		}
	}

	Eventually(t, "the cut turn is carried on", func() bool { return len(g.Events("cut").Of("turn_start")) == 2 })
	Check(t, g.Events("cut").Of("turn_end").Last().Status == "interrupted", "the cut turn was not closed as interrupted")
	Check(t, g.Read("file") == "", "a command ran that nobody approved")
	contains(t, get(g, Token, "/api/schedules"), "Happy new year")

	Check(t, len(g.Events("held")) == len(logs["held"]), "the held message has started a turn")
	sent := func(text string) (found bool) {
		for _, request := range g.Model.Requests() {
			found = found || strings.Contains(string(request.Raw), text)
		}
		return found
	}
	g.Dial("held").Turn("@say[go on]")
	Check(t, sent("the held message"), "the held message was lost")
	g.Dial("images").Turn("@say[I see]")
	Check(t, sent("data:image/png;base64,iVBOR"), "the old images no longer reach the model")
}
