// Package postgres is the [session.Store] of a cluster: one PostgreSQL
// database that any number of nodes share, each under a lease.
package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// MinLease is the shortest lease that [Open] accepts.
const MinLease = 100 * time.Millisecond

// pollCommits is how often a node looks for the others' commits, while anybody follows the journal.
// NOTIFY would be quicker, but has all commits of the server wait for one another.
const pollCommits = 100 * time.Millisecond

// The parts whose methods are the store's own.
type (
	reader  = sqlstore.Reader
	files   = sqlstore.Files
	journal = session.Journal
)

// Store is a [session.Store]. While the database is out of reach its methods
// fail within seconds, and they work again once it is back. A write that fails
// with neither [session.ErrConflict] nor [session.ErrLeaseLost] may have been stored.
type Store struct {
	*reader
	files
	journal

	log        *slog.Logger
	db         *database // for all but appends and the lease
	appends    *database // so that no read delays a commit
	leases     *database // so that no load delays a renewal
	queue      *sqlstore.Queue[*session.Batch]
	unanswered unanswered
	commits    *sqlstore.Journal
	janitor    *sqlstore.Janitor

	term        time.Duration
	lease       atomic.Pointer[lease]
	stopKeeping context.CancelFunc
	keeper      sync.WaitGroup
}

var _ session.Store = (*Store)(nil)

// Option changes how a store is opened.
type Option func(*Store)

// WithLogger names the log for a migration's progress and for faults in the background, in place of [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(s *Store) { s.log = log } }

// Open connects to a database, creates or migrates its tables, and takes a
// lease, which it renews until Close. It refuses a schema from a newer version.
func Open(ctx context.Context, url string, lease time.Duration, options ...Option) (*Store, error) {
	if lease < MinLease {
		return nil, fmt.Errorf("the lease is %s, but must be at least %s", lease, MinLease)
	}
	s := &Store{term: lease, log: slog.Default()}
	for _, option := range options {
		option(s)
	}
	id, err := s.open(ctx, url)
	if err != nil {
		s.disconnect()
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	s.reader = sqlstore.NewReader(s.db.query, func(sql string) string {
		return fmt.Sprintf(`SELECT seq, body FROM (
				SELECT *, sum(length(body)) OVER (ROWS UNBOUNDED PRECEDING) - length(body) AS before FROM (%s) events
			) page WHERE before < %d`, sql, session.PageBytes)
	})
	s.queue = sqlstore.NewQueue(s.commit)
	s.commits = sqlstore.StartJournal(s.db.query, functions{s.db}.horizon, []sqlstore.Era{{ID: id}}, pollCommits)
	s.janitor = sqlstore.StartJanitor(s.db.query, functions{s.db}, s.log)
	s.files = sqlstore.NewFiles(s.db.query, functions{s.db}, s.janitor)
	s.journal = s.commits
	ctx, s.stopKeeping = context.WithCancel(context.WithoutCancel(ctx))
	s.keeper.Go(func() { s.keepLease(ctx) })
	return s, nil
}

// open connects to a database of the present version, and returns the store's id.
func (s *Store) open(ctx context.Context, url string) (id int64, err error) {
	config, err := parseURL(url, s.term)
	if err != nil {
		return 0, err
	}
	if id, err = migrate(ctx, config.ConnConfig, s.log); err != nil {
		return 0, err
	}
	if s.db, err = connect(config, config.MaxConns, nil); err != nil {
		return 0, err
	}
	// These use one connection each. The other place is for when that one is being replaced.
	if s.appends, err = connect(config, 2, loadBatchType); err != nil {
		return 0, err
	}
	if s.leases, err = connect(config, 2, nil); err != nil {
		return 0, err
	}
	return id, s.takeLease(ctx)
}

// Close implements [session.Store]. Other nodes find this one dead at once.
func (s *Store) Close() error {
	s.commits.Close()
	s.janitor.Close()
	s.queue.Close()
	s.stopKeeping()
	s.keeper.Wait()
	s.lease.Load().tried()
	if err := s.giveUp(context.Background(), s.lease.Load()); err != nil {
		s.log.Warn("cannot hand back the lease; it will run out instead", "error", err)
	}
	s.disconnect()
	return nil
}

func (s *Store) disconnect() {
	for _, db := range []*database{s.db, s.appends, s.leases} {
		if db != nil {
			db.close()
		}
	}
}

// Heads implements [session.Store].
func (s *Store) Heads(ctx context.Context, keys ...session.Key) ([]session.Head, error) {
	users, names, buckets := make([]string, len(keys)), make([]string, len(keys)), make([]int64, len(keys))
	for i, key := range keys {
		users[i], names[i], buckets[i] = key.User, key.Name, sqlstore.Bucket(key)
	}
	sql := sqlstore.HeadsOf(`unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY k(user_name, name, bucket, n)`) + ` ORDER BY k.n`
	return sqlstore.Collect(ctx, s.db.query, sqlstore.ScanHead, sql, users, names, buckets)
}

// Delete implements [session.Store].
func (s *Store) Delete(ctx context.Context, key session.Key) error { return s.janitor.Delete(ctx, key) }

// Put implements [session.Records].
func (s *Store) Put(ctx context.Context, r session.Record) error {
	defer s.commits.RecordStored()
	return functions{s.db}.putRecord(ctx, r)
}
