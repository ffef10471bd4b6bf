//go:build linux

package soak_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/proc"
)

// world is what a test's gateways share: a model, an MCP server and a workspace.
// Each command and MCP call leaves its mark in the workspace's file "ran".
type world struct {
	t         testing.TB
	model     *fakemodel.Model
	server    *httptest.Server
	workspace string

	down, silent atomic.Bool // the provider is
	retries      atomic.Int64
	failed       sync.Map // the flaky messages that have had their failure
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, workspace: t.TempDir()}
	w.model = &fakemodel.Model{Intercept: w.intercept}
	w.listen(gt.OwnLoopback() + ":0")
	t.Cleanup(w.close)
	return w
}

func (w *world) listen(address string) {
	routes := http.NewServeMux()
	routes.Handle("/v1/", w.model)
	routes.Handle("/mcp", server.NewStreamableHTTPServer(desk(w.workspace).server(), server.WithStateLess(true)))
	listener, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", address)
	gt.Must(w.t, err)
	w.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	w.server.Start()
}

func (w *world) close() {
	w.server.CloseClientConnections()
	w.server.Close()
}

func hasSandbox() bool {
	_, err := proc.Sandboxing()
	return err == nil
}

// prepare returns a gateway that is yet to run. The context window is small, so that sessions compact often.
// Commands run in the default mode, unless that would have to ask for want of a sandbox.
func (w *world) prepare(extras ...M) *gt.Gateway {
	config := M{
		"model":      M{"base_url": w.server.URL + "/v1", "context_window": 12000},
		"tools":      M{"approval_timeout": "2s"},
		"mcpServers": M{"desk": w.remote()},
	}
	for _, extra := range extras {
		maps.Copy(config, extra)
	}
	g := gt.New(w.t, config)
	if hasSandbox() {
		delete(g.Config["tools"].(M), "exec")
	}
	g.Model, g.Workspace = w.model, w.workspace
	g.Config["agents"].(M)["default"].(M)["workspace"] = w.workspace
	return g
}

func (w *world) remote() M {
	return M{"url": w.server.URL + "/mcp", "type": "http", "approve": []string{"guarded"}}
}

// local is the config that adds an MCP server on stdio. That keeps one process of stubborn
// in a session of its own, and turns into another when its input ends.
func (w *world) local(stubborn gt.Sleeper) M {
	self, err := os.Executable()
	gt.Must(w.t, err)
	script := fmt.Sprintf(`setsid %s & "$0"; exec %[1]s`, stubborn)
	local := M{"command": "sh", "args": []string{"-c", script, self}, "env": M{playDesk: w.workspace}}
	return M{"mcpServers": M{"desk": w.remote(), "local": local}}
}

func (w *world) start(extras ...M) *gt.Gateway {
	g := w.prepare(extras...)
	g.Run()
	return g
}

// Words that make the model hold up a turn.
const endlessSummary, longRetry = "endless-summary", "long-retry"

func (w *world) intercept(out http.ResponseWriter, req fakemodel.Request) bool {
	last := req.Messages[len(req.Messages)-1].Text()
	switch {
	case w.down.Load():
		fakemodel.Fail(out, http.StatusServiceUnavailable, "overloaded", "closed for repairs")
	case w.silent.Load(), len(req.Tools) == 0 && strings.Contains(last, endlessSummary):
		<-req.Left
	case strings.HasSuffix(last, longRetry):
		out.Header().Set("Retry-After", "55") // longer than a test's patience
		fakemodel.Fail(out, http.StatusTooManyRequests, "rate_limited", "come back later")
	case len(req.Tools) == 0: // a summary, slow enough for a fault to hit it
		time.Sleep(30 * time.Millisecond)
		reply := fakemodel.NewReply(out, req)
		reply.Text("They talked.")
		reply.Finish()
	case strings.Contains(last, "flaky") && !strings.Contains(last, "@call"):
		if _, again := w.failed.LoadOrStore(last, true); again {
			return false
		}
		w.retries.Add(1)
		reply := fakemodel.NewReply(out, req)
		reply.Text("an answer that breaks off")
		reply.Flush()
		panic(http.ErrAbortHandler)
	default:
		return false
	}
	return true
}
