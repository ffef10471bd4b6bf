package telegram_test

import (
	"fmt"
	"io"
	"net/http"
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

func TestFileMakesTheRoundTrip(t *testing.T) {
	type M = gatewaytest.M
	s, sent := newServer(t), make(chan string, 1)
	s.intercept = func(method string, r *http.Request) *reply {
		file, header, err := r.FormFile("document")
		if method != "sendDocument" || err != nil {
			return nil
		}
		content, _ := io.ReadAll(file)
		sent <- header.Filename + ": " + string(content)
		return ok(M{"message_id": 1000})
	}
	gatewaytest.Start(t, M{"channels": M{"telegram": M{"token": token, "owner": fmt.Sprint(owner), "api_url": s.URL}}})
	text := gatewaytest.Calls(gatewaytest.Exec("cp uploads/*/* back.png"), gatewaytest.Call("send_file", M{"path": "back.png"}))
	s.message(owner, owner, "", `"document":{"file_id":"large","file_name":"a.png"},"caption":`+gatewaytest.JSON(text))
	s.shows(owner, "Sent back.png")
	gatewaytest.Check(t, len(sent) == 1 && <-sent == "back.png: "+chattest.PNG, "the file did not come back before the answer")
}
