package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/fakemodel"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
)

const token = "owner-token-0123456789"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a gateway behind a relay, which keeps one address across restarts and can cut connections.
type world struct {
	*client.Client
	t       *testing.T
	cfg     *config.Config
	address string
	// drain begins the gateway's shutdown, and stop completes it.
	drain, stop func()

	mu      sync.Mutex
	backend string
	budget  func() int64 // bytes that each new connection lets through to the client
}

func newWorld(t *testing.T) *world {
	model := httptest.NewServer(&fakemodel.Model{})
	t.Cleanup(model.Close)
	t.Cleanup(proc.Drain)
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, "listen: 127.0.0.1:0\ndata_dir: data\nshutdown_grace: 1m\n"+
		"tools: {exec: {mode: ask}}\nmodel: {name: fake, base_url: %q}", model.URL), 0o600))
	cfg, err := config.Load(path)
	must(t, err)
	cfg.Token = token
	w := &world{t: t, cfg: cfg, budget: func() int64 { return 1 << 40 }}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var relays sync.WaitGroup
	relays.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			relays.Go(func() { w.relay(conn) })
		}
	})
	w.address = "http://" + listener.Addr().String()
	w.Client, err = client.New(w.address+"/", token, nil)
	must(t, err)
	w.start()
	t.Cleanup(func() { w.Close(); w.stop(); listener.Close(); relays.Wait() })
	return w
}

