package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

// flaky is a site that answers some methods with a status of the test's choice.
type flaky struct {
	*site
	failing atomic.Pointer[map[string]int]
}

func newFlaky(t *testing.T) *flaky {
	f := &flaky{site: newSite(t)}
	f.fail(nil)
	return f
}

func (f *flaky) fail(statuses map[string]int) { f.failing.Store(&statuses) }

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &m) // a GET has none
	r.Body = io.NopCloser(bytes.NewReader(body))
	if status, ok := (*f.failing.Load())[m.Method]; ok {
		f.note("failed " + m.Method)
		w.WriteHeader(status)
		return
	}
	f.site.ServeHTTP(w, r)
}

func TestBusyServerKeepsItsCallsAndIsListedLater(t *testing.T) {
	t.Parallel()
	for path, status := range map[string]int{"/mcp": http.StatusTooManyRequests, "/sse": http.StatusServiceUnavailable} {
		f := newFlaky(t)
		b := start(t, mcp.ServerConfig{URL: serve(t, f) + path})
		cancel := b.begin("mcp_s_hang", "{}")
		f.await(t, "tools/call hang", 1)
		f.fail(map[string]int{"tools/list": status})
		b.use("mcp_s_grow", "{}")
		f.await(t, "failed tools/list", 2)
		equal(t, b.state(), mcp.Ready)
		f.fail(nil)
		gt.Eventually(t, "the new tool is offered", func() bool { return slices.Contains(b.names(), "mcp_s_grown") })
		equal(t, cancel(), context.Canceled)
		equal(t, len(f.entries("initialize")), 1)
	}
}

func TestErrorInPlaceOfAListEndsNoCall(t *testing.T) {
	onEachTransport(t, func(t *testing.T, config mcp.ServerConfig, s script) {
		b := start(t, config)
		cancel := b.begin("mcp_s_hang", "{}")
		s.await(t, "tools/call hang", 1)
		b.use("mcp_s_hiccup", "{}")
		gt.Eventually(t, "the new tool is offered", func() bool { return slices.Contains(b.names(), "mcp_s_grown") })
		equal(t, cancel(), context.Canceled)
		equal(t, len(s.entries("initialize")), 1)
	})
}

func TestBusyServerIsNotTakenToHaveLostTheSession(t *testing.T) {
	t.Parallel()
	f := newFlaky(t)
	b := start(t, mcp.ServerConfig{URL: serve(t, f) + "/mcp"})
	f.fail(map[string]int{"tools/call": http.StatusBadRequest, "ping": http.StatusTooManyRequests})
	contains(t, b.fail("mcp_s_look", "{}"), "400")
	equal(t, len(f.entries("initialize")), 1)
}

func TestBusyServerKeepsItsResources(t *testing.T) {
	t.Parallel()
	f := newFlaky(t)
	f.Resources = true
	b := start(t, mcp.ServerConfig{URL: serve(t, f) + "/mcp"})
	f.fail(map[string]int{"resources/list": http.StatusTooManyRequests})
	b.use("mcp_s_grow", "{}")
	gt.Eventually(t, "the new tool is offered", func() bool { return slices.Contains(b.names(), "mcp_s_grown") })
	b.tool("mcp_read_resource")
}

func TestServerThatListsNoMoreIsConnectedAgain(t *testing.T) {
	t.Parallel()
	// A forgotten session is replaced without waiting for start_timeout.
	for status, limit := range map[int]time.Duration{http.StatusNotFound: time.Hour, http.StatusBadRequest: time.Hour, http.StatusBadGateway: time.Second} {
		f := newFlaky(t)
		b := start(t, mcp.ServerConfig{URL: serve(t, f) + "/mcp", StartTimeout: limit})
		gt.Eventually(t, "it is ready", func() bool { return b.state() == mcp.Ready })
		starts := len(f.entries("initialize"))
		f.fail(map[string]int{"tools/list": status})
		_, _ = b.run(t.Context(), b.tool("mcp_s_grow"), "{}") // the new connection may cut off its answer
		f.await(t, "initialize", starts+1)
	}
}
