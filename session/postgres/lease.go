package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// A lease is one life of this node. Its expiry counts from before the request
// that set the database's, so it comes first; and once passed, it never moves.
type lease struct {
	session.Lease
	cancel context.CancelCauseFunc
	timer  *time.Timer

	// awaitSuccessor waits until tried is called, or for a moment, and after that never again.
	awaitSuccessor, tried func()

	mu      sync.Mutex
	expires time.Time
}

func newLease(node session.Node, expires time.Time) *lease {
	l := &lease{expires: expires}
	l.Node, l.Expiry = node, l.expiry
	l.Context, l.cancel = context.WithCancelCause(context.Background())
	l.timer = time.AfterFunc(time.Until(expires), func() { l.cancel(session.ErrLeaseLost) })
	trying, tried := context.WithCancel(context.Background())
	l.tried, l.awaitSuccessor = tried, sync.OnceFunc(func() { pause(trying, time.Second, nil) })
	return l
}

func (l *lease) expiry() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.expires
}

func (l *lease) extend(expires time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Context.Err() == nil && time.Now().Before(l.expires) && l.timer.Stop() {
		l.expires = expires
		l.timer.Reset(time.Until(expires))
	}
}

// runs reads the clock, since a process that has just thawed may be ahead of its timers.
func (l *lease) runs() bool {
	if !time.Now().Before(l.expiry()) {
		l.end()
	}
	return l.Context.Err() == nil
}

func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Before(l.expires) {
		l.expires = now
	}
	l.timer.Stop()
	l.cancel(session.ErrLeaseLost)
}

// Lease implements [session.Store]. Once a lease is lost, it waits up to a second
// for the first attempt at the next, so that a node that thaws refuses nobody.
// If that fails, it returns the lost one until another is granted.
func (s *Store) Lease() session.Lease {
	if l := s.lease.Load(); !l.runs() {
		l.awaitSuccessor()
	}
	return s.lease.Load().Lease
}

// localExpiry returns when a lease that is asked for now ends here. It leaves a
// tenth of the term for late timers, the clocks' drift, and the work to stop.
func (s *Store) localExpiry() time.Time { return time.Now().Add(s.term - s.term/10) }

// keepLease renews the lease, and replaces it once it is lost, until ctx ends.
func (s *Store) keepLease(ctx context.Context) {
	retry := min(s.term/10, 250*time.Millisecond)
	for ctx.Err() == nil {
		l := s.lease.Load()
		for wait := s.term / 3; pause(ctx, wait, l.Context.Done()) && l.runs(); {
			wait = s.term / 3
			if err := s.renew(ctx, l); err != nil {
				s.log.DebugContext(ctx, "cannot renew the lease", "node", l.Node, "error", err)
				wait = retry
			}
		}
		if ctx.Err() == nil {
			s.log.WarnContext(ctx, "the lease has run out; other nodes may take over this one's work", "node", l.Node)
		}
		for ctx.Err() == nil && s.replace(ctx, l) != nil {
			pause(ctx, retry, nil)
		}
	}
}

// pause reports whether d passed before ctx ended or interrupt was closed.
func pause(ctx context.Context, d time.Duration, interrupt <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-interrupt:
	}
	return false
}

func (s *Store) renew(ctx context.Context, l *lease) error {
	// A connection that has gone silent must leave time to try another.
	ctx, cancel := context.WithTimeoutCause(ctx, s.term/3, errSilent)
	defer cancel()
	expires := s.localExpiry()
	renewed, err := s.leases.exec(ctx, `UPDATE nodes SET expires = clock_timestamp() + $2
		WHERE node = $1 AND expires > clock_timestamp()`, int64(l.Node), s.term)
	if err != nil {
		return err
	}
	if renewed {
		l.extend(expires)
	} else {
		l.end()
	}
	return nil
}

func (s *Store) replace(ctx context.Context, l *lease) error {
	defer l.tried()
	ctx, cancel := context.WithTimeout(ctx, s.term) // a lease that took longer would be over
	defer cancel()
	// A late renewal may have kept the old row alive, and the work that it holds waiting.
	if err := s.giveUp(ctx, l); err != nil {
		return err
	}
	if err := s.takeLease(ctx); err != nil {
		return err
	}
	s.log.InfoContext(ctx, "took a new lease", "node", s.lease.Load().Node)
	return nil
}

func (s *Store) takeLease(ctx context.Context) error {
	expires := s.localExpiry()
	nodes, err := sqlstore.Collect(ctx, s.leases.query, sqlstore.ScanValue[session.Node],
		`INSERT INTO nodes (expires) VALUES (clock_timestamp() + $1) RETURNING node`, s.term)
	if err == nil {
		s.unanswered.reset() // the old lease's work is orphaned anyway
		s.lease.Store(newLease(nodes[0], expires))
	}
	return err
}

// giveUp ends a lease here, and then for the other nodes. It goes by the
// general pool, as the lease's own connection may be the thing that failed.
func (s *Store) giveUp(ctx context.Context, l *lease) error {
	l.end()
	_, err := s.db.exec(ctx, `UPDATE nodes SET expires = '-infinity' WHERE node = $1`, int64(l.Node))
	return err
}

// bury removes the leases that have run out, and only that makes a node dead:
// a reading of the clock could be undone by a renewal that has yet to commit.
// It passes over a lease whose renewal or append is committing right now.
func (s *Store) bury(ctx context.Context) error {
	_, err := s.db.exec(ctx, `DELETE FROM nodes WHERE node IN (
		SELECT node FROM nodes WHERE expires <= clock_timestamp() ORDER BY node FOR UPDATE SKIP LOCKED)`)
	return err
}

// Dead implements [session.Store].
func (s *Store) Dead(ctx context.Context, node session.Node) (bool, error) {
	if err := s.bury(ctx); err != nil {
		return false, err
	}
	alive, err := s.db.exec(ctx, `SELECT FROM nodes WHERE node = $1`, int64(node))
	return err == nil && !alive, err
}

// Orphans implements [session.Store]. It adds the sessions that a write which seemed to fail has left in this node's hands.
func (s *Store) Orphans(ctx context.Context) ([]session.Key, error) {
	if err := s.bury(ctx); err != nil {
		return nil, err
	}
	users, names := s.unanswered.list()
	return sqlstore.Collect(ctx, s.db.query, sqlstore.ScanKey, `
		SELECT user_name, name FROM sessions WHERE holders IS NOT NULL AND NOT holders <@ ARRAY(SELECT node FROM nodes)
		UNION
		SELECT user_name, name FROM unnest($1::text[], $2::text[]) d(user_name, name) JOIN sessions USING (user_name, name)
		WHERE $3 = ANY(holders)
		UNION
		SELECT user_name, name FROM sessions WHERE due <= $4`, users, names, int64(s.lease.Load().Node), time.Now().UnixMilli())
}
