//go:build cluster

package postgres_test

import (
	"errors"
	"log"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/postgres"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = pgtest.New(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := errors.Join(server.Close(), goleak.Find()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func fresh(t testing.TB) storetest.Database {
	url := server.Database(t)
	return storetest.Database{
		Open: func() (session.Store, error) { return postgres.Open(t.Context(), url, time.Minute) },
		SQL:  func(statement string) int64 { return runSQL(t, url, statement) },
	}
}

// runSQL returns the number that a statement selects, if any.
func runSQL(t testing.TB, url, statement string) (n int64) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	gt.Must(t, err)
	defer conn.Close(t.Context())
	if err := conn.QueryRow(t.Context(), statement).Scan(&n); !errors.Is(err, pgx.ErrNoRows) {
		gt.Must(t, err)
	}
	return n
}

func TestStore(t *testing.T) { storetest.Run(t, fresh) }

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, fresh) }
