package agentloop_test

import (
	"cmp"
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

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.Cleanup(cleanUp))
}

const patience = 30 * time.Second

// world is a loop with a scripted model. With the cluster tag it runs on
// PostgreSQL and NATS, and its readers watch through a second node.
type world struct {
	*agentloop.Loop
	t       testing.TB
	cfg     agentloop.Config
	backend backend
	store   *faulty
	far     *agentloop.Loop

	gate           chan struct{} // each value lets one gated call or task finish
	entered        chan string   // the name of each gated call or task that begins
	requests, peak atomic.Int64
	active         atomic.Int64
	trusting       atomic.Bool // the tool slow needs no approval
	last           atomic.Pointer[runner.Request]
}

func start(t testing.TB, cfg agentloop.Config) *world {
	w := &world{t: t, backend: newBackend(t), gate: make(chan struct{}), entered: make(chan string, 1000)}
	workspace := t.TempDir()
	cfg.Sweep = cmp.Or(cfg.Sweep, 20*time.Millisecond)
	cfg.Agent = func(context.Context, *session.State) (runner.Agent, error) {
		return runner.Agent{Model: w, Tools: w.tools(), Workspace: workspace}, nil
	}
	cfg.Report = func(_ session.Origin, end session.Closing) string {
		if end.Status != session.StatusDone || end.Answer.Text == "quiet" {
			return ""
		}
		return end.Answer.Text
	}
	w.cfg = cfg
	w.open()
	w.far = w.backend.secondNode(cfg)
	t.Cleanup(w.close)
	return w
}

func (w *world) open() {
	store, bus := w.backend.open()
	w.store = &faulty{Store: store}
	w.cfg.Store, w.cfg.Bus = w.store, bus
	w.Loop = agentloop.New(w.cfg)
}

func (w *world) close() {
	w.Shutdown()
	must(w.t, w.store.Close())
}

// crash restarts the loop with nothing stored of its end.
func (w *world) crash() {
	w.store.broken.Store(true)
	w.close()
	w.open()
}

type faulty struct {
	session.Store
	broken atomic.Bool
	blip   atomic.Bool // the next write fails
	// during, if set, is called once, when the next write has been stored and has not yet returned.
	during atomic.Pointer[func()]
	// unsure has the next write stored, but reported as failed.
	unsure atomic.Bool
	// hung keeps lookups of ids waiting, whatever their context.
	hung sync.Mutex
}

func (f *faulty) Find(ctx context.Context, key session.Key, id string) (int64, bool, error) {
	f.hung.Lock()
	defer f.hung.Unlock()
	return f.Store.Find(ctx, key, id)
}

var errDisk = errors.New("the disk is full")

func (f *faulty) Append(ctx context.Context, b *session.Batch) error {
	if f.broken.Load() || f.blip.Swap(false) {
		return errDisk
	}
	err := f.Store.Append(ctx, b)
	if during := f.during.Swap(nil); during != nil {
		(*during)()
	}
	if f.unsure.Swap(false) {
		return errDisk
	}
	return err
}

