package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// readers is the most reads that run at once. They never wait for the writer.
const readers = 4

// A pool is the read-only connections to a database. They are opened on demand.
type pool struct {
	db         *sql.DB
	statements sync.Map // of *sql.Stmt, by their text
}

func openPool(path string) (*pool, error) {
	// Each commit empties a reader's cache, so a large one would not pay.
	name, err := dataSource(path, "ro", "cache_size(-256)")
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(readers)
	db.SetMaxIdleConns(readers)
	return &pool{db: db}, nil
}

// dataSource returns the driver's name for a file, whatever characters its path has.
func dataSource(path, mode string, pragmas ...string) (string, error) {
	path, err := filepath.Abs(path)
	query := url.Values{"mode": {mode}, "_busy_timeout": {"5000"}, "_pragma": pragmas}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String(), err
}

// query is a [sqlstore.Query].
func (p *pool) query(ctx context.Context, text string, args []any, each func(sqlstore.Row) (bool, error)) error {
	statement, err := p.prepare(ctx, text)
	if err != nil {
		return explain(err)
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err == nil {
		err = eachRow(rows, each)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), explain(err)) // SQLite only knows that it was interrupted
	}
	return nil
}

func eachRow(rows *sql.Rows, each func(sqlstore.Row) (more bool, err error)) error {
	defer rows.Close()
	for rows.Next() {
		if more, err := each(rows); err != nil || !more {
			return err
		}
	}
	return rows.Err()
}

func (p *pool) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if statement, ok := p.statements.Load(text); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.db.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if first, lost := p.statements.LoadOrStore(text, statement); lost {
		return first.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}
