//go:build cluster

package sharedfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/internal/sharedfs"
	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/postgres"
)

const lease, patience = 2 * time.Second, 2 * time.Second

// cluster is a database that nodes join.
type cluster struct {
	*testing.T
	url string

	mu  sync.Mutex
	log bytes.Buffer
}

func (c *cluster) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(p)
}

func (c *cluster) logged(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.log.String(), text)
}

type node struct {
	*sharedfs.Member
	store session.Store
}

func (c *cluster) joinAll(folders sharedfs.Folders) (node, error) {
	store, err := postgres.Open(c.Context(), c.url, lease)
	if err != nil {
		return node{}, err
	}
	c.Cleanup(func() { store.Close() })
	log := slog.New(slog.NewTextHandler(c, nil))
	member, err := sharedfs.Join(c.Context(), sharedfs.Config{Store: store, Folders: folders, Lease: lease, Patience: patience, Log: log})
	if err == nil {
		c.Cleanup(member.Close)
	}
	return node{member, store}, err
}

func (c *cluster) join(path string) (node, error) {
	return c.joinAll(sharedfs.Folders{"workspaces": path})
}

func (c *cluster) admits(path string) node {
	c.Helper()
	n, err := c.join(path)
	gt.Must(c, err)
	return n
}

func (c *cluster) refuses(path string, causes ...string) {
	c.Helper()
	_, err := c.join(path)
	gt.Check(c, errors.Is(err, sharedfs.ErrNotShared), "joining with %s: got %v, want a refusal", path, err)
	for _, cause := range causes {
		gt.Check(c, strings.Contains(err.Error(), cause), "the refusal lacks %q: %v", cause, err)
	}
}

func (c *cluster) isEmpty(path string) {
	c.Helper()
	entries, err := os.ReadDir(path)
	gt.Check(c, len(entries) == 0, "left in the folder: %v, %v", entries, err)
}

// every calls f again and again until the test ends.
func (c *cluster) every(interval time.Duration, f func()) {
	ctx, cancel := context.WithCancel(c.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for wait.Sleep(ctx, interval) {
			f()
		}
	})
	c.Cleanup(func() { cancel(); running.Wait() })
}

// The cases run side by side, since they mostly wait.
func TestJoin(t *testing.T) {
	server := pgtest.Start(t)
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, run := range map[string]func(c *cluster, here, there string){
		"one folder under two paths": func(c *cluster, here, there string) {
			gt.Must(c, os.Symlink(here, there+"/link"))
			c.admits(here)
			c.admits(there + "/link")
			c.isEmpty(here)
		},
		"two folders": func(c *cluster, here, there string) {
			c.admits(here)
			c.refuses(there, "workspaces: ", here, there, "every node mounts")
			c.isEmpty(there)
		},
		"a folder that only the later nodes use": func(c *cluster, here, there string) {
			_, err := c.joinAll(sharedfs.Folders{"agents.a.workspace": c.TempDir()})
			gt.Must(c, err)
			c.admits(here)
			c.refuses(there, here)
		},
		"nodes that start at once": func(c *cluster, _, _ string) {
			var admitted atomic.Int32
			var nodes sync.WaitGroup
			for range 4 {
				nodes.Go(func() {
					if _, err := c.join(c.TempDir()); err == nil {
						admitted.Add(1)
					} else if !errors.Is(err, sharedfs.ErrNotShared) {
						c.Error(err)
					}
				})
			}
			nodes.Wait()
			gt.Check(c, admitted.Load() == 1, "%d nodes with folders of their own were admitted, want 1", admitted.Load())
		},
		"a dead node's lease is waited out": func(c *cluster, here, there string) {
			dead := c.admits(here)
			dead.Close()
			var ended atomic.Bool
			c.every(lease, func() { ended.Store(true); dead.store.Close() })
			c.admits(there)
			gt.Check(c, ended.Load(), "admitted while the other node's lease still ran")
		},
		"a dead node delays nobody while another answers": func(c *cluster, here, _ string) {
			silent := c.admits(here)
			c.admits(here)
			silent.Close()
			c.admits(here)
		},
		"a live node that never answers": func(c *cluster, here, _ string) {
			c.admits(here).Close()
			c.refuses(here, "no running node has said")
		},
		"an agent deletes the folder with a probe in it": func(c *cluster, here, _ string) {
			c.admits(here)
			var deleted atomic.Bool
			c.every(time.Millisecond, func() {
				if entries, _ := os.ReadDir(here); len(entries) > 0 && !deleted.Swap(true) {
					os.RemoveAll(here)
				}
			})
			c.admits(here)
		},
		"a file system that shows new files late": func(c *cluster, here, there string) {
			c.admits(here)
			c.every(patience/2, func() {
				entries, _ := os.ReadDir(there)
				for _, entry := range entries {
					_ = os.WriteFile(filepath.Join(here, entry.Name()), nil, 0o600)
				}
			})
			c.admits(there)
		},
		"a folder that cannot be written": func(c *cluster, here, there string) {
			c.admits(here)
			gt.Must(c, os.WriteFile(there+"/file", nil, 0o600))
			c.admits(there + "/file/below")
			gt.Check(c, c.logged("cannot write to a workspace"), "no warning was logged")
		},
		"a reload that moves the folder": func(c *cluster, here, there string) {
			a, b := c.admits(here), c.admits(here)
			a.Update(sharedfs.Folders{"workspaces": there})
			gt.Eventually(c, "the difference is logged", func() bool { return c.logged("differ between nodes") })
			b.Update(sharedfs.Folders{"workspaces": there})
			c.admits(there)
		},
	} {
		url := server.Database(t)
		cases.Go(func() {
			t.Run(name, func(t *testing.T) { run(&cluster{T: t, url: url}, t.TempDir(), t.TempDir()) })
		})
	}
}

func TestMembershipOutlastsAnOutage(t *testing.T) {
	server := pgtest.Start(t)
	c, here := &cluster{T: t, url: server.Database(t)}, t.TempDir()
	first := c.admits(here)
	old := first.store.Lease()
	server.Stop()
	gt.Eventually(t, "the lease ends", old.Expired)
	gt.Must(t, server.Restart())
	gt.Eventually(t, "the node is a member under its new lease", func() bool {
		records, _ := first.store.Scan(t.Context(), "")
		now := first.store.Lease().Node
		return now != old.Node && len(records) == 1 && bytes.Contains(records[0].Value, fmt.Appendf(nil, "[%d]", now))
	})
	c.refuses(t.TempDir(), here)
}
