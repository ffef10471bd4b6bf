// Package gateway puts Pulsegate together, and starts and ends its parts in order.
//
// The command gateway is a thin shell around it; a Go program can do the same
// and add tools, heartbeat strategies, models and chat apps of its own.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/agentloop/natsbus"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/api"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
	"github.com/pulsegate/pulsegate/gateway/internal/quota"
	"github.com/pulsegate/pulsegate/gateway/internal/sharedfs"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/postgres"
	"github.com/pulsegate/pulsegate/session/sqlite"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/mcp"
	"github.com/pulsegate/pulsegate/tools/memory"
)

// farewell is how long clients get to take their last frames at a shutdown.
const farewell = 2 * time.Second

// Options are what a Go program can add to a config. The zero value adds nothing.
type Options struct {
	Tools      []tools.Tool                  // for every user, in each agent whose tools list allows them
	Strategies map[string]heartbeat.Strategy // by agent
	Model      runner.Model                  // for the agents that the config gives none, in place of the demo
	Channels   []channel.Channel
	Log        *slog.Logger
}

// Gateway is one node. [Gateway.Run] must be called once, and releases all that [New] has opened.
type Gateway struct {
	opts     Options
	token    string
	listener net.Listener
	store    session.Store
	bus      *natsbus.Bus     // nil on a single machine
	folders  *sharedfs.Member // nil on a single machine
	ledger   *ledger
	quota    *quota.Keeper
	zones    *zones
	index    *search.Index
	saver    *memory.Saver
	mcp      *mcp.Pool
	wake     *heartbeat.Service
	channels *delivery.Hub
	loop     *agentloop.Loop // from Run on

	setup atomic.Pointer[setup]

	reloading sync.Mutex
	ended     bool
}

// New opens the store, begins to listen and starts the MCP servers. No turn runs before Run.
func New(ctx context.Context, cfg *config.Config, opts Options) (_ *Gateway, err error) {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	g := &Gateway{opts: opts, mcp: mcp.NewPool(MCPTokenDir(cfg), opts.Log)}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.release())
		}
	}()
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if g.store, err = openStore(ctx, cfg, opts.Log); err != nil {
		return nil, err
	}
	if g.token, err = cfg.OwnerToken(true); err != nil {
		return nil, err
	}
	if cfg.Cluster != nil {
		if g.bus, err = natsbus.Connect(cfg.Cluster.NATS, opts.Log); err != nil {
			return nil, err
		}
		shared := sharedfs.Config{Store: g.store, Folders: g.sharedFolders(cfg), Lease: cfg.Cluster.Lease, Log: opts.Log}
		if g.folders, err = sharedfs.Join(ctx, shared); err != nil {
			return nil, err
		}
	}
	if g.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen); err != nil {
		return nil, fmt.Errorf("%w; the config's listen sets another address", err)
	}
	if g.channels, err = g.newChannels(cfg); err != nil {
		return nil, err
	}
	g.zones, g.index, g.saver = g.newZones(), g.newIndex(cfg), g.newSaver()
	g.ledger, g.quota = newLedger(g.store, opts.Log), g.newQuota()
	g.wake = g.newWake()
	if err := g.apply(cfg); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Gateway) sharedFolders(cfg *config.Config) sharedfs.Folders {
	return sharedfs.FoldersOf(cfg, len(g.opts.Channels) > 0)
}

// OpenStore opens the store that a config names.
func OpenStore(ctx context.Context, cfg *config.Config) (session.Store, error) {
	return openStore(ctx, cfg, slog.Default())
}

func openStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (store session.Store, err error) {
	if cfg.Cluster != nil {
		store, err = postgres.Open(ctx, cfg.Cluster.Postgres, cfg.Cluster.Lease, postgres.WithLogger(log))
	} else {
		store, err = sqlite.Open(ctx, cfg.DataDir, sqlite.WithLogger(log))
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

// MCPTokenDir is where the logins to MCP servers are kept.
func MCPTokenDir(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "mcp") }

// URL is where this machine reaches the gateway.
func (g *Gateway) URL() string {
	address, scheme := *g.listener.Addr().(*net.TCPAddr), "http://"
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if g.setup.Load().Config.TLS != nil {
		scheme = "https://"
	}
	return scheme + address.String()
}

// Token is the owner's token.
func (g *Gateway) Token() string { return g.token }

// Demo reports whether the built-in demo stands in for a model.
func (g *Gateway) Demo() bool { return g.setup.Load().Demo }

// Run takes up unfinished work and serves until ctx ends, then shuts down in
// order. Closing hurry, which may be nil, ends the grace period for running turns.
func (g *Gateway) Run(ctx context.Context, hurry <-chan struct{}) (err error) {
	log, metrics := g.opts.Log, api.NewMetrics()
	g.reloading.Lock()
	g.loop = agentloop.New(g.loopConfig(metrics))
	g.reloading.Unlock()
	edge := api.New(api.Parts{Policy: g.policy, Loop: g.loop, Store: g.store, Search: g.index, Wake: g.wake, MCP: g.mcp, Channels: g.channels, Quota: g.quota, Metrics: metrics, Log: log})
	stopIndexing, stopSaving, stopZones := background(g.index.Run), background(g.saver.Run), background(g.followZones)
	stopWaking := background(func(ctx context.Context) { g.wake.Run(ctx, g.loop) })
	stopChannels := background(func(ctx context.Context) { g.channels.Run(ctx, g.loop) })
	server := g.serve(edge)
	log.Info("serving", "url", g.URL())
	select {
	case <-ctx.Done():
	case err = <-server.failed:
	}

	log.Info("shutting down")
	g.loop.Drain()
	stopWaking()

	grace, cancel := context.WithTimeout(context.Background(), g.setup.Load().Config.ShutdownGrace)
	defer cancel()
	stopHurry := background(func(ctx context.Context) {
		select {
		case <-hurry:
			cancel()
		case <-ctx.Done():
		}
	})
	g.loop.EndTurns(grace)
	stopHurry()

	last, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	var clients sync.WaitGroup
	clients.Go(stopChannels)
	clients.Go(func() { edge.CloseWebSockets(last) })
	clients.Go(func() { server.close(last) })
	clients.Wait()

	stopSaving()
	stopZones()
	g.loop.Shutdown()
	stopIndexing()
	edge.Wait()
	return errors.Join(err, g.release())
}

// release closes what New has opened: MCP servers first, the store last.
func (g *Gateway) release() error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	g.ended = true
	g.mcp.Close()
	proc.Drain()
	if s := g.setup.Load(); s != nil {
		s.close()
	}
	if g.listener != nil {
		g.listener.Close()
	}
	if g.folders != nil {
		g.folders.Close()
	}
	if g.bus != nil {
		g.bus.Close()
	}
	if g.store == nil {
		return nil
	}
	return g.store.Close()
}

func (g *Gateway) loopConfig(metrics *api.Metrics) agentloop.Config {
	cfg := g.setup.Load().Config
	loop := agentloop.Config{
		Store:           g.quota.Meter(g.index.Watched()),
		Agent:           g.agentOnceSaved,
		Prepare:         g.prepare,
		Report:          heartbeat.Report,
		Deleting:        g.deleting,
		Admit:           g.rateLimit(),
		MaxTurns:        cfg.MaxConcurrentTurns,
		MaxTurnsPerUser: cmp.Or(cfg.MaxTurnsPerUser, (cfg.MaxConcurrentTurns+3)/4),
		ApprovalTimeout: cfg.Tools.ApprovalTimeout,
		Commands:        slices.Concat(g.commands(), g.memoryCommands(), g.channels.Commands(), []agentloop.Command{hostsCommand(egress.Approvals{Records: g.store})}),
		Status:          g.quota.Status,
		Observer:        observer{metrics, g.saver},
		Log:             g.opts.Log,
	}
	if g.bus != nil {
		loop.Bus, loop.Sweep = g.bus, min(time.Second, cfg.Cluster.Lease/4)
	}
	return loop
}

// prepare completes an input before it is stored.
func (g *Gateway) prepare(ctx context.Context, in *agentloop.Input) error {
	g.wake.Prepare(in) // first, since it can change the agent
	if err := g.admitToDisk(ctx, in); err != nil {
		return err
	}
	if err := g.prepareZone(ctx, in); err != nil {
		return err
	}
	return g.files().Prepare(ctx, in)
}

// deleting removes what a session has outside its log.
func (g *Gateway) deleting(ctx context.Context, head session.Head) error {
	if err := g.wake.Deleting(ctx, head); err != nil {
		return err
	}
	if head.Agent == "" { // it has had no turn
		return nil
	}
	workspace := g.setup.Load().Config.Workspace(head.Key.User, head.Agent)
	return errors.Join(tools.RemoveOutput(workspace, head.Key), g.files().Remove(ctx, head, workspace))
}

type observer struct {
	*api.Metrics
	saver *memory.Saver
}

func (o observer) Stored(key session.Key, e *session.Event) {
	o.Metrics.Stored(key, e)
	o.saver.Stored(key, e)
}

// background starts run. The function that it returns ends run's context and waits for it.
func background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
