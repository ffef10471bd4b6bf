package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"log/slog"

	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the database from a version to the present one, in one transaction.
func migrate(ctx context.Context, path string, version int, log *slog.Logger) error {
	name, err := dataSource(path, "rw", "synchronous(FULL)", "fullfsync(ON)", "temp_store(MEMORY)")
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return err
	}
	defer db.Close()
	// database/sql would roll back in a goroutine of its own, which nobody waits for.
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	m := &sqlstore.Migration{
		Query: func(ctx context.Context, text string, args []any, each func(sqlstore.Row) (bool, error)) error {
			rows, err := tx.QueryContext(ctx, text, args...)
			if err != nil {
				return err
			}
			return eachRow(rows, each)
		},
		Exec: func(ctx context.Context, text string, args ...any) error {
			_, err := tx.ExecContext(ctx, text, args...)
			return err
		},
		Scripts: migrations, MoveEvents: moveEvents, Log: log,
	}
	if err := m.Run(ctx, version); err != nil {
		return err
	}
	if err := m.Exec(ctx, fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, sqlstore.Version)); err != nil {
		return err
	}
	return tx.Commit()
}

// moveEvents goes piece by piece, so that the new table takes the pages of the old and the file hardly grows.
// The old rowids are in the order of arrival.
func moveEvents(ctx context.Context, m *sqlstore.Migration) error {
	total, err := sqlstore.Collect(ctx, m.Query, sqlstore.ScanValue[int64], `SELECT count(*) FROM events_1`)
	if err != nil {
		return err
	}
	for done := int64(0); ; {
		rows, err := nextPiece(ctx, m)
		if err != nil {
			return err
		}
		if rows == 0 {
			return m.Exec(ctx, `DROP TABLE events_1`)
		}
		err = m.Exec(ctx, `INSERT INTO events SELECT rowid, session, seq, searched, json FROM events_1 ORDER BY rowid LIMIT $1;
			DELETE FROM events_1 WHERE rowid <= (SELECT max(position) FROM events)`, rows)
		if err != nil {
			return err
		}
		done += rows
		m.Progress(ctx, "numbering events", done, total[0])
	}
}

// nextPiece returns how many rows to move next. It limits their bytes,
// since SQLite keeps the pages that one statement overwrites in memory.
func nextPiece(ctx context.Context, m *sqlstore.Migration) (rows int64, err error) {
	const pieceRows, pieceBytes = 2000, 4 << 20
	size := 0
	err = m.Query(ctx, `SELECT length(json) FROM events_1 ORDER BY rowid LIMIT $1`, []any{pieceRows}, func(row sqlstore.Row) (bool, error) {
		length, err := sqlstore.ScanValue[int](row)
		rows, size = rows+1, size+length
		return size < pieceBytes, err
	})
	return rows, err
}
