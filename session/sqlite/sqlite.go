// Package sqlite is the [session.Store] of a single machine: one SQLite
// database in a folder that one process has to itself.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// ErrLocked means that the folder's store is already open.
var ErrLocked = errors.New("another gateway is using the data folder")

const (
	databaseFile = "pulsegate.db"
	lockFile     = "pulsegate.lock"
)

// The parts whose methods are the store's own.
type (
	reader  = sqlstore.Reader
	files   = sqlstore.Files
	journal = session.Journal
)

// Store is a [session.Store]. Its lease lasts until Close, and every other node is dead.
type Store struct {
	*reader
	files
	journal

	log     *slog.Logger
	lock    *flock.Flock
	pool    *pool
	writer  *writer
	queue   *sqlstore.Queue[func() error]
	commits *sqlstore.Journal
	janitor *sqlstore.Janitor

	lease    session.Lease
	endLease context.CancelCauseFunc
}

var _ session.Store = (*Store)(nil)

// Option changes how a store is opened.
type Option func(*Store)

// WithLogger names the log for a migration's progress and for faults in the background, in place of [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(s *Store) { s.log = log } }

// Open opens, creates or migrates the store in dir, and makes dir private to its user.
// It refuses a database that is damaged or from a newer version, and leaves it as it is.
func Open(ctx context.Context, dir string, options ...Option) (*Store, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", dir, err)
	}
	s := &Store{lock: lock, log: slog.Default()}
	for _, option := range options {
		option(s)
	}
	path := filepath.Join(dir, databaseFile)
	eras, err := s.open(ctx, path)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, explain(err)), s.release())
	}
	s.lease.Context, s.endLease = context.WithCancelCause(context.Background())
	s.queue = sqlstore.NewQueue(s.writer.commit)
	s.commits = sqlstore.StartJournal(s.pool.query, s.writer.horizon, eras, 0)
	s.janitor = sqlstore.StartJanitor(s.pool.query, remover{s.queue, s.writer}, s.log)
	s.reader = sqlstore.NewReader(s.pool.query, func(sql string) string { return sql })
	s.files = sqlstore.NewFiles(s.pool.query, fileWriter{s.queue, s.writer}, s.janitor)
	s.journal = s.commits
	return s, nil
}

// open connects to a database of the present version, and returns the journal's eras.
func (s *Store) open(ctx context.Context, path string) (eras []sqlstore.Era, err error) {
	if s.pool, err = openPool(path); err != nil {
		return nil, err
	}
	version, err := inspect(ctx, s.pool, path)
	if err != nil {
		return nil, err
	}
	if err := sqlstore.CheckVersion(version); err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	if s.writer, err = openWriter(path); err != nil {
		return nil, err
	}
	if version < sqlstore.Version {
		if err := migrate(ctx, path, version, s.log); err != nil {
			return nil, err
		}
	}
	if s.lease.Node, err = s.writer.start(); err != nil {
		return nil, err
	}
	return sqlstore.Collect(ctx, s.pool.query, func(row sqlstore.Row) (era sqlstore.Era, err error) {
		err = row.Scan(&era.First, &era.ID)
		return era, err
	}, `SELECT position, id FROM eras ORDER BY position`)
}

// Close implements [session.Store].
func (s *Store) Close() error {
	s.commits.Close()
	s.janitor.Close()
	s.queue.Close()
	s.endLease(session.ErrLeaseLost)
	return s.release()
}

func (s *Store) release() (err error) {
	if s.pool != nil {
		err = s.pool.db.Close()
	}
	// The writer goes last, so that it folds the write-ahead log into the database.
	if s.writer != nil {
		err = errors.Join(err, s.writer.close())
	}
	return errors.Join(err, s.lock.Unlock())
}

// Append implements [session.Store].
func (s *Store) Append(ctx context.Context, b *session.Batch) error {
	size, err := sqlstore.Check(b)
	if err != nil {
		return err
	}
	if b.Writer != s.lease.Node {
		return session.ErrLeaseLost
	}
	if err := s.queue.Do(ctx, func() error { return s.writer.append(b) }, size); err != nil {
		return err
	}
	s.commits.EventsStored()
	if b.TrimTo != 0 {
		s.janitor.Wake()
	}
	return nil
}

// Delete implements [session.Store].
func (s *Store) Delete(ctx context.Context, key session.Key) error { return s.janitor.Delete(ctx, key) }

// Put implements [session.Records].
func (s *Store) Put(ctx context.Context, r session.Record) error {
	defer s.commits.RecordStored()
	return s.queue.Do(ctx, func() error { return s.writer.put(r) }, len(r.Value))
}

var headOfKey = sqlstore.HeadsOf(`(SELECT $1 AS user_name, $2 AS name, $3 AS bucket) k`)

// Heads implements [session.Store].
func (s *Store) Heads(ctx context.Context, keys ...session.Key) ([]session.Head, error) {
	heads := make([]session.Head, 0, len(keys))
	for _, key := range keys {
		head, err := sqlstore.Collect(ctx, s.pool.query, sqlstore.ScanHead, headOfKey, key.User, key.Name, sqlstore.Bucket(key))
		if err != nil {
			return nil, err
		}
		heads = append(heads, head...)
	}
	return heads, nil
}

// Lease implements [session.Store].
func (s *Store) Lease() session.Lease { return s.lease }

// Dead implements [session.Store].
func (s *Store) Dead(_ context.Context, node session.Node) (bool, error) {
	return node != s.lease.Node, nil
}

// Orphans implements [session.Store].
func (s *Store) Orphans(ctx context.Context) ([]session.Key, error) {
	return sqlstore.Collect(ctx, s.pool.query, sqlstore.ScanKey, `
		SELECT user_name, name FROM sessions INDEXED BY sessions_held WHERE holder IS NOT NULL AND holder != $1
		UNION
		SELECT user_name, name FROM sessions INDEXED BY sessions_due WHERE due <= $2`, int64(s.lease.Node), time.Now().UnixMilli())
}
