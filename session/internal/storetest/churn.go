package storetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

const churnSessions = 12

// Churn writes batches of random sizes to a few sessions, and records, until ctx ends.
// It goes on after any error. Other nodes may do the same.
func Churn(ctx context.Context, s session.Store, seed uint64) {
	var writers sync.WaitGroup
	for i := range uint64(4) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, i)); ctx.Err() == nil; {
				key := named(fmt.Sprint(random.IntN(churnSessions)))
				if random.IntN(5) == 0 {
					_ = session.UpdateRecord(ctx, s, key.Name, func(n *int) error { *n++; return nil })
				} else if head, err := session.HeadOf(ctx, s, key); err == nil {
					_ = s.Append(ctx, Next(s, head, time.Now(), messages(make([]string, 1+random.IntN(4))...)...))
				}
			}
		})
	}
	writers.Wait()
}

// Reader checks that the commits of [Churn] reach a reader once each and in order.
type Reader struct {
	Cursor session.Cursor
	seqs   map[session.Key]int64
}

// Take takes in the next commit.
func (r *Reader) Take(t testing.TB, c session.Commit) {
	t.Helper()
	if r.Cursor = c.Cursor; c.Record != "" {
		return
	}
	if r.seqs == nil {
		r.seqs = map[session.Key]int64{}
	}
	if r.seqs[c.Key]++; c.Seq != r.seqs[c.Key] {
		t.Fatalf("session %s: got event %d, want %d", c.Key, c.Seq, r.seqs[c.Key])
	}
}

// Finish reads the rest once the writers have ended, and checks that nothing is missing.
func (r *Reader) Finish(t testing.TB, s session.Store) {
	t.Helper()
	for more := true; more; {
		page, _, err := s.Commits(t.Context(), r.Cursor, everything, 100)
		gt.Must(t, err)
		for _, c := range page {
			r.Take(t, c)
		}
		more = len(page) > 0
	}
	for i := range churnSessions {
		head, err := session.HeadOf(t.Context(), s, named(fmt.Sprint(i)))
		gt.Must(t, err)
		gt.Check(t, head.Seq == r.seqs[head.Key], "session %s has %d events, and the reader saw %d", head.Key, head.Seq, r.seqs[head.Key])
	}
}
