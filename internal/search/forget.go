package search

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// No search returns what the store no longer has. This file also removes it from the index.

// Watched returns the index's store, with a Delete that also removes the session from the index.
func (x *Index) Watched() session.Store { return watched{x.Store, x} }

type watched struct {
	session.Store
	index *Index
}

func (w watched) Delete(ctx context.Context, key session.Key) error {
	err := w.Store.Delete(ctx, key)
	if err == nil {
		select {
		case w.index.deleted <- key:
		default: // it is left to the sweep
		}
	}
	return err
}

// prune removes those of some sources that are gone.
func (x *Index) prune(ctx context.Context, sources []source) error {
	heads, err := x.heads(ctx, sources)
	if err != nil {
		return err
	}
	return x.remove(ctx, slices.DeleteFunc(sources, func(s source) bool {
		if s.workspace != "" { // a search of the workspace removes single notes
			_, err := os.Stat(s.workspace)
			return !errors.Is(err, fs.ErrNotExist)
		}
		_, exists := heads[s]
		return exists
	})...)
}

// heads returns the head of each session among some sources that still exists.
func (x *Index) heads(ctx context.Context, sources []source) (map[source]session.Head, error) {
	var keys []session.Key
	for _, s := range sources {
		if s.workspace == "" && !slices.Contains(keys, s.key()) {
			keys = append(keys, s.key())
		}
	}
	found := map[source]session.Head{}
	if len(keys) == 0 {
		return found, nil
	}
	heads, err := x.Store.Heads(ctx, keys...)
	for _, head := range heads {
		if head.Seq > 0 {
			found[newSource(head.Key.User, "", head.Key.Name, head.Generation)] = head
		}
	}
	return found, err
}

// sweep finds the deletions that the index has not heard of: before a crash, or by another program.
func (x *Index) sweep(ctx context.Context) error {
	if err := x.catchUp(ctx); err != nil { // which also opens the index
		return err
	}
	for after := int64(math.MinInt64); ; {
		c, err := x.read()
		if err != nil {
			return err
		}
		sources, err := c.sources(ctx, `id > $1 ORDER BY id LIMIT 256`, after)
		if err != nil || len(sources) == 0 {
			return err
		}
		after = sources[len(sources)-1].id
		if err := x.prune(ctx, sources); err != nil {
			return err
		}
	}
}

// forget removes the sessions that this node deletes, until ctx ends.
func (x *Index) forget(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case key := <-x.deleted:
			if err := x.forgetSession(ctx, key); err != nil && ctx.Err() == nil && !errors.Is(err, ErrUnavailable) {
				x.Log.Warn("a deleted session stays in the search index until the next sweep", "session", key, "error", err)
			}
		}
	}
}

func (x *Index) forgetSession(ctx context.Context, key session.Key) error {
	// A batch under way may hold the session's last messages.
	if err := x.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	x.writing.Release(1)
	c, err := x.read()
	if err != nil {
		return err
	}
	sources, err := c.sources(ctx, `scope = $1 AND name = $2`, int64(scopeOf(key.User, "")), key.Name)
	if err != nil {
		return err
	}
	return x.prune(ctx, sources)
}
