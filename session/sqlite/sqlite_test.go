package sqlite_test

import (
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("WRITE_TO"); dir != "" {
		writeForever(dir)
	}
	goleak.VerifyTestMain(m)
}

func fresh(t testing.TB) storetest.Opener {
	dir := t.TempDir()
	return func() (session.Store, error) { return sqlite.Open(t.Context(), dir) }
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

func TestOnlyABatchWithoutAConflictIsAccepted(t *testing.T) {
	s := open(t, t.TempDir())
	for _, try := range []struct {
		after int64
		id    string
		want  bool
	}{{0, "a", true}, {0, "b", false}, {1, "a", false}, {1, "b", true}} {
		b := storetest.Next(s, session.Head{Key: mainKey, Seq: try.after}, time.Now(), &session.Event{Type: session.TypeMessage, ID: try.id})
		accepted := false
		b.Accepted = func() { accepted = true }
		if err := s.Append(t.Context(), b); accepted != try.want || (err == nil) != try.want {
			t.Errorf("%+v: accepted %t, %v", try, accepted, err)
		}
	}
}
