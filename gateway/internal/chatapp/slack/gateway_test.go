package slack_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestThroughTheBinary(t *testing.T) {
	type M = gatewaytest.M
	s := newServer(t)
	g := gatewaytest.Start(t, M{
		"channels": M{"slack": M{"bot_token": botToken, "app_token": appToken, "owner": "U1", "api_url": s.URL + "/api"}},
		"agents":   M{"default": M{"heartbeat": M{"interval": "1h", "mission": "@say[Disk full.]", "notify": "slack:C1"}}},
	})
	g.Write("notes", "the owner's own")
	const read = `@call[{"name":"read_file","args":{"path":"notes"}}]`
	s.event("message", "D1", "1.1", read)
	s.shows("D1", "the owner's own")
	s.event("message", "D1", "1.2", "!heartbeat wake")
	s.shows("C1", "Disk full.")
	s.shows("D1", "own", "Woke")
	s.awaitAcks()

	g.Signal(syscall.SIGTERM)
	gatewaytest.Check(t, g.Wait() == 0, "the shutdown failed")
	s.event("app_mention", "C1", "1.3", "<@UBOT> "+read)
	g.Run()
	posts := s.shows("C1", "Disk full.", "done: ")
	gatewaytest.Check(t, !strings.Contains(posts[1].text(), "owner's own"), "the channel has read the owner's file")
	s.shows("D1", "own", "Woke")
	gatewaytest.Check(t, !strings.Contains(g.Log(), "1-secret"), "a token is in the log")
}

func TestFileMakesTheRoundTrip(t *testing.T) {
	type M = gatewaytest.M
	s := newServer(t)
	gatewaytest.Start(t, M{"channels": M{"slack": M{"bot_token": botToken, "app_token": appToken, "owner": "U1", "api_url": s.URL + "/api"}}})
	text := gatewaytest.Calls(gatewaytest.Exec("cp uploads/*/* back.png"), gatewaytest.Call("send_file", M{"path": "back.png"}))
	s.event("message", "D1", "1.1", text, "subtype", "file_share", "files", []object{{"name": "a.png", "url_private": s.URL + "/api/files/a.png"}})
	s.shows("D1", "Sent back.png")
	s.locked(func() { gatewaytest.Check(t, s.shared == "D1 back.png: "+chattest.PNG, "shared %q", s.shared) })
}
