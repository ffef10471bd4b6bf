package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"modernc.org/sqlite"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// A writer is the one connection that writes. One goroutine uses it, so it
// talks to the driver directly and saves what database/sql spends on sharing.
type writer struct {
	conn       driver.Conn
	statements map[string]statement
	args       []driver.NamedValue // reused

	position  int64        // the last that was given to an event or a record
	committed atomic.Int64 // the last that is on disk
}

type statement interface {
	io.Closer
	driver.StmtExecContext
	driver.StmtQueryContext
}

func openWriter(path string) (*writer, error) {
	// As durable as fsync, without a journal commit for the file's times. Where it is missing, SQLite uses fsync.
	_, _ = sqlite.Fdatasync(true)
	name, err := dataSource(path, "rw")
	if err != nil {
		return nil, err
	}
	conn, err := new(sqlite.Driver).Open(name)
	if err != nil {
		return nil, err
	}
	w := &writer{conn: conn, statements: map[string]statement{}}
	if err := w.configure(); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *writer) configure() error {
	_, err := w.exec(`
		PRAGMA synchronous = FULL;
		PRAGMA fullfsync = ON; -- on macOS, fsync stops at the drive's cache
		PRAGMA journal_size_limit = 16777216;
		PRAGMA temp_store = MEMORY`)
	if err != nil {
		return err
	}
	logged, err := w.inWALMode()
	if err != nil || logged {
		return err
	}
	// The switch writes only the header. A journal file for that would cost three more syncs.
	if _, err := w.exec(`PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	if logged, err = w.inWALMode(); err == nil && !logged {
		err = errors.New("the file system does not support a write-ahead log")
	}
	return err
}

func (w *writer) inWALMode() (bool, error) {
	return w.get([]*int64{new(int64)}, `SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'`)
}

func (w *writer) close() (err error) {
	for _, s := range w.statements {
		err = errors.Join(err, s.Close())
	}
	clear(w.statements)
	return errors.Join(err, w.conn.Close())
}

// commit is a [sqlstore.Commit]. A write that returns a refusal must have changed nothing.
func (w *writer) commit(writes []func() error, refusals []error) error {
	began := false
	err := w.transact(func() error {
		began = true
		for i, write := range writes {
			if refusals[i] = write(); refusals[i] != nil && !isRefusal(refusals[i]) {
				return refusals[i]
			}
		}
		return nil
	})
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("writing to the store: %w", explain(err)); began {
		return sqlstore.RolledBack{Err: err}
	}
	return err // no write is to blame for a locked database
}

func isRefusal(err error) bool {
	return errors.Is(err, session.ErrConflict) || errors.Is(err, sqlstore.ErrMissingFile)
}

// horizon is a [sqlstore.Horizon]. With one writer, positions are committed in their order.
func (w *writer) horizon(ctx context.Context, _ int64) (horizon, issued int64, err error) {
	position := w.committed.Load()
	return position, position, ctx.Err()
}

func (w *writer) nextPosition() int64 {
	w.position++
	return w.position
}

func (w *writer) transact(do func() error) error {
	if _, err := w.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := do()
	if err == nil {
		_, err = w.exec(`COMMIT`)
	}
	if err != nil {
		_, _ = w.exec(`ROLLBACK`) // fails where SQLite has rolled back by itself
		w.position = w.committed.Load()
	}
	w.committed.Store(w.position)
	return err
}

func (w *writer) exec(sql string, args ...driver.Value) (driver.Result, error) {
	s, err := w.prepare(sql, args)
	if err != nil {
		return nil, err
	}
	defer clear(w.args)
	return s.ExecContext(context.Background(), w.args)
}

// execOrConflict returns [session.ErrConflict] if a statement changes no row.
func (w *writer) execOrConflict(sql string, args ...driver.Value) error {
	changed, err := w.count(sql, args...)
	if err == nil && changed == 0 {
		return session.ErrConflict
	}
	return err
}

// count returns how many rows a statement changed.
func (w *writer) count(sql string, args ...driver.Value) (int64, error) {
	result, err := w.exec(sql, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (w *writer) execEach(statements []string, args ...driver.Value) error {
	for _, sql := range statements {
		if _, err := w.exec(sql, args...); err != nil {
			return err
		}
	}
	return nil
}

// get reads the first row of a query, which holds only integers.
func (w *writer) get(into []*int64, sql string, args ...driver.Value) (found bool, err error) {
	s, err := w.prepare(sql, args)
	if err != nil {
		return false, err
	}
	rows, err := s.QueryContext(context.Background(), w.args)
	if err != nil {
		return false, err
	}
	row := make([]driver.Value, len(into))
	if err = rows.Next(row); errors.Is(err, io.EOF) {
		return false, rows.Close()
	}
	for i, value := range row {
		*into[i], _ = value.(int64)
	}
	return true, errors.Join(err, rows.Close())
}

// prepare returns the statement for sql, and puts args in w.args.
func (w *writer) prepare(sql string, args []driver.Value) (statement, error) {
	w.args = w.args[:0]
	for i, arg := range args {
		w.args = append(w.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if s, ok := w.statements[sql]; ok {
		return s, nil
	}
	s, err := w.conn.Prepare(sql)
	if err != nil {
		return nil, err
	}
	w.statements[sql] = s.(statement)
	return w.statements[sql], nil
}
