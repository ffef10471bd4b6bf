//go:build cluster

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/postgres"
)

var mainKey = session.Key{Name: "main"}

func open(t *testing.T, url string, lease time.Duration) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, lease)
	gt.Must(t, err)
	t.Cleanup(func() { gt.Must(t, s.Close()) })
	return s
}

// run runs SQL on a connection that stays open until the test ends.
func run(t *testing.T, url, sql string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	gt.Must(t, err)
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	_, err = conn.Exec(t.Context(), sql)
	gt.Must(t, err)
	return conn
}

func dead(t *testing.T, s session.Store, node session.Node) bool {
	t.Helper()
	dead, err := s.Dead(t.Context(), node)
	gt.Must(t, err)
	return dead
}

// first returns a batch that begins a session, with work in its writer's hands.
func first(s session.Store, name string) *session.Batch {
	b := storetest.Next(s, session.Head{Key: session.Key{Name: name}}, time.Now(), &session.Event{Type: session.TypeMessage, Text: "hi"})
	b.Holders = []session.Node{b.Writer}
	return b
}

func TestNodesStartTogetherAndShareSessions(t *testing.T) {
	url := server.Database(t)
	var nodes errgroup.Group
	for node := range 4 {
		nodes.Go(func() error {
			s, err := postgres.Open(t.Context(), url, time.Minute)
			if err != nil {
				return err
			}
			var writers errgroup.Group
			for i := range 40 {
				writers.Go(func() error {
					return storetest.Contend(t.Context(), s, session.Key{Name: fmt.Sprint(i % 10)}, fmt.Sprint(node, "/", i))
				})
			}
			return errors.Join(writers.Wait(), s.Close())
		})
	}
	gt.Must(t, nodes.Wait())
	s := open(t, url, time.Minute)
	for i := range 10 {
		page, err := s.Read(t.Context(), session.Key{Name: fmt.Sprint(i)}, 0, 100)
		if err != nil || len(page) != 16 || page[15].Seq != 16 {
			t.Errorf("session %d has %d events: %v", i, len(page), err)
		}
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	url := server.Database(t)
	open(t, url, time.Minute)
	run(t, url, `UPDATE schema_version SET version = 999`)
	if _, err := postgres.Open(t.Context(), url, time.Minute); err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	_, rest, _ := strings.Cut(server.Database(t), "@")
	for _, url := range []string{
		"postgres://postgres:hunter2@" + rest,
		"postgres://postgres:hunter2%zz@" + rest,
		"postgres://postgres:hunter2@" + rest + "&connect_timeout=soon",
	} {
		if _, err := postgres.Open(t.Context(), url, time.Minute); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABadValueFailsOnlyItsBatch(t *testing.T) {
	s := open(t, server.Database(t), time.Minute)
	var writers errgroup.Group
	for i := range 20 {
		writers.Go(func() error {
			b := first(s, fmt.Sprint(i))
			if i == 10 {
				b.Head.Agent = "\x00"
			}
			if err := s.Append(t.Context(), b); (err != nil) != (i == 10) {
				return fmt.Errorf("batch %d: %w", i, err)
			}
			return nil
		})
	}
	gt.Must(t, writers.Wait())
}

func TestALeaseIsRenewed(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	s := open(t, url, 4*time.Second)
	lease := s.Lease()
	expiry := lease.Expiry()
	gt.Eventually(t, "the first term is over", func() bool { return time.Since(expiry) > time.Second/2 })
	if lease.Context.Err() != nil || !lease.Expiry().After(time.Now()) || dead(t, s, lease.Node) {
		t.Errorf("the lease ended at %s", lease.Expiry())
	}
}

func TestALeaseThatTheDatabaseEndedStaysEnded(t *testing.T) {
	url := server.Database(t)
	s := open(t, url, time.Minute)
	lease, b := s.Lease(), first(s, "main")
	run(t, url, `UPDATE nodes SET expires = now()`)
	for range 2 {
		if err := s.Append(t.Context(), b); !errors.Is(err, session.ErrLeaseLost) || lease.Context.Err() == nil {
			t.Fatalf("got %v, and the lease %v", err, lease.Context.Err())
		}
		gt.Eventually(t, "a new lease", func() bool { return s.Lease().Node != lease.Node })
	}
	if !dead(t, s, lease.Node) {
		t.Error("the old node lives")
	}
	gt.Must(t, s.Append(t.Context(), first(s, "main")))
}

func TestANodeIsNotDeadWhileItsRenewalCommits(t *testing.T) {
	url := server.Database(t)
	s := open(t, url, time.Minute)
	run(t, url, `INSERT INTO nodes OVERRIDING SYSTEM VALUE VALUES (7, now())`)
	renewal := run(t, url, `BEGIN; UPDATE nodes SET expires = 'infinity' WHERE node = 7`)
	during := dead(t, s, 7)
	_, err := renewal.Exec(t.Context(), `COMMIT`)
	gt.Must(t, err)
	if during || dead(t, s, 7) {
		t.Error("the node was found dead")
	}
}

func TestACutOffNodeGivesUpFirstAndComesBackAsAnother(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	link := newLink(t, url)
	cut, other := open(t, link.url, 2*time.Second), open(t, url, time.Minute)
	var lease session.Lease
	gt.Eventually(t, "a write", func() bool { lease = cut.Lease(); return cut.Append(t.Context(), first(cut, "main")) == nil })

	link.silence()
	gt.Eventually(t, "the node is dead", func() bool { return dead(t, other, lease.Node) })
	if !lease.Expiry().Before(time.Now()) || cut.Lease().Context.Err() == nil || !errors.Is(context.Cause(lease.Context), session.ErrLeaseLost) {
		t.Fatal("the node was found dead before it gave up")
	}
	if orphans, err := other.Orphans(t.Context()); err != nil || len(orphans) != 1 {
		t.Errorf("orphans %v: %v", orphans, err)
	}
	if err := cut.Append(t.Context(), first(cut, "late")); !errors.Is(err, session.ErrLeaseLost) {
		t.Errorf("a write without a lease: %v", err)
	}
	gt.Must(t, storetest.Contend(t.Context(), other, mainKey, "carried on"))

	link.restore()
	gt.Eventually(t, "a write under a new lease", func() bool { return cut.Append(t.Context(), first(cut, "new")) == nil })
	if cut.Lease().Node == lease.Node || !dead(t, other, lease.Node) {
		t.Error("the old node came back")
	}
}

func TestCallsToASilentServerEnd(t *testing.T) {
	t.Parallel()
	link := newLink(t, server.Database(t))
	s := open(t, link.url, time.Minute)
	gt.Must(t, storetest.Contend(t.Context(), s, mainKey, "before"))
	link.silence()
	var calls errgroup.Group
	for i := range 20 {
		calls.Go(func() error {
			err := s.Append(t.Context(), first(s, fmt.Sprint(i)))
			if err == nil || !strings.Contains(err.Error(), "PostgreSQL") || errors.Is(err, session.ErrConflict) {
				return fmt.Errorf("a write: %w", err)
			}
			return nil
		})
	}
	if _, err := s.Heads(t.Context(), mainKey); err == nil || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("a read: %v", err)
	}
	gt.Must(t, calls.Wait())
	link.restore()
	gt.Eventually(t, "a write", func() bool { return storetest.Contend(t.Context(), s, mainKey, "after") == nil })
}

// A node that freezes partway through sending a write holds no lock.
func TestAFrozenWriterBlocksNobody(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	link := newLink(t, url)
	frozen, other := open(t, link.url, time.Minute), open(t, url, time.Minute)
	gt.Must(t, frozen.Append(t.Context(), first(frozen, "warm")))
	b := first(frozen, "main")
	b.Checkpoint = make([]byte, 1<<20)
	link.silenceAfter(1 << 19)
	var write errgroup.Group
	write.Go(func() error { return frozen.Append(t.Context(), b) })
	gt.Eventually(t, "half of the write is sent", link.silent)
	gt.Must(t, other.Append(t.Context(), first(other, "main")))
	link.restore()
	if write.Wait() == nil {
		t.Error("both writes were stored")
	}
}

func TestARestartOfTheServerLosesNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	s := open(t, server.Database(t), time.Minute)
	node := s.Lease().Node
	gt.Must(t, storetest.Contend(t.Context(), s, mainKey, "before"))
	server.Stop()
	err := s.Append(t.Context(), first(s, "during"))
	gt.Must(t, server.Restart())
	if err == nil || !strings.Contains(err.Error(), "PostgreSQL") {
		t.Errorf("a write while the server is down: %v", err)
	}
	gt.Eventually(t, "a write", func() bool { return storetest.Contend(t.Context(), s, mainKey, "after") == nil })
	if head, err := session.HeadOf(t.Context(), s, mainKey); err != nil || head.Seq != 2 || s.Lease().Node != node {
		t.Errorf("head %+v under node %d: %v", head, s.Lease().Node, err)
	}
}
