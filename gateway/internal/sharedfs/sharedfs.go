// Package sharedfs makes sure that the nodes of a cluster share their workspaces.
//
// For each folder, a record in the store lists the members: the nodes that are
// known to share it. The first node becomes a member unasked. Each later one
// creates a probe, an empty file with a new name, and a member that sees the
// probe admits it. So a copy of a folder does not pass for the folder, and
// nothing stays in a workspace for an agent to delete.
package sharedfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	defaultPatience = 10 * time.Second
	watchInterval   = 500 * time.Millisecond // how soon a member answers
	joinInterval    = 50 * time.Millisecond  // how soon a starting node reads the answer
)

// ErrNotShared means that no member has seen this node's probes.
var ErrNotShared = errors.New("the nodes of a cluster must share their workspaces")

// Config is what a node joins with.
type Config struct {
	Store   session.Store
	Folders Folders
	Lease   time.Duration // how long a dead node may pass for a live one
	// Patience is how long a new file may stay invisible to other nodes, as on
	// a network file system that caches lookups. 0 means 10 s.
	Patience time.Duration
	Log      *slog.Logger
}

// Member is a node that shares its folders, and that checks those of later nodes.
type Member struct {
	cfg     Config
	host    string
	folders atomic.Pointer[Folders]
	stop    context.CancelFunc
	running sync.WaitGroup

	// These belong to Join, and then to watch.
	checked  Folders             // as of the last step
	attempts map[string]*attempt // by the folder's name
	readOnly map[string]bool     // by path
}

// Join returns once each folder is known to be the one that the live nodes use,
// or with [ErrNotShared]. If no member answers, it waits for their leases to end.
func Join(ctx context.Context, cfg Config) (*Member, error) {
	cfg.Patience = cmp.Or(cfg.Patience, defaultPatience)
	host, _ := os.Hostname() // only for messages
	m := &Member{cfg: cfg, host: host, attempts: map[string]*attempt{}, readOnly: map[string]bool{}}
	m.Update(cfg.Folders)
	if err := m.join(ctx); err != nil {
		m.endAttempts()
		return nil, err
	}
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	m.running.Go(func() { m.watch(ctx) })
	return m, nil
}

// Update replaces the folders. Those that are new or have moved are checked in
// the background, and an error is logged for as long as one is not shared.
func (m *Member) Update(folders Folders) { m.folders.Store(&folders) }

// Close stops answering. The node stays a member until its lease ends.
func (m *Member) Close() {
	m.stop()
	m.running.Wait()
	m.endAttempts()
}

func (m *Member) join(ctx context.Context) error {
	slow := time.AfterFunc(2*watchInterval, func() {
		m.cfg.Log.Info("waiting for another node to see this one's workspaces, or for the leases of dead nodes to end")
	})
	defer slow.Stop()
	for {
		switch err := m.step(ctx); {
		case errors.Is(err, session.ErrLeaseLost): // the store is taking a new one
		case errors.Is(err, ErrNotShared):
			return err
		case err != nil:
			return fmt.Errorf("checking the workspaces: %w", err)
		case len(m.attempts) == 0:
			return nil
		}
		wait.Sleep(ctx, joinInterval) // the next step reports the end of ctx
	}
}

// watch answers other nodes. It also joins again after an update, and after an
// outage, since membership ends with the lease.
func (m *Member) watch(ctx context.Context) {
	for wait.Sleep(ctx, watchInterval) {
		if err := m.step(ctx); errors.Is(err, ErrNotShared) {
			m.cfg.Log.Error("memory and files differ between nodes", "error", err)
		} else if err != nil {
			m.cfg.Log.Debug("cannot check the workspaces", "error", err) // the store reports its own outage
		}
	}
}
