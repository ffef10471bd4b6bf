package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/pulsegate/pulsegate/tools"
)

// buildTools makes the offered tools from the listing. The caller holds s.mu.
func (s *server) buildTools() {
	names := namer{s.name, s.peers, map[string]bool{listResources: true, readResource: true}}
	group := &tools.Group{Name: s.name, Instructions: s.listing.instructions}
	s.tools = nil
	for _, listed := range s.listing.tools {
		if !s.config.offers(listed.Name) {
			continue
		}
		s.tools = append(s.tools, tools.Tool{
			Name:        names.name(listed.Name),
			Description: listed.Description,
			Schema:      func() json.RawMessage { return listed.InputSchema },
			Concurrent:  listed.Annotations.ReadOnlyHint == true && s.config.overlaps(listed.Name),
			Group:       group,
			Run: func(ctx context.Context, call tools.Call) (tools.Result, error) {
				return s.pool.callTool(ctx, call, s.name, listed.Name)
			},
		})
	}
}

func (c ServerConfig) overlaps(tool string) bool { return !c.Serial && !matches(c.Approve, tool) }

func (p *Pool) callTool(ctx context.Context, call tools.Call, server, tool string) (tools.Result, error) {
	s, err := p.admit(ctx, call, server, tool)
	if err != nil {
		return tools.Result{}, err
	}
	var result callResult
	err = s.ask(ctx, &result, func(ctx context.Context, conn *connection) error {
		token, forget := conn.progress.watch(call.Host.Progress)
		defer forget()
		_, err := conn.client.CallTool(ctx, mcp.CallToolRequest{
			Params: mcp.CallToolParams{Name: tool, Arguments: call.Args, Meta: &mcp.Meta{ProgressToken: token}},
		})
		return err
	})
	if err != nil {
		return tools.Result{}, err
	}
	rendered, err := result.render()
	if own := s.config.ownFolder(); own != "" {
		rendered.Text = handOver(rendered.Text, own, call.Workspace)
	}
	return rendered, err
}

// admit returns the server for a call, once any approval is given. It goes by
// the present config, since a turn can hold tools from before a reload.
func (p *Pool) admit(ctx context.Context, call tools.Call, server, tool string) (*server, error) {
	s, err := p.offering(server, tool)
	if err != nil || !matches(s.config.Approve, tool) {
		return s, err
	}
	if _, err := call.Host.Ask(ctx, tools.Question{}); err != nil {
		return nil, err
	}
	return p.offering(server, tool)
}

func (p *Pool) offering(name, tool string) (*server, error) {
	servers := p.current()
	i := slices.IndexFunc(servers, func(s *server) bool { return s.name == name })
	if i < 0 || !servers[i].config.offers(tool) {
		return nil, fmt.Errorf("MCP server %s no longer offers %s", name, tool)
	}
	return servers[i], nil
}

// ask makes a request in its turn and within the time-out, and decodes the result.
func (s *server) ask(ctx context.Context, result any, send request) error {
	if s.config.Serial {
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	limit := cmp.Or(s.config.CallTimeout, defaultCallTimeout)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	raw, again, err := s.try(timed, send)
	if again {
		raw, _, err = s.try(timed, send)
	}
	switch {
	case err == nil:
		return decode(raw, result)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case timed.Err() != nil:
		return fmt.Errorf("MCP server %s: no answer within %v (call_timeout); the call may have taken effect", s.name, limit)
	}
	return fmt.Errorf("MCP server %s: %s", s.name, s.explain(err))
}

// try sends a request once. It asks to go again only if the connection was
// found dead and the request is known not to have run.
func (s *server) try(ctx context.Context, send request) (result json.RawMessage, again bool, err error) {
	conn, err := s.connection(ctx)
	if err != nil {
		return nil, false, err
	}
	var e exchange
	err = e.do(ctx, conn, send)
	s.noteLogin(conn, err)
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return e.result, false, err
	}
	if !conn.local && !e.taken.Load() && conn.lost(ctx) {
		conn.end(err)
		return nil, true, err
	}
	conn.stale.raise()
	if _, unanswered := errors.AsType[*transport.Error](err); unanswered && (conn.local || e.taken.Load()) {
		err = fmt.Errorf("%s; the call may have taken effect", s.explain(cmp.Or(context.Cause(conn.ctx), err)))
	}
	return nil, false, err
}

// noteLogin shows in the status when a server lists its tools to anyone and wants a login only for calls.
func (s *server) noteLogin(conn *connection, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == conn && (err == nil || errors.Is(err, errLogin)) {
		s.err = err
	}
}
