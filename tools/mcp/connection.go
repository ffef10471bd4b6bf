package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/pulsegate/pulsegate/internal/wait"
)

// maxMessage bounds a line from a process, and an HTTP body or event.
const maxMessage = 32 << 20

var errTooLarge = fmt.Errorf("the server sent a message of over %d MiB", maxMessage>>20)

// connection is one life of a server's process, or one session with a remote server.
type connection struct {
	client   *client.Client
	local    bool
	ctx      context.Context // ends with the connection, and says why
	end      context.CancelCauseFunc
	stale    signal // the tools should be listed again
	progress progressRouter
	release  func() // frees what the transport stands on

	instructions string // the server's, for the model; set by the handshake

	mu      sync.Mutex
	closing bool
	tasks   sync.WaitGroup
}

// connect returns a connection whose tools have been listed.
func (s *server) connect(ctx context.Context) (*connection, error) {
	if err := s.config.Validate(); err != nil {
		return nil, err
	}
	via := s.config.via()
	conn, err := s.connectVia(ctx, cmp.Or(via, viaHTTP))
	if !errors.Is(err, transport.ErrLegacySSEServer) {
		return conn, err
	}
	if via == "" {
		if conn, err = s.connectVia(ctx, viaSSE); err == nil || errors.Is(err, errLogin) {
			return conn, err
		}
		return nil, fmt.Errorf("the url works neither as http nor as sse: %w", err)
	}
	return nil, errors.New("the server refused the handshake; check url and headers, or try type sse")
}

func (s *server) connectVia(ctx context.Context, via string) (*connection, error) {
	c := &connection{local: via == viaStdio, stale: make(signal, 1)}
	c.ctx, c.end = context.WithCancelCause(ctx)
	var link transport.Interface
	var err error
	if c.local {
		link, err = c.startProcess(s.config, &s.stderr)
	} else {
		link, err = c.openRemote(s.config, via, s.tokens)
	}
	if err != nil {
		c.end(err)
		return nil, err
	}
	c.client = client.NewClient(wire{link, c})
	c.client.OnNotification(c.notified)
	err = c.within(s.config.startTimeout(), func() error {
		if err := c.shakeHands(); err != nil {
			return err
		}
		return s.refresh(c)
	})
	if err != nil {
		c.end(err)
		c.close()
		return nil, err
	}
	return c, nil
}

// within runs step, and ends the connection if step outlasts the limit.
func (c *connection) within(limit time.Duration, step func() error) error {
	timer := time.AfterFunc(limit, func() { c.end(fmt.Errorf("no answer within %v (start_timeout)", limit)) })
	defer timer.Stop()
	if err := step(); err != nil {
		return cmp.Or(context.Cause(c.ctx), err)
	}
	return nil
}

// shakeHands tries initialize first and server/discover second. The library's
// order would stall or crash the older servers, which are most of them.
func (c *connection) shakeHands() error {
	if err := c.client.Start(c.ctx); err != nil {
		return err
	}
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "pulsegate", Version: version()}
	hello.Params.ProtocolVersion = mcp.LATEST_LEGACY_PROTOCOL_VERSION
	err := c.initialize(hello)
	if _, unanswered := errors.AsType[*transport.Error](err); err == nil || unanswered && !errors.Is(err, transport.ErrLegacySSEServer) {
		return err
	}
	hello.Params.ProtocolVersion = mcp.LATEST_PROTOCOL_VERSION
	if err := c.initialize(hello); err != nil {
		return err
	}
	if mcp.IsModernProtocol(c.client.ProtocolVersion()) {
		c.spawn(c.listen)
	}
	return nil
}

func (c *connection) initialize(hello mcp.InitializeRequest) error {
	result, err := c.client.Initialize(c.ctx, hello)
	if err == nil {
		c.instructions = result.Instructions
	}
	return err
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return cmp.Or(info.Main.Version, "unknown")
}

// listen subscribes to changes, which servers since protocol 2026-07-28 announce only on request.
func (c *connection) listen() {
	can := c.client.GetServerCapabilities()
	tools, resources := can.Tools != nil && can.Tools.ListChanged, can.Resources != nil && can.Resources.ListChanged
	for delays := newBackoff(); (tools || resources) && c.ctx.Err() == nil; {
		// However the subscription ends, the listing shows whether the server is still there.
		_ = c.client.Listen(c.ctx, mcp.SubscriptionFilter{ToolsListChanged: tools, ResourcesListChanged: resources})
		c.stale.raise()
		wait.Sleep(c.ctx, delays.NextBackOff())
	}
}

// lost reports whether the server has gone, or has forgotten this session.
func (c *connection) lost(ctx context.Context) bool {
	err := new(exchange).do(ctx, c, func(ctx context.Context, c *connection) error {
		return c.client.Ping(ctx) //nolint:staticcheck // only the older protocols have sessions to lose
	})
	return isLost(err) && ctx.Err() == nil
}

// notified runs on the goroutine that reads the server's answers, so it must not wait for one.
func (c *connection) notified(n mcp.JSONRPCNotification) {
	switch n.Method {
	case "notifications/tools/list_changed", "notifications/resources/list_changed", "notifications/subscriptions/acknowledged":
		c.stale.raise()
	case "notifications/progress":
		c.progress.deliver(n.Params.AdditionalFields)
	}
}

// spawn runs task on a goroutine that close waits for. It reports false once that is too late.
func (c *connection) spawn(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.tasks.Go(task)
	}
	return !c.closing
}

// close fails the calls in flight, and returns when the server has been let go.
func (c *connection) close() {
	c.end(errStopped)
	_ = c.client.Close() // nothing more could be done for a transport that fails to close
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	c.release()
	c.tasks.Wait()
}