// Complete follows the last word of the newest message: one of those below, or
// the name of a tool to call. It answers anything else with that word.
func (w *world) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	w.requests.Add(1)
	w.last.Store(&req)
	w.peak.Store(max(w.peak.Load(), w.active.Add(1)))
	defer w.active.Add(-1)
	newest := req.Messages[len(req.Messages)-1]
	words := strings.Fields(newest.Text)
	word := words[len(words)-1]
	switch {
	case newest.Role == session.RoleTool:
	case word == "hang":
		out.Text("partial")
		w.entered <- "model"
		<-ctx.Done()
		return runner.Reply{}, ctx.Err()
	case word == "finish": // completes its reply at the gate, or when it is stopped
		_ = w.wait(ctx, "model")
	case word == "garble":
		deep := `{"a":` + strings.Repeat("[", 9998) + strings.Repeat("]", 9998) + "}"
		return runner.Reply{Extra: []byte("not JSON"), Calls: []session.Call{{Name: "gated", Args: []byte(deep), Extra: []byte("\"\xff\"")}}}, nil
	case word == "pair":
		return runner.Reply{Calls: []session.Call{{ID: "A", Name: "slow", Args: []byte("{}")}, {ID: "B", Name: "slow", Args: []byte("{}")}}}, nil
	case word == "panic":
		panic("boom")
	case word == "spawn_agent":
		return runner.Reply{Calls: []session.Call{{Name: word, Args: []byte(`{"task":"` + words[len(words)-2] + `"}`)}}}, nil
	case strings.Contains(newest.Text, "once more"):
		word = "again"
		fallthrough
	case slices.ContainsFunc(req.Tools, func(t tools.Tool) bool { return t.Name == word }):
		return runner.Reply{Calls: []session.Call{{Name: word, Args: []byte("{}")}}}, nil
	}
	out.Text(word)
	return runner.Reply{Text: word, Usage: session.Usage{Input: 10, Output: 1}}, nil
}

func (w *world) wait(ctx context.Context, name string) error {
	w.entered <- name
	select {
	case <-w.gate:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *world) tools() []tools.Tool {
	tool := func(name string, run func(context.Context, tools.Call) (string, error)) tools.Tool {
		return tools.New(name, "", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) { return run(ctx, call) })
	}
	task := func(name string, run func(context.Context) (string, error)) tools.Tool {
		return tool(name, func(ctx context.Context, call tools.Call) (string, error) {
			return call.Host.StartTask(ctx, tools.Task{Source: session.SourceBackground, Title: name, Run: run})
		})
	}
	slow := tool("slow", func(ctx context.Context, call tools.Call) (string, error) {
		if _, err := call.Host.Ask(ctx, tools.Question{}); err != nil && !w.trusting.Load() {
			return "", err
		}
		return "passed", w.wait(ctx, "slow")
	})
	slow.Concurrent = true
	return []tools.Tool{
		slow,
		tools.SpawnAgent(),
		tool("gated", func(ctx context.Context, _ tools.Call) (string, error) { return "passed", w.wait(ctx, "gated") }),
		tool("risky", func(ctx context.Context, call tools.Call) (string, error) {
			_, err := call.Host.Ask(ctx, tools.Question{})
			return "ran", err
		}),
		tool("hasty", func(ctx context.Context, call tools.Call) (string, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			go func() { _ = w.wait(ctx, "hasty"); cancel() }()
			_, err := call.Host.Await(ctx, tools.Question{})
			return "", err
		}),
		tool("hops", func(ctx context.Context, call tools.Call) (string, error) {
			first, err := call.Host.Ask(ctx, tools.Question{Host: "a.example"})
			if err != nil {
				return "", err
			}
			second, err := call.Host.Ask(ctx, tools.Question{Host: "b.example"})
			return fmt.Sprint("always:", first.Always, ",", second.Always), err
		}),
		tool("orders", func(ctx context.Context, call tools.Call) (string, error) {
			answer, err := call.Host.Ask(ctx, tools.Question{Output: true})
			return answer.Output, err
		}),
		tool("dial", dial),
		tool("dialling", func(ctx context.Context, call tools.Call) (string, error) {
			return call.Host.StartTask(ctx, tools.Task{Source: session.SourceBackground, Run: func(ctx context.Context) (string, error) { return dial(ctx, call) }})
		}),
		tool("mute", func(context.Context, tools.Call) (string, error) { return "", tools.ErrWaiting }),
		tool("deaf", func(ctx context.Context, _ tools.Call) (string, error) { return "", w.ignoreStop(ctx) }),
		task("deaf_task", func(ctx context.Context) (string, error) { return "", w.ignoreStop(ctx) }),
		tool("cancel", func(ctx context.Context, call tools.Call) (string, error) {
			return "gone", call.Host.CancelTask(ctx, call.Host.Tasks()[0].ID)
		}),
		task("task", func(ctx context.Context) (string, error) { return "harvest", w.wait(ctx, "task") }),
		task("stubborn", func(context.Context) (string, error) { return "", w.wait(w.t.Context(), "stubborn") }),
		task("again", func(context.Context) (string, error) { return "once more", w.wait(w.t.Context(), "again") }),
	}
}

