package search

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite keeps an index in a file of its own in dir, with FTS5. Its writes thus never wait for the store's, nor hold them up.
func SQLite(dir string) Database { return sqliteFile(filepath.Join(dir, "search.db")) }

type sqliteFile string

func (f sqliteFile) connect(ctx context.Context) (*sql.DB, error) {
	path, err := filepath.Abs(string(f))
	if err != nil {
		return nil, err
	}
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil { // SQLite would let others read it
		file.Close()
	}
	// A crash may lose the last commits, with the cursor that they moved.
	query := url.Values{"_busy_timeout": {"5000"}, "_pragma": {"journal_mode(wal)", "synchronous(normal)", "cache_size(-1024)", "journal_size_limit(4194304)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, "BEGIN;"+fmt.Sprintf(tables, "INTEGER", "BLOB", format)+`
		CREATE VIRTUAL TABLE IF NOT EXISTS search_terms USING fts5(terms, content='', contentless_delete=1, detail=none, tokenize=ascii);
		INSERT INTO search_terms (search_terms, rank) VALUES ('automerge', 8); -- fewer merges than by default
		COMMIT`)
	return db, err
}

func (f sqliteFile) discard(_ context.Context, db *sql.DB) error {
	if db != nil {
		db.Close()
	}
	return errors.Join(os.RemoveAll(string(f)+"-wal"), os.RemoveAll(string(f)+"-shm"), os.RemoveAll(string(f)))
}

func (sqliteFile) damaged(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code()&0xff == sqlite3.SQLITE_CORRUPT || e.Code()&0xff == sqlite3.SQLITE_NOTADB)
}

// encode writes 56 bits of each term as 8 bytes above 127, which FTS5 takes for letters.
func (sqliteFile) encode(terms []term) any {
	text := make([]byte, 0, 9*len(terms))
	for _, t := range terms {
		for shift := 49; shift >= 0; shift -= 7 {
			text = append(text, byte(t>>shift)|0x80)
		}
		text = append(text, ' ')
	}
	return string(text)
}

// insertRows inserts one at a time: a statement of several opens a savepoint, at which FTS5 writes out all that it holds.
func (sqliteFile) insertRows(ctx context.Context, tx *sql.Tx, statement string, rows [][]any) error {
	prepared, err := tx.PrepareContext(ctx, fmt.Sprintf(statement, "(?"+strings.Repeat(",?", len(rows[0])-1)+")"))
	if err != nil {
		return err
	}
	defer prepared.Close()
	for _, row := range rows {
		if _, err := prepared.Exec(row...); err != nil { // with a context, the driver would start a goroutine for each
			return err
		}
	}
	return nil
}

func (sqliteFile) termColumns() (id, terms string) { return "rowid", "terms" }

func (f sqliteFile) first(ctx context.Context, c conn, terms []term, within ids, order order, limit int) ([]int64, error) {
	return c.numbers(ctx, `SELECT group_concat(rowid) FROM (SELECT rowid FROM search_terms
		WHERE search_terms MATCH $1 AND rowid >= $2 AND rowid < $3 ORDER BY rowid `+string(order)+` LIMIT $4)`,
		f.encode(terms), within.from, within.to, limit)
}
