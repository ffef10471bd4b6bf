//go:build cluster

package postgres_test

import (
	"errors"
	"log"
	"os"
	"testing"
	"time"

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

func fresh(t testing.TB) storetest.Opener {
	url := server.Database(t)
	return func() (session.Store, error) { return postgres.Open(t.Context(), url, time.Minute) }
}

func TestStore(t *testing.T) { storetest.Run(t, fresh) }

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, fresh) }
