//go:build cluster

package search_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session/postgres"
)

func onPostgres(t testing.TB, server *pgtest.Server) *fixture {
	url := server.Database(t)
	store, err := postgres.Open(t.Context(), url, time.Minute)
	gt.Must(t, err)
	return begin(&fixture{TB: t, store: store, database: search.Postgres(url), driver: "pgx", url: url})
}

func TestPostgres(t *testing.T) {
	server := pgtest.Start(t)
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(onPostgres(t, server)) })
	}
	t.Run("TwoNodes", func(t *testing.T) {
		a := onPostgres(t, server)
		b := *a
		b.start()
		defer b.stop()
		for i := range 20 {
			a.say("a", fmt.Sprint("word", i))
			var both sync.WaitGroup
			for _, f := range []*fixture{a, &b} {
				both.Go(func() { f.finds(f.Rank, fmt.Sprint("word", i), fmt.Sprint("a:", i+1)) })
			}
			both.Wait()
		}
		a.equal("passages", a.count(`SELECT count(*) FROM search_passages`), 20)
	})
}

func BenchmarkMillionOnPostgres(b *testing.B) { benchmarkMillion(b, onPostgres(b, pgtest.Start(b))) }
