package sqlstore

import (
	"github.com/pulsegate/pulsegate/session"
)

// Searched reports whether [session.Filter.Searched] selects an event.
func Searched(e *session.Event) bool {
	return (e.Text != "" || len(e.Files) > 0) && (e.Type == session.TypeMessage || e.Type == session.TypeAssistant || e.Type == session.TypeReport)
}
