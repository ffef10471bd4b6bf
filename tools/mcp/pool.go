// Package mcp offers the tools of Model Context Protocol servers.
//
// A [Pool] keeps one connection to each server, over stdio, streamable HTTP or
// SSE, and makes it again when it breaks. A call that may have reached its
// server is never sent twice. [Login] gets the token for a server that uses OAuth.
package mcp

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/tools"
)

// startGrace is how long after its start a server can hold up a turn.
const startGrace = 4 * time.Second

// Pool runs MCP servers for all sessions. It is safe for concurrent use.
type Pool struct {
	tokenDir string
	log      *slog.Logger
	running  sync.WaitGroup

	mu            sync.Mutex
	closed        bool
	confine       Confiner
	servers       []*server               // by name; replaced, never changed
	resourceTools map[string][]tools.Tool // by the servers that they reach
}

// NewPool returns a pool with no servers. It finds the tokens of [Login] in tokenDir.
func NewPool(tokenDir string, log *slog.Logger) *Pool {
	return &Pool{tokenDir: tokenDir, log: log}
}

// UseSandbox says how to confine the servers whose entries ask for it. Until then they do not start.
func (p *Pool) UseSandbox(confine Confiner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confine = confine
}

// Update makes configs the pool's servers and returns at once. Servers whose
// entries are unchanged keep running; the others are started, restarted or ended.
func (p *Pool) Update(configs map[string]ServerConfig) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	retired := map[string]*server{}
	for _, s := range p.servers {
		retired[s.name] = s
	}
	names := slices.Sorted(maps.Keys(configs))
	p.servers, p.resourceTools = nil, map[string][]tools.Tool{}
	for _, name := range names {
		s, config := retired[name], configs[name].Native()
		config.place = place{p, name}
		if s != nil && reflect.DeepEqual(s.config, config) {
			delete(retired, name)
		} else {
			s = startServer(p, name, config, s)
		}
		s.setPeers(names)
		p.servers = append(p.servers, s)
	}
	for _, s := range retired {
		s.stop()
	}
}

// Tools returns the tools of the allowed servers, ordered by server and name;
// a nil allowed admits all. A server that is down keeps the tools that it last
// had. In a server's first seconds Tools waits for it.
func (p *Pool) Tools(ctx context.Context, allowed func(server string) bool) []tools.Tool {
	var lists [][]tools.Tool
	var withResources []string
	for _, s := range p.current() {
		if allowed != nil && !allowed(s.name) {
			continue
		}
		list, hasResources := s.offer()
		if grace := startGrace - time.Since(s.started); len(list) == 0 && grace > 0 {
			ctx, cancel := context.WithTimeout(ctx, grace)
			_ = await(ctx, s.tried) // the turn goes on without it
			cancel()
			list, hasResources = s.offer()
		}
		lists = append(lists, list)
		if hasResources {
			withResources = append(withResources, s.name)
		}
	}
	return slices.Concat(append(lists, p.toolsForResources(withResources))...)
}

func (p *Pool) toolsForResources(servers []string) []tools.Tool {
	if len(servers) == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(servers, "\x00")
	if p.resourceTools[key] == nil {
		p.resourceTools[key] = resources{p, servers}.tools()
	}
	return p.resourceTools[key]
}

// Wait returns when every server has been tried once, or with the error of ctx.
func (p *Pool) Wait(ctx context.Context) error {
	for _, s := range p.current() {
		if err := await(ctx, s.tried); err != nil {
			return err
		}
	}
	return nil
}

// Close ends all servers side by side, and returns when their processes are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, s := range p.servers {
		s.stop()
	}
	p.closed, p.servers = true, nil
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Pool) current() []*server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.servers
}
