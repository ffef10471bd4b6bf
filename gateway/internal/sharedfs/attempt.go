package sharedfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// attempt is this node's effort to show that it shares one folder.
//
// Each miss adds a probe and keeps the earlier ones. A new name gets past a
// cache that remembers a failed lookup, and past an agent that has deleted the
// others; an old one gets past a cache of the folder's listing, once that expires.
type attempt struct {
	path   string
	probes []string
	asked  time.Time // when the newest probe was made

	missedIn            string
	firstMiss, lastMiss time.Time
}

func (a *attempt) addProbe() error {
	name := ".pulsegate-probe-" + rand.Text()
	a.probes, a.asked = append(a.probes, name), time.Now()
	if err := os.MkdirAll(a.path, 0o700); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(a.path, name), nil, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // an agent has just removed the folder, which costs one miss
	}
	return err
}

func (a *attempt) removeProbes() {
	for _, name := range a.probes {
		_ = os.Remove(filepath.Join(a.path, name)) // an agent may have been quicker
	}
}

func anyExists(folder string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(folder, name))
		return err == nil
	})
}

func (a *attempt) missed(where string) {
	a.missedIn, a.lastMiss = where, time.Now()
	if a.firstMiss.IsZero() {
		a.firstMiss = a.lastMiss
	}
}

// verdict returns the reason to give up, or nil to go on. A dead node causes
// neither: it answers nothing, and its lease ends before the wait for an answer does.
func (a *attempt) verdict(cfg Config) error {
	if a.lastMiss.Sub(a.firstMiss) >= cfg.Patience {
		return fmt.Errorf("files made here in %s did not show within %v in %s, which a running node uses; "+
			"put the folder on a file system that every node mounts", a.path, cfg.Patience, a.missedIn)
	}
	if limit := cfg.Lease + cfg.Patience; time.Since(a.asked) > limit {
		return fmt.Errorf("no running node has said within %v whether it sees %s; their mounts may be hanging", limit, a.path)
	}
	return nil
}