// dial is work that needs an approval half-way.
func dial(ctx context.Context, call tools.Call) (string, error) {
	answer, err := call.Host.Await(ctx, tools.Question{Host: "a.example"})
	return fmt.Sprint("always:", answer.Always), err
}

func (w *world) ignoreStop(ctx context.Context) error {
	_ = w.wait(ctx, "deaf")
	return tools.ErrStillRunning
}

// enter waits until a gated call, task or model request has begun.
func (w *world) enter(want string) {
	w.t.Helper()
	select {
	case got := <-w.entered:
		check(w.t, got == want, "%s began, not %s", got, want)
	case <-time.After(patience):
		w.t.Fatalf("%s did not begin", want)
	}
}

func (w *world) sent() string {
	var text strings.Builder
	for _, m := range w.last.Load().Messages {
		text.WriteString(m.Text + "\n")
	}
	return text.String()
}

// chat is one session, with a reader of its frames.
type chat struct {
	*world
	key    session.Key
	frames chan *session.Event
	ended  chan error
	seen   []*session.Event
}

func (w *world) chat(name string) *chat { return w.chatAs(session.Owner, name) }

// chatAs follows a session from its start.
func (w *world) chatAs(user, name string) *chat {
	c := &chat{world: w, key: session.Key{User: user, Name: name}, frames: make(chan *session.Event, 10_000), ended: make(chan error, 1)}
	follow := cmp.Or(w.far, w.Loop).Follow(w.t.Context(), c.key, 0)
	go func() {
		for frame, err := range follow {
			if err != nil {
				c.ended <- err
				return
			}
			c.frames <- frame
		}
	}()
	return c
}

func (c *chat) post(in agentloop.Input) (agentloop.Receipt, error) {
	in.Key = c.key
	return c.Post(c.t.Context(), in)
}

func (c *chat) say(text string) agentloop.Receipt {
	c.t.Helper()
	receipt, err := c.post(agentloop.Input{Text: text})
	must(c.t, err)
	return receipt
}

// until returns the next frame of a kind.
func (c *chat) until(kind session.Type) *session.Event {
	c.t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case frame := <-c.frames:
			if c.seen = append(c.seen, frame); frame.Type == kind {
				return frame
			}
		case <-timeout:
			c.t.Fatalf("no %s in %s", kind, c.log())
		}
	}
}

func (c *chat) ends(status session.Status) *session.Event {
	c.t.Helper()
	end := c.until(session.TypeTurnEnd)
	check(c.t, end.Status == status, "the turn ended with %s, not as %s", end.JSON, status)
	return end
}

func (c *chat) turn(text string) {
	c.t.Helper()
	c.say(text)
	c.ends(session.StatusDone)
}

// log is the types of the stored events.
func (c *chat) log() string {
	var types []string
	for e, err := range session.Events(context.Background(), c.store, c.key, 0, 1<<40) {
		must(c.t, err)
		types = append(types, string(e.Type))
	}
	return strings.Join(types, " ")
}

// modelSaw checks how often the newest request holds a text.
func (w *world) modelSaw(text string, times int) {
	w.t.Helper()
	got := strings.Count(w.sent(), text)
	check(w.t, got == times, "the model saw %q %d times, not %d, in:\n%s", text, got, times, w.sent())
}

func (c *chat) notice(command, want string) {
	c.t.Helper()
	got := c.say(command).Notice
	check(c.t, strings.Contains(got, want), "%s replied %q; want %q in it", command, got, want)
}

func (c *chat) state() *session.State {
	state, err := c.State(c.t.Context(), c.key)
	must(c.t, err)
	return state
}

func must(t testing.TB, err error) {
	t.Helper()
	check(t, err == nil, "%v", err)
}

func check(t testing.TB, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Fatalf(format, args...)
	}
}
