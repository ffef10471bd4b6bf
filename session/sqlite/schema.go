package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/pulsegate/pulsegate/session"
)

const (
	applicationID = 0x50756c73 // "Puls", in the file's header
	smallestPage  = 512
	// checkedBytes is the largest database whose every page is checked at Open.
	// In a larger one that would delay the start, and damage shows when it is read.
	checkedBytes = 1 << 20
)

const damaged = "the database is damaged, or is not Pulsegate's; restore it from a backup"

// inspect returns the schema version of a sound database, or 0 if there is
// none yet. It only reads, so a file that is refused stays as it was.
func inspect(ctx context.Context, p *pool, path string) (version int, err error) {
	size, err := sizeOf(path)
	if err != nil {
		return 0, err
	}
	if size == 0 {
		// SQLite would take this for a new database, and delete the log.
		if size, err = sizeOf(path + "-wal"); size > 0 {
			err = errors.New(damaged + ": it is empty, but has a write-ahead log")
		}
		return 0, err
	}
	if size < smallestPage { // SQLite would overwrite a file of one byte
		return 0, errors.New(damaged + ": it is too short")
	}
	var id, objects int
	err = p.db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &objects)
	if err != nil {
		return 0, err
	}
	if id != applicationID && objects > 0 {
		return 0, errors.New(damaged + ": another program made it")
	}
	if size <= checkedBytes {
		var verdict string
		if err = p.db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err == nil && verdict != "ok" {
			err = fmt.Errorf("%s: %s", damaged, verdict)
		}
	}
	return version, err
}

// sizeOf returns a file's size, or 0 if it is missing.
func sizeOf(path string) (int64, error) {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// start takes the next epoch, gives up the uploads that the last one left, and begins an era after the last position.
func (w *writer) start() (node session.Node, err error) {
	err = w.transact(func() error {
		if _, err := w.exec(`UPDATE loose_blobs SET expires = 0`); err != nil {
			return err
		}
		_, err := w.get([]*int64{(*int64)(&node), &w.position}, `UPDATE node SET epoch = epoch + 1
			RETURNING epoch, max(position, (SELECT coalesce(max(position), 0) FROM events), (SELECT coalesce(max(position), 0) FROM records))`)
		if err == nil {
			_, err = w.exec(`REPLACE INTO eras (position) VALUES (?)`, w.position+1)
		}
		return err
	})
	return node, err
}

// explain adds to an error of SQLite what it means for the operator.
func explain(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch e.Code() & 0xff {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%s: %w", damaged, err)
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full: %w", err)
	case sqlite3.SQLITE_IOERR:
		return fmt.Errorf("the disk is full, over its quota or failing: %w", err)
	}
	return err
}
