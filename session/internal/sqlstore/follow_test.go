package sqlstore_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// In PostgreSQL the horizon falls behind a stored cursor once the newest events are deleted.
func TestACursorPastTheHorizonLetsOtherFollowersSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mostReads = 10
		ctx, cancel := context.WithCancel(t.Context())
		var reads atomic.Int64
		horizon := func(context.Context, int64) (horizon, issued int64, err error) {
			if reads.Add(1) > mostReads {
				cancel()
			}
			return 90, 100, nil
		}
		noRows := func(context.Context, string, []any, func(sqlstore.Row) (bool, error)) error { return nil }
		journal := sqlstore.StartJournal(noRows, horizon, []sqlstore.Era{{ID: 1}}, 0)
		defer journal.Close()

		var followers sync.WaitGroup
		for _, cursor := range []session.Cursor{"1-100", "1-90"} {
			followers.Go(func() {
				for commit, err := range journal.Follow(ctx, cursor, session.Filter{Events: true}) {
					if ctx.Err() == nil {
						t.Errorf("from %s: got %+v, %v", cursor, commit, err)
					}
				}
			})
			synctest.Wait()
		}
		cancel()
		followers.Wait()
		if reads.Load() > mostReads {
			t.Error("a follower keeps reading although nothing is committed")
		}
	})
}
