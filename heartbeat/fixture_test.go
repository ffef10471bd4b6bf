package heartbeat_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/fakemodel"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/shell"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	mainKey = session.Key{Name: "main"}
	beatKey = session.Key{Name: "heartbeat:default"}
	quiet   = slog.New(slog.DiscardHandler)
)

// world is a gateway's store, agent loop and model.
type world struct {
	t             testing.TB
	store         session.Store
	loop          *agentloop.Loop
	model         *fakemodel.Model
	workspace     string
	broken, spent atomic.Bool
	wake          *heartbeat.Service // the one whose tool and command the loop has
}

func newWorld(t testing.TB) *world { return newWorldIn(t, t.TempDir()) }

// newWorldIn makes a world on the store in dir.
func newWorldIn(t testing.TB, dir string) *world {
	w := &world{t: t, workspace: t.TempDir(), model: &fakemodel.Model{Record: true}}
	w.model.Intercept = func(rw http.ResponseWriter, _ fakemodel.Request) bool {
		broken := w.broken.Load()
		if broken {
			fakemodel.Fail(rw, http.StatusForbidden, "forbidden", "no access")
		}
		return broken
	}
	server := httptest.NewServer(w.model)
	t.Cleanup(server.Close)
	model, err := provider.New(provider.Config{BaseURL: server.URL, Name: "fake"})
	w.must(err)
	w.store, err = sqlite.Open(t.Context(), dir)
	w.must(err)
	t.Cleanup(func() { w.must(w.store.Close()) })

	w.wake = w.service()
	agent := runner.Agent{Model: model, Window: 100_000, MaxIterations: 5, Workspace: w.workspace, Tools: []tools.Tool{w.wake.Tool()}}
	w.loop = agentloop.New(agentloop.Config{Report: heartbeat.Report,
		Store: w.store, Log: quiet, Commands: []agentloop.Command{w.wake.Command()}, Deleting: w.wake.Deleting,
		Agent: func(context.Context, *session.State) (runner.Agent, error) { return agent, nil },
	})
	t.Cleanup(w.loop.Shutdown)
	return w
}

func (w *world) service() *heartbeat.Service { return w.serviceOn(w.store) }

func (w *world) serviceOn(store session.Store) *heartbeat.Service {
	return heartbeat.NewService(heartbeat.Host{
		Store: store, Log: quiet, Check: shell.New(shell.Config{}, shell.Options{Dir: w.t.TempDir()}).Check,
		Workspace: func(agent string) (string, bool) { return w.workspace, agent != "nobody" },
		Admits:    func(_ context.Context, user string) (bool, error) { return user != "removed", nil },
		Spent:     func(context.Context, heartbeat.Config) bool { return w.spent.Load() },
	})
}

func (w *world) run(s *heartbeat.Service) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { s.Run(ctx, w.loop) })
	w.t.Cleanup(wg.Wait)
	return func() { cancel(); wg.Wait() }
}

// start runs a world whose default agent has a heartbeat.
func start(t *testing.T, h heartbeat.Config) *world {
	w := newWorld(t)
	w.must(w.wake.Update(only(h), nil))
	w.run(w.wake)
	return w
}

func only(h heartbeat.Config) map[string]heartbeat.Config {
	return map[string]heartbeat.Config{"default": h}
}

// fast is a heartbeat that acts on each of its quick ticks.
func fast(mission string) heartbeat.Config {
	return with(func(c *heartbeat.Config) { c.Interval, c.ActEveryNTicks, c.Mission = 5*time.Millisecond, 1, mission })
}

// with returns the defaults after a change.
func with(change func(*heartbeat.Config)) heartbeat.Config {
	cfg := heartbeat.NewConfig("")
	change(&cfg)
	return cfg
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) check(ok bool, format string, args ...any) {
	w.t.Helper()
	if !ok {
		w.t.Fatalf(format, args...)
	}
}

func (w *world) eventually(what string, ok func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ok(); time.Sleep(2 * time.Millisecond) {
		w.check(time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (w *world) state() heartbeat.Status { return w.wake.States(w.t.Context())[0] }

// ticks waits for n more ticks.
func (w *world) ticks(n int64) heartbeat.Status {
	w.t.Helper()
	n += w.state().Ticks
	w.eventually("ticks have passed", func() bool { return w.state().Ticks >= n })
	return w.state()
}

func (w *world) events(key session.Key, kind session.Type) (events []*session.Event) {
	w.t.Helper()
	for e, err := range session.Events(w.t.Context(), w.store, key, 0, 1<<40) {
		if w.must(err); e.Type == kind {
			events = append(events, e)
		}
	}
	return events
}

// await returns a session's nth event of a kind.
func (w *world) await(key session.Key, n int, kind session.Type) *session.Event {
	w.t.Helper()
	w.eventually(key.String()+" has a "+string(kind), func() bool { return len(w.events(key, kind)) >= n })
	return w.events(key, kind)[n-1]
}

func (w *world) say(key session.Key, text string) string {
	w.t.Helper()
	answer, err := w.loop.Ask(w.t.Context(), agentloop.Input{Key: key, Text: text}, nil)
	w.must(err)
	return answer.Text
}

// write makes a whole file appear in the workspace.
func (w *world) write(name, text string) {
	w.t.Helper()
	path := filepath.Join(w.workspace, name)
	w.must(os.WriteFile(path+".new", []byte(text), 0o600))
	w.must(os.Rename(path+".new", path))
}
