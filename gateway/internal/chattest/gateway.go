// Package chattest runs channels on a real store and agent loop, with a scripted model.
package chattest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// PNG is as much of an image as it takes to be recognised and measured.
const PNG = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x06\x00\x00\x00\x1f\x15\xc4\x89"

// Gateway is the part of a gateway that channels need.
type Gateway struct {
	Store *Store
	Loop  *agentloop.Loop
	Hub   *delivery.Hub
	Model *Model
	// Stop shuts the gateway down. The test's end does so too.
	Stop func()

	t   testing.TB
	mu  sync.Mutex
	log bytes.Buffer
}

// Store is a real store whose appends can be made to fail.
type Store struct {
	session.Store
	Full    atomic.Bool
	Refused atomic.Int64 // appends
}

// Append implements [session.Store].
func (s *Store) Append(ctx context.Context, b *session.Batch) error {
	if s.Full.Load() {
		s.Refused.Add(1)
		return errors.New("the disk is full")
	}
	return s.Store.Append(ctx, b)
}

// Start runs a gateway on the data in dir.
func Start(t testing.TB, dir string, channels ...channel.Channel) *Gateway {
	t.Helper()
	store, err := sqlite.Open(t.Context(), dir)
	Must(t, err)
	g := &Gateway{Store: &Store{Store: store}, Model: &Model{Chunks: make(chan string)}, t: t}
	log := slog.New(slog.NewTextHandler(g, &slog.HandlerOptions{Level: slog.LevelDebug}))
	files := attach.Service{Store: g.Store, MaxSize: 1 << 20}
	g.Hub = delivery.NewHub(delivery.Config{Store: g.Store, Files: func() attach.Service { return files }, Channels: channels, Log: log})
	g.Loop = agentloop.New(agentloop.Config{Store: g.Store, Agent: g.Model.agent, Prepare: files.Prepare, Commands: g.Hub.Commands(), Log: log})
	stopHub := Run(g.Hub, g.Loop)
	g.Stop = sync.OnceFunc(func() {
		over, cancel := context.WithCancel(context.Background())
		cancel()
		g.Loop.EndTurns(over)
		stopHub()
		g.Loop.Shutdown()
		Must(t, store.Close())
	})
	t.Cleanup(func() {
		if g.Stop(); t.Failed() {
			t.Log(g.Log())
		}
	})
	return g
}

// Run runs a hub until stop is called.
func Run(hub *delivery.Hub, loop *agentloop.Loop) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { hub.Run(ctx, loop) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (g *Gateway) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.log.Write(p)
}

// Log returns all that has been logged.
func (g *Gateway) Log() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.log.String()
}

// Report stores a heartbeat's report for a notify name.
func (g *Gateway) Report(name, text string) {
	g.t.Helper()
	Must(g.t, g.Loop.Report(g.t.Context(), g.Hub.Key(name), session.SourceHeartbeat, "", text))
}

// Messages returns the messages that a session holds.
func (g *Gateway) Messages(key session.Key) (messages []*session.Event) {
	g.t.Helper()
	for e, err := range session.Events(g.t.Context(), g.Store, key, 0, 1<<30) {
		if Must(g.t, err); e.Type == session.TypeMessage {
			messages = append(messages, e)
		}
	}
	return messages
}

// AwaitStatus waits until the status, printed with its field names, holds want.
func (g *Gateway) AwaitStatus(want string) {
	g.t.Helper()
	Await(g.t, func() string { return fmt.Sprintf("%+v", g.Hub.Status()) }, func(s string) bool { return strings.Contains(s, want) })
}

// Await waits until what get returns is ok, and returns that.
func Await[T any](t testing.TB, get func() T, ok func(T) bool) T {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if got := get(); ok(got) {
			return got
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting at %+v", got)
		}
	}
}

// AwaitTexts waits until get returns as many texts as want has, each holding its counterpart.
func AwaitTexts(t testing.TB, get func() []string, want ...string) []string {
	t.Helper()
	return Await(t, get, func(got []string) bool { return slices.EqualFunc(got, want, strings.Contains) })
}

// Must fails the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Hasten returns info with its rates raised by a factor, for a server that does the same.
func Hasten(info channel.Info, factor int) channel.Info {
	pace := info.Pace
	info.Pace = func(chat string) time.Duration { return pace(chat) / time.Duration(factor) }
	info.Calls *= rate.Limit(factor)
	info.Edits *= rate.Limit(factor)
	return info
}
