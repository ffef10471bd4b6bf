package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// sessions is what the sessions commands work on: a [client.Client], or the store while no gateway runs.
type sessions interface {
	Sessions(ctx context.Context) iter.Seq2[client.Info, error]
	Info(ctx context.Context, key string) (client.Info, error)
	Export(ctx context.Context, w io.Writer, keys ...string) error
	Import(ctx context.Context, r io.Reader) ([]session.Key, error)
	Delete(ctx context.Context, key string) error
	Close()
}

func (t *target) openSessions(ctx context.Context) (sessions, error) {
	if t.url != "" {
		return t.connect()
	}
	cfg, err := config.LoadKeys(t.configPath, "data_dir", "cluster")
	if err != nil {
		return nil, err
	}
	if cfg.Cluster != nil { // its store has no lock that would show a running gateway
		if c, err := t.connect(); err == nil && c.Call(ctx, http.MethodGet, "/health", nil, nil) == nil {
			return c, nil
		}
	}
	store, err := gateway.OpenStore(ctx, cfg)
	if errors.Is(err, sqlite.ErrLocked) {
		return t.connect()
	}
	return offline{store}, err
}

// offline is the owner's view of a store.
type offline struct{ store session.Store }

func (o offline) Close() { _ = o.store.Close() } // each write is on disk already

func (o offline) Sessions(ctx context.Context) iter.Seq2[client.Info, error] {
	return func(yield func(client.Info, error) bool) {
		for query, more := (session.Query{Limit: 1000}), true; more; more = query.Cursor != "" {
			heads, next, err := o.store.List(ctx, query)
			if err != nil {
				yield(client.Info{}, err)
				return
			}
			for _, head := range heads {
				if !yield(infoOf(head), nil) {
					return
				}
			}
			query.Cursor = next
		}
	}
}

func infoOf(h session.Head) client.Info {
	return client.Info{Key: h.Key.Name, Kind: h.Kind, Parent: h.Parent, Agent: h.Agent, Title: h.Title,
		Seq: h.Seq, Running: h.Running, Updated: h.Updated, Generation: h.Generation}
}

func (o offline) Info(ctx context.Context, key string) (client.Info, error) {
	head, err := session.HeadOf(ctx, o.store, session.Key{Name: key})
	if err == nil && head.Seq == 0 {
		err = fmt.Errorf("there is no session %q", key)
	}
	return infoOf(head), err
}

// Delete takes the sessions of sub-agents along, as a running gateway does.
func (o offline) Delete(ctx context.Context, name string) error {
	return o.deleteFamily(ctx, session.Key{Name: name}, map[session.Key]bool{})
}

func (o offline) deleteFamily(ctx context.Context, key session.Key, seen map[session.Key]bool) error {
	seen[key] = true // an import can make a session its own ancestor
	children, err := o.store.Children(ctx, key)
	if err != nil {
		return err
	}
	for _, child := range children { // first, so that a retry finds the rest
		if child.Kind == session.KindAgent && !seen[child.Key] {
			if err := o.deleteFamily(ctx, child.Key, seen); err != nil {
				return err
			}
		}
	}
	return o.store.Delete(ctx, key)
}

func (o offline) Export(ctx context.Context, w io.Writer, names ...string) error {
	var keys []session.Key
	for _, name := range names {
		keys = append(keys, session.Key{Name: name})
	}
	return archive.Export(ctx, o.store, w, keys...)
}

// Import copies a pipe to a file first, since an archive is read twice.
func (o offline) Import(ctx context.Context, r io.Reader) ([]session.Key, error) {
	if file, ok := r.(io.ReadSeeker); ok {
		if _, err := file.Seek(0, io.SeekCurrent); err == nil {
			return archive.Import(ctx, o.store, file)
		}
	}
	spool, err := os.CreateTemp("", "pulsegate-import-")
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	_ = os.Remove(spool.Name())
	size, err := io.Copy(spool, r)
	if err != nil {
		return nil, err
	}
	return archive.Import(ctx, o.store, io.NewSectionReader(spool, 0, size))
}
