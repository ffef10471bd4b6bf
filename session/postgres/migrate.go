package postgres

import (
	"context"
	"embed"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is the advisory lock by which nodes that start together take turns. It spells "Puls".
const migrationLock = 0x50756c73

const deadlockDetected = "40P01"

// migrate brings the schema up to date in one transaction, and returns the store's id.
func migrate(ctx context.Context, config *pgx.ConnConfig, log *slog.Logger) (id int64, err error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	for {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return migrateIn(ctx, tx, log) })
		if err == nil {
			break
		}
		// Locking the tables can deadlock with the reads of an old node that still runs.
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != deadlockDetected {
			return 0, err
		}
	}
	err = conn.QueryRow(ctx, `SELECT id FROM store`).Scan(&id)
	return id, err
}

func migrateIn(ctx context.Context, tx pgx.Tx, log *slog.Logger) error {
	m := &sqlstore.Migration{
		Query: func(ctx context.Context, sql string, args []any, each func(sqlstore.Row) (bool, error)) error {
			rows, _ := tx.Query(ctx, sql, args...) // rows.Err has the error
			return eachRow(rows, each)
		},
		Exec: func(ctx context.Context, sql string, args ...any) error {
			_, err := tx.Exec(ctx, sql, args...)
			return err
		},
		Scripts: migrations, MoveEvents: moveEvents, Log: log,
	}
	if err := m.Exec(ctx, `SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1min'`); err != nil {
		return err
	}
	waiting := time.AfterFunc(2*time.Second, func() { log.InfoContext(ctx, "waiting for another node to migrate the store") })
	err := m.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock)
	waiting.Stop()
	if err != nil {
		return err
	}
	if err := m.Exec(ctx, `CREATE TABLE IF NOT EXISTS schema_version AS SELECT 0 AS version`); err != nil {
		return err
	}
	var version int
	if err := tx.QueryRow(ctx, `SELECT version FROM schema_version`).Scan(&version); err != nil || version == sqlstore.Version {
		return err
	}
	if err := m.Run(ctx, version); err != nil {
		return err
	}
	return m.Exec(ctx, `UPDATE schema_version SET version = $1`, sqlstore.Version)
}

// moveEvents goes session by session, as the first format does not tell the order of commits.
func moveEvents(ctx context.Context, m *sqlstore.Migration) error {
	steps := []string{
		`INSERT INTO events (session, seq, searched, body) SELECT session, seq, searched, json FROM events_1 ORDER BY session, seq`,
		`DROP TABLE events_1`,
		`ALTER TABLE events ADD PRIMARY KEY (session, seq)`,
		`CREATE INDEX events_position ON events (position)`,
	}
	for i, sql := range steps {
		if err := m.Exec(ctx, sql); err != nil {
			return err
		}
		m.Progress(ctx, "numbering events", int64(i+1), int64(len(steps)))
	}
	return nil
}