func (w *world) start() {
	g, err := gateway.New(w.t.Context(), w.cfg, gateway.Options{Tools: askingTools, Log: slog.New(slog.DiscardHandler)})
	must(w.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	hurry, done := make(chan struct{}), make(chan error)
	go func() { done <- g.Run(ctx, hurry) }()
	w.drain, w.stop = cancel, sync.OnceFunc(func() { cancel(); close(hurry); must(w.t, <-done) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backend = strings.TrimPrefix(g.URL(), "http://")
}

func (w *world) relay(front net.Conn) {
	defer front.Close()
	w.mu.Lock()
	backend, budget := w.backend, w.budget()
	w.mu.Unlock()
	back, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	var up sync.WaitGroup
	up.Go(func() { _, _ = io.Copy(back, front); back.Close() })
	_, _ = io.CopyN(front, back, budget)
	front.Close()
	up.Wait()
}

func (w *world) open(opts client.Options) *client.Session {
	s, err := w.Open(w.t.Context(), opts)
	must(w.t, err)
	w.t.Cleanup(s.Close)
	return s
}

func until(t *testing.T, s *client.Session, kind session.Type) *client.Frame {
	t.Helper()
	for patience := time.After(time.Minute); ; {
		select {
		case f, open := <-s.Frames():
			if !open {
				t.Fatalf("the session ended before a %s: %v", kind, s.Err())
			} else if f.Type == kind {
				return f
			}
		case <-patience:
			t.Fatalf("no %s came", kind)
		}
	}
}

func ask(t *testing.T, s *client.Session, text, want string, watch func(*client.Frame, session.Answer)) {
	t.Helper()
	if answer, err := s.Ask(t.Context(), text, nil, watch); err != nil || answer.Status != session.StatusDone || !strings.Contains(answer.Text, want) {
		t.Fatalf("%q: %+v, %v", text, answer, err)
	}
}

func TestAsk(t *testing.T) {
	s := newWorld(t).open(client.Options{})
	ask(t, s, "@say[hello]", "hello", nil)
	ask(t, s, "/status", "Session main", nil)
	ask(t, s, `@call[{"name":"exec","args":{"command":"echo $((6*7))"}}]`, "42", func(f *client.Frame, _ session.Answer) {
		if f.Type == session.TypeApproval {
			must(t, s.Approve(f.Call, true))
		}
	})
	_, err := s.Ask(t.Context(), " ", nil, nil)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "bad_request" {
		t.Errorf("an empty message: %v", err)
	}
	if _, err := s.Send(client.Message{Text: strings.Repeat("x", client.MaxFrame)}); !errors.Is(err, session.ErrInvalid) {
		t.Errorf("a message that is too long: %v", err)
	}
}

func TestCutConnectionsLoseAndDoubleNothing(t *testing.T) {
	w, cuts := newWorld(t), int64(0)
	w.mu.Lock()
	w.budget = func() int64 { cuts++; return 600 + cuts*97%500 }
	w.mu.Unlock()
	s := w.open(client.Options{})
	var seq, messages, drops int64
	for i := range 10 {
		ask(t, s, fmt.Sprintf("@say[answer %d]", i), fmt.Sprint("answer ", i), func(f *client.Frame, _ session.Answer) {
			if f.Stored() {
				if seq++; f.Seq != seq {
					t.Fatalf("event %d came in place of %d", f.Seq, seq)
				}
			}
			switch f.Type {
			case session.TypeMessage:
				messages++
			case client.TypeDisconnected:
				drops++
			}
		})
	}
	if messages != 10 || drops < 3 {
		t.Errorf("%d messages over %d lost connections", messages, drops)
	}
}

func TestAMessageRefusedAtShutdownRunsAfterTheRestart(t *testing.T) {
	w := newWorld(t)
	busy, s := w.open(client.Options{Key: "busy"}), w.open(client.Options{})
	_, err := busy.Send(client.Message{Text: "@hang[]"}) // holds the grace period open
	must(t, err)
	until(t, busy, session.TypeDelta)
	busy.Close()
	for w.drain(); err == nil; {
		_, err = w.Post(t.Context(), "probe", client.Message{Text: "are you there?"})
	}
	restart := sync.OnceFunc(func() { w.stop(); w.start() })
	ask(t, s, "@say[later]", "later", func(f *client.Frame, _ session.Answer) {
		if f.Retrying {
			restart()
		}
	})
}

func TestADeletedSessionStartsOver(t *testing.T) {
	w := newWorld(t)
	s := w.open(client.Options{})
	ask(t, s, "old", "ok", nil)
	must(t, w.Delete(t.Context(), "main"))
	other := w.open(client.Options{})
	ask(t, other, "new", "ok", nil)
	ask(t, other, "newer", "ok", nil) // past the old seq, while s is yet to read on
	if ready, first := until(t, s, client.TypeReady), until(t, s, session.TypeMessage); !ready.Restarted || first.Text != "new" {
		t.Errorf("%+v, then %+v", ready, first)
	}
	if f := until(t, w.open(client.Options{History: 4}), session.TypeMessage); f.Text != "newer" {
		t.Errorf("the history begins with %q", f.Text)
	}
}

func TestSessionEnds(t *testing.T) {
	w := newWorld(t)
	impatient, patient := w.open(client.Options{GiveUp: time.Millisecond}), w.open(client.Options{})
	w.stop()
	if _, err := impatient.Ask(t.Context(), "hi", nil, nil); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("with no gateway: %v", err)
	}
	w.cfg.Token = "another-token-0123456789"
	w.start()
	_, err := patient.Ask(t.Context(), "hi", nil, nil)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "unauthorized" {
		t.Errorf("with a token that no longer counts: %v", err)
	}
}

func TestHTTP(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	keys := []string{"..", "a/b ?#%", "é"}
	for _, key := range keys {
		_, err := w.Post(ctx, key, client.Message{Text: key})
		must(t, errors.Join(err, w.Stop(ctx, key)))
		var texts []string
		for e, err := range w.Events(ctx, key, 0) {
			must(t, err)
			texts = append(texts, e.Text)
		}
		if texts[0] != key {
			t.Errorf("session %q holds %q", key, texts)
		}
	}
	var archive bytes.Buffer
	must(t, errors.Join(w.Export(ctx, &archive, keys[1]), w.Delete(ctx, keys[1])))
	if _, err := w.Info(ctx, keys[1]); err == nil {
		t.Error("the deleted session is still there")
	}
	if imported, err := w.Import(ctx, &archive); err != nil || len(imported) != 1 {
		t.Errorf("imported %v, %v", imported, err)
	}
	var listed []string
	for info, err := range w.Sessions(ctx) {
		must(t, err)
		listed = append(listed, info.Key)
	}
	if slices.Sort(listed); !slices.Equal(listed, keys) {
		t.Errorf("listed %q", listed)
	}
}
