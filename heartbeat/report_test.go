package heartbeat_test

import (
	"testing"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/session"
)

func TestABeatReportsAllButItsQuietToken(t *testing.T) {
	for answer, want := range map[string]string{
		"HEARTBEAT_OK": "", "**HEARTBEAT_OK**.": "", "```HEARTBEAT\\_OK```": "", "-heartbeat_ok…": "",
		"Full.HEARTBEAT_OK": "Full.", "HEARTBEAT_OK.🔥": "🔥", "alpha": "alpha",
	} {
		end := session.Closing{Status: session.StatusDone, Answer: &session.Event{Text: answer}}
		if got := heartbeat.Report(session.Origin{Source: session.SourceHeartbeat}, end); got != want {
			t.Errorf("%q is reported as %q, not %q", answer, got, want)
		}
	}
}
