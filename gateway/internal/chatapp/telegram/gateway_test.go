package telegram_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestThroughTheBinary(t *testing.T) {
	type M = gatewaytest.M
	s := newServer(t)
	g := gatewaytest.Start(t, M{
		"channels": M{"telegram": M{"token": token, "owner": owner, "api_url": s.URL}},
		"agents":   M{"default": M{"heartbeat": M{"interval": "1h", "mission": "@say[Disk full.]", "notify": "telegram:-100123"}}},
	})
	g.Write("notes", "the owner's own")
	const read = `@call[{"name":"read_file","args":{"path":"notes"}}]`
	s.message(owner, owner, read)
	s.shows(owner, "the owner's own")
	s.message(owner, owner, "/heartbeat wake")
	s.shows(group, "Disk full.")
	s.shows(owner, "own", "Woke")
	s.awaitConfirmed()

	g.Signal(syscall.SIGTERM)
	gatewaytest.Check(t, g.Wait() == 0, "the shutdown failed")
	s.message(group, owner, "@pulse_bot "+read)
	g.Run()
	posts := s.shows(group, "Disk full.", "done: ")
	gatewaytest.Check(t, !strings.Contains(posts[1].text, "owner's own"), "the group has read the owner's file")
	s.shows(owner, "own", "Woke")
	gatewaytest.Check(t, !strings.Contains(g.Log(), secret), "the token is in the log")
}
