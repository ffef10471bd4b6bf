// Package search finds what a user and their agent have said, attached and noted.
//
// An [Index] follows the store's journal, off the path of any turn, and keeps each text in passages.
// The database's own inverted index, FTS5 or GIN, gives the passages that have a term. Which terms a
// text has and how passages rank is decided here, so both databases give the same results.
// All of it can be made again from the store and the workspaces.
package search

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pulsegate/pulsegate/session"
)

// ErrUnavailable means that the index cannot be used for now.
var ErrUnavailable = errors.New("the search index is not available; the gateway's log has the cause")

const (
	maxSearches  = 3 // at once; each user has one at most
	writeTimeout = 2 * time.Minute
)

// Config is what an [Index] works with.
type Config struct {
	Store    session.Store
	Database Database
	// Text returns the start of an attachment's text, or "" if it has none. Without it only names are indexed.
	Text     func(ctx context.Context, user string, file session.File, r io.Reader, limit int) (string, error)
	Embedder Embedder // nil: only words count
	Log      *slog.Logger
}

// Index is the search of one node. Its methods may be called concurrently, and work while [Index.Run] runs.
type Index struct {
	Config
	db atomic.Pointer[sql.DB] // nil until it is connected

	writing  *semaphore.Weighted
	analyzer analyzer        // the writer's
	failed   bool            // the last write has
	running  context.Context // ends with Run's
	stop     context.CancelFunc

	passes    passes
	damage    atomic.Pointer[error] // that a search has met
	chores    chan struct{}         // there may be attachments to read, or passages to embed
	deleted   chan session.Key
	searching *semaphore.Weighted
	users     userLocks

	embedderDown atomic.Int64 // until when, in Unix nanoseconds
}

// New returns an index. It touches no database until there is something to index or to find.
func New(c Config) *Index {
	running, stop := context.WithCancel(context.Background())
	return &Index{
		running: running, stop: stop,
		Config: c, analyzer: analyzer{}, passes: passes{wanted: make(chan struct{}, 1)}, chores: make(chan struct{}, 1),
		deleted: make(chan session.Key, 256),
		writing: semaphore.NewWeighted(1), searching: semaphore.NewWeighted(maxSearches),
	}
}

// Run keeps the index up to date until ctx ends, and then closes it.
func (x *Index) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, x.stop)()
	var running sync.WaitGroup
	running.Go(func() { x.feed(ctx) })
	running.Go(func() { session.Hold(ctx, x.Store, "search", x.doChores) })
	running.Go(func() { x.forget(ctx) })
	running.Wait()
	x.passes.end()
	if db := x.db.Swap(nil); db != nil {
		db.Close()
	}
}

// open connects, unless that is done.
func (x *Index) open(ctx context.Context) error {
	if x.db.Load() != nil {
		return nil
	}
	db, err := x.Database.connect(ctx)
	if err != nil {
		if db != nil {
			db.Close()
		}
		return err
	}
	db.SetMaxOpenConns(maxSearches + 2) // and the writer and the chores
	db.SetConnMaxIdleTime(time.Minute)
	x.db.Store(db)
	return nil
}

// read returns a connection for queries.
func (x *Index) read() (conn, error) {
	db := x.db.Load()
	if db == nil {
		return conn{}, ErrUnavailable
	}
	return conn{x.Database, db}, nil
}

// search runs one search of a user's when it is their turn.
func (x *Index) search(ctx context.Context, user string, run func(conn) error) error {
	unlock, err := x.users.lock(ctx, user)
	if err != nil {
		return err
	}
	defer unlock()
	if err := x.searching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.searching.Release(1)
	c, err := x.read()
	if err == nil {
		err = run(c)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case x.Database.damaged(err):
		x.damage.Store(&err)
		x.passes.request()
		return errors.Join(ErrUnavailable, err)
	}
	return err
}

// userLocks has a lock for each user who holds or wants one.
type userLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{} // closed on release
}

func (l *userLocks) lock(ctx context.Context, user string) (unlock func(), err error) {
	for {
		l.mu.Lock()
		released, taken := l.held[user]
		if !taken {
			if released = make(chan struct{}); l.held == nil {
				l.held = map[string]chan struct{}{}
			}
			l.held[user] = released
		}
		l.mu.Unlock()
		if !taken {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, user)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
