package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("WRITE_TO"); dir != "" {
		writeForever(dir)
	}
	if dir := os.Getenv("MIGRATE"); dir != "" {
		migrateAndStall(dir)
	}
	if dir := os.Getenv("CHURN"); dir != "" {
		churnAndFollow(dir, session.Cursor(os.Getenv("CURSOR")))
	}
	goleak.VerifyTestMain(m)
}

func fresh(t testing.TB) storetest.Database {
	dir := t.TempDir()
	return storetest.Database{
		Open: func() (session.Store, error) { return sqlite.Open(t.Context(), dir) },
		SQL:  func(statement string) int64 { return runSQL(t, dir, statement) },
	}
}

// runSQL returns the number that a statement selects, if any.
func runSQL(t testing.TB, dir, statement string) (n int64) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(dir, database)+"?_busy_timeout=60000")
	gt.Must(t, err)
	defer db.Close()
	if err := db.QueryRow(statement).Scan(&n); !errors.Is(err, sql.ErrNoRows) {
		gt.Must(t, err)
	}
	return n
}

func TestStore(t *testing.T) { storetest.Run(t, fresh) }

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, fresh) }

func BenchmarkCreate(b *testing.B) {
	for b.Loop() {
		s, err := sqlite.Open(b.Context(), b.TempDir())
		b.StopTimer()
		if err != nil || s.Close() != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
