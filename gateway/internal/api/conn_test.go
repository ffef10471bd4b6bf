package api_test

import (
	"bytes"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestPingsKeepALiveClientAndDropADeadOne(t *testing.T) {
	for _, try := range []struct {
		answers bool
		pings   int
		lasts   time.Duration
	}{{true, 6, 200 * time.Second}, {false, 2, 75 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			c, began, pings := dial(t, newServer(t, script{"ok"}), "a"), time.Now(), 0
			pong := c.PingHandler()
			c.SetPingHandler(func(data string) error {
				if pings++; try.answers {
					return pong(data)
				}
				return nil
			})
			must(t, c.SetReadDeadline(began.Add(200*time.Second)))
			_, _, err := c.ReadMessage()
			check(t, pings == try.pings && time.Since(began) == try.lasts, "%d pings, and after %v: %v", pings, time.Since(began), err)
		})
	}
}

func TestClientThatReadsNothingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dial(t, newServer(t, script{"ok"}), "a")
		c.Say("/status")
		time.Sleep(31 * time.Second)
		_ = c.SetReadDeadline(time.Time{})
		_, data, err := c.ReadMessage()
		check(t, err != nil, "the connection is still open, with %s", data)
	})
}

func TestALargeFrameMayArriveSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dial(t, newServer(t, script{"ok"}), "a")
		c.SetPingHandler(func(string) error { return nil }) // a pong cannot overtake the frame
		var sender sync.WaitGroup
		defer sender.Wait()
		sender.Go(func() {
			frame, _ := c.NextWriter(websocket.TextMessage)
			defer frame.Close()
			for range 10 {
				_, _ = frame.Write(bytes.Repeat([]byte("a"), 10_000))
				time.Sleep(time.Minute)
			}
		})
		must(t, c.SetReadDeadline(time.Time{}))
		_, data, err := c.ReadMessage()
		check(t, bytes.Contains(data, []byte(`"ack"`)), "got %.100s, %v", data, err)
	})
}

// FuzzClientFrame holds that any frame gets exactly one reply, and leaves the connection in use.
func FuzzClientFrame(f *testing.F) {
	for _, seed := range []string{
		"", "hello", "\xff\x00", " /STOP ", "/new", "/approve x", "{", `{"type":"stop","id":"a"}`, `{"type":"message","text":"hi","id":"a"}`,
		`{"type":"message","text":"\ud800","images":[{"data":"R0lGODlh"}]}`, `{"type":"approve","call":"c","allow":true}`,
		`{"type":"message","images":[null],"id":7}`, `{"type":"\u2028","id":"<\u0000>"}`,
	} {
		f.Add([]byte(seed), false)
	}
	f.Add([]byte("hello"), true)
	s, sessions := newServer(f, script{"ok"}), 0
	f.Fuzz(func(t *testing.T, frame []byte, binary bool) {
		sessions++
		c, kind := dial(t, s, strconv.Itoa(sessions)), websocket.TextMessage
		if binary {
			kind = websocket.BinaryMessage
		}
		must(t, c.WriteMessage(kind, frame))
		last := rand.Text()
		c.Send(gatewaytest.M{"type": "stop", "id": last})
		var replies gatewaytest.Frames
		for f := c.Next(); f.ID != last; f = c.Next() {
			check(t, strings.ToValidUTF8(f.Raw, "") == f.Raw, "a frame is not UTF-8: %q", f.Raw)
			check(t, f.Type != "error" || f.Code == "bad_request", "got %s", f)
			if f.Type == "ack" || f.Type == "notice" || f.Type == "error" {
				replies = append(replies, f)
			}
		}
		check(t, len(replies) == 1, "replies: %s", replies)
		check(t, replies[0].Type != "error" || len(c.Seen.Stored()) == 0, "a refused frame was stored: %s", c.Seen)
	})
}
