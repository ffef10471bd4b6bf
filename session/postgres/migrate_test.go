//go:build cluster

package postgres_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/internal/released"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/postgres"
)

func oldStore(t testing.TB) string {
	url := server.Database(t)
	released.Postgres(t, url)
	return url
}

// onLog is a log that calls do for each line that holds text.
type onLog struct {
	text string
	do   func()
}

func (o onLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), o.text) {
		o.do()
	}
	return len(line), nil
}

func (o onLog) option() postgres.Option {
	return postgres.WithLogger(slog.New(slog.NewTextHandler(o, nil)))
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	url := oldStore(t)
	var nodes errgroup.Group
	var migrations atomic.Int64
	for range 3 {
		nodes.Go(func() error {
			s, err := postgres.Open(t.Context(), url, time.Minute, onLog{"schema=2", func() { migrations.Add(1) }}.option())
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	gt.Must(t, nodes.Wait())
	gt.Check(t, migrations.Load() == 1, "%d nodes migrated", migrations.Load())
	storetest.CheckMigrated(t, open(t, url, time.Minute), released.PostgresExport)
}

func TestAMigrationThatIsCutShortLosesNothing(t *testing.T) {
	url := oldStore(t)
	for _, step := range []string{"moving images", "numbering events"} {
		_, err := postgres.Open(t.Context(), url, time.Minute, onLog{step, func() {
			runSQL(t, url, `SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		}}.option())
		gt.Check(t, err != nil, "the migration outlived its connection at %q", step)
		gt.Check(t, runSQL(t, url, `SELECT version FROM schema_version`) == 1, "the version has changed at %q", step)
	}
	storetest.CheckMigrated(t, open(t, url, time.Minute), released.PostgresExport)
}

func TestAMigrationOnAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	url := server.Database(t)
	released.Postgres(t, url)
	for _, step := range []string{"reading events", "numbering events"} {
		_, err := postgres.Open(t.Context(), url, time.Minute, onLog{step, func() {
			server.FillDisk(t, runSQL(t, url, `SELECT pid FROM pg_stat_activity WHERE application_name = 'pulsegate'`))
		}}.option())
		gt.Check(t, err != nil, "the migration needed no room after %q", step)
		gt.Must(t, server.Restart())
		gt.Check(t, runSQL(t, url, `SELECT version FROM schema_version`) == 1, "the version has changed at %q", step)
	}
	storetest.CheckMigrated(t, open(t, url, time.Minute), released.PostgresExport)
}

// The statements are the first release's, with their parameters filled in.
func TestAnOldNodeIsFencedAndKeepsItsWorkUntilItsLeaseEnds(t *testing.T) {
	url := oldStore(t)
	old := run(t, url, `UPDATE leases SET expires = now() + '1h'`)
	statements := []string{
		`UPDATE leases SET expires = clock_timestamp() + '1h' WHERE node = 1000001 AND expires > clock_timestamp()`,
		`INSERT INTO leases (expires) VALUES (clock_timestamp() + '1h')`,
		`SELECT append_batches('{}')`,
		`SELECT delete_session('', 'missing', 1)`,
		`INSERT INTO records VALUES ('new', 'x') ON CONFLICT DO NOTHING`,
		`UPDATE records SET value = 'y', version = DEFAULT WHERE name = 'new' AND version = 1`,
		`DELETE FROM records WHERE name = 'new' AND version = 1`,
		`SELECT seq, json FROM events WHERE session = 1`,
	}
	for _, sql := range statements {
		_, err := old.Prepare(t.Context(), sql, sql)
		gt.Must(t, err)
		_, err = old.Exec(t.Context(), sql)
		gt.Must(t, err)
	}
	s := open(t, url, time.Minute)
	for _, sql := range statements {
		if _, err := old.Exec(t.Context(), sql); err == nil {
			t.Errorf("an old node can still run %s", sql)
		}
	}
	gt.Check(t, !dead(t, s, 1000001), "the old node is dead while its commands may run")
}

func BenchmarkAMillionEvents(b *testing.B) {
	for name, perSession := range map[string]int{"Migrate": 10, "Delete": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				url := oldStore(b)
				runSQL(b, url, fmt.Sprintf(`INSERT INTO sessions OVERRIDING SYSTEM VALUE
					SELECT 1000 + i, 0, %[1]d, 0, false, NULL, 'ann', i, 'default', '' FROM generate_series(0, 999999 / %[1]d) i`, perSession))
				runSQL(b, url, fmt.Sprintf(`INSERT INTO events SELECT 1000 + i / %[1]d, 1 + i %% %[1]d, true,
					('{"type":"message","source":"user","text":"' || repeat('0', 200) || '"}')::bytea FROM generate_series(0, 999999) i`, perSession))
				b.StartTimer()
				s, err := postgres.Open(context.Background(), url, time.Minute)
				gt.Must(b, err)
				if name == "Delete" {
					b.ResetTimer()
					gt.Must(b, s.Delete(b.Context(), session.Key{User: "ann", Name: "0"}))
					gt.Check(b, runSQL(b, url, `SELECT count(*) FROM deleted`) == 0, "rows are left")
				}
				gt.Must(b, s.Close())
			}
		})
	}
}
