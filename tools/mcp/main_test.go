package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

const scriptVariable = "FAKE_MCP_SCRIPT"

func TestMain(m *testing.M) {
	var f fake
	if json.Unmarshal([]byte(os.Getenv(scriptVariable)), &f.script) == nil {
		f.serveStdio()
		return
	}
	goleak.VerifyTestMain(m)
}

type servers = map[string]mcp.ServerConfig

// bench is a pool together with the session that calls its tools.
type bench struct {
	*mcp.Pool
	tools.Host
	t        testing.TB
	tokenDir string
	verdict  error // of every approval

	mu    sync.Mutex
	heard []string // approvals, progress and the log
}

func newBench(t testing.TB) *bench {
	b := &bench{t: t, tokenDir: t.TempDir() + "/tokens"}
	b.Pool = mcp.NewPool(b.tokenDir, slog.New(slog.NewTextHandler(b, nil)))
	t.Cleanup(b.Close)
	return b
}

// start returns a bench whose one server, s, has been tried.
func start(t testing.TB, config mcp.ServerConfig) *bench {
	b := newBench(t)
	b.load(servers{"s": config})
	return b
}

func (b *bench) load(configs servers) {
	b.Update(configs)
	gt.Must(b.t, b.Wait(b.t.Context()))
}

func (b *bench) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heard = append(b.heard, string(p))
	return len(p), nil
}

func (b *bench) record() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.heard, "")
}

// caller is the session as one call sees it.
type caller struct {
	*bench
	tool string
}

func (c caller) Progress(text string) { fmt.Fprintln(c, "progress", c.tool, text) }

func (c caller) Ask(context.Context, tools.Question) (tools.Answer, error) {
	fmt.Fprintln(c, "approve", c.tool)
	return tools.Answer{}, c.verdict
}

func (b *bench) names() (names []string) {
	for _, tool := range b.Tools(b.t.Context(), nil) {
		names = append(names, tool.Name)
	}
	return names
}

func (b *bench) tool(name string) tools.Tool {
	b.t.Helper()
	all := b.Tools(b.t.Context(), nil)
	i := slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Name == name })
	if i < 0 {
		b.t.Fatalf("no tool %s in\n%s", name, mcp.Describe(b.Status()))
	}
	return all[i]
}

func (b *bench) run(ctx context.Context, tool tools.Tool, args string) (tools.Result, error) {
	return tool.Run(ctx, tools.Call{Call: session.Call{ID: "1", Name: tool.Name, Args: []byte(args)}, Host: caller{b, tool.Name}})
}

// use makes a call that must succeed.
func (b *bench) use(name, args string) string {
	b.t.Helper()
	result, err := b.run(b.t.Context(), b.tool(name), args)
	gt.Must(b.t, err)
	return result.Text
}

// fail makes a call that must fail, and returns why.
func (b *bench) fail(name, args string) string {
	b.t.Helper()
	result, err := b.run(b.t.Context(), b.tool(name), args)
	if err == nil {
		b.t.Fatalf("%s succeeded with %.100q", name, result.Text)
	}
	return err.Error()
}

// begin starts a call, and returns a function that cancels it and gives its error.
func (b *bench) begin(name, args string) (cancel func() error) {
	tool, done := b.tool(name), make(chan error)
	ctx, stop := context.WithCancel(b.t.Context())
	go func() {
		_, err := b.run(ctx, tool, args)
		done <- err
	}()
	return func() error {
		stop()
		return <-done
	}
}

func (b *bench) state() mcp.State { return b.Status()[0].State }

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.3000q", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.3000q", part, text)
		}
	}
}

func (s script) await(t testing.TB, prefix string, count int) {
	t.Helper()
	gt.Eventually(t, fmt.Sprint(count, " × ", prefix), func() bool { return len(s.entries(prefix)) >= count })
}
