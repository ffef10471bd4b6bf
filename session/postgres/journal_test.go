//go:build cluster

package postgres_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
)

var everything = session.Filter{Events: true, Records: true}

func TestAReaderMissesAndRepeatsNothingAcrossNodesAndCrashes(t *testing.T) {
	t.Parallel()
	server, random := pgtest.Start(t), rand.New(rand.NewPCG(1, 2))
	url := server.Database(t)
	nodes := []session.Store{open(t, url, time.Minute), open(t, url, time.Minute), open(t, url, time.Minute)}
	// Some commits linger after they have taken their positions.
	run(t, url, `CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.03); RETURN NULL; END $$;
		CREATE TRIGGER linger AFTER INSERT ON events FOR EACH ROW WHEN (new.position % 29 = 0) EXECUTE FUNCTION linger()`)
	var reader storetest.Reader
	for range 4 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var writers sync.WaitGroup
		for _, node := range nodes {
			seed := random.Uint64()
			writers.Go(func() { storetest.Churn(ctx, node, seed) })
		}
		left := 200 + random.IntN(400)
		for c, err := range nodes[random.IntN(len(nodes))].Follow(ctx, reader.Cursor, everything) {
			if err != nil { // a connection from before the crash
				continue
			}
			reader.Take(t, c)
			if left--; left == 0 {
				break
			}
		}
		server.Stop()
		cancel()
		writers.Wait()
		gt.Must(t, server.Restart())
		gt.Check(t, left == 0, "the follower stalled")
	}
	reader.Finish(t, open(t, url, time.Minute))
}

func TestOnlyAnUnfinishedAppendHoldsReadersBack(t *testing.T) {
	url := server.Database(t)
	s, other := open(t, url, time.Minute), open(t, url, time.Minute)
	count := func() int {
		page, _, err := s.Commits(t.Context(), "", everything, 10)
		gt.Must(t, err)
		return len(page)
	}
	elsewhere := server.Database(t)
	open(t, elsewhere, time.Minute)
	run(t, elsewhere, `BEGIN; SELECT announce_write()`)
	run(t, url, `BEGIN; CREATE TABLE unrelated (); SELECT pg_advisory_xact_lock_shared(1)`)
	gt.Must(t, other.Append(t.Context(), first(other, "a")))
	gt.Check(t, count() == 1, "an unrelated transaction holds readers back")

	slow := run(t, url, `BEGIN; SELECT put_record('slow', 'x', 0)`)
	gt.Must(t, other.Append(t.Context(), first(other, "b")))
	gt.Check(t, count() == 1, "a reader passed a position that may yet be committed")
	_, err := slow.Exec(t.Context(), `COMMIT`)
	gt.Must(t, err)
	gt.Check(t, count() == 3, "a reader is still held back")
}

func TestACursorOutlastsADumpIntoAnotherServer(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	s := open(t, url, time.Minute)
	gt.Must(t, s.Append(t.Context(), first(s, "before")))
	cursor, err := s.End(t.Context())
	gt.Must(t, err)
	gt.Must(t, s.Append(t.Context(), first(s, "unread")))

	moved := open(t, pgtest.Start(t).Copy(t, url), time.Minute)
	gt.Must(t, moved.Append(t.Context(), first(moved, "after")))
	page, _, err := moved.Commits(t.Context(), cursor, everything, 10)
	gt.Check(t, err == nil && len(page) == 2 && page[0].Key.Name == "unread" && page[1].Key.Name == "after", "got %+v, %v", page, err)
}
