package search

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// format is the version of the tables and the terms. An index of another is made again.
const format = 1

// A Database is where an index is kept. See [SQLite] and [Postgres].
type Database interface {
	// connect returns a pool, and creates the tables if there are none.
	connect(ctx context.Context) (*sql.DB, error)
	// discard removes the tables, and closes db, which may be nil.
	discard(ctx context.Context, db *sql.DB) error
	// damaged reports whether an error means that the index must be made again.
	damaged(err error) bool

	// encode returns terms as a row of search_terms holds them, and as a query for the rows that have them all.
	encode(terms []term) any
	// insertRows runs a statement for some rows, in the quickest way. It has %s for their values.
	insertRows(ctx context.Context, tx *sql.Tx, statement string, rows [][]any) error
	// termColumns names the id and the terms in search_terms.
	termColumns() (id, terms string)
	// first picks the first few passages that have all of some terms, and returns them in any order.
	first(ctx context.Context, c conn, terms []term, within ids, order order, limit int) ([]int64, error)
}

type order string

const (
	newestFirst order = "DESC"
	oldestFirst order = "ASC"
)

var errFormat = errors.New("the index is of another version")

// tables is the schema but for search_terms, with the types of an id and of bytes left open.
const tables = `
CREATE TABLE IF NOT EXISTS search_state (id int PRIMARY KEY, format int NOT NULL, position text NOT NULL, serial bigint NOT NULL, model text NOT NULL);
INSERT INTO search_state VALUES (0, %[3]d, '', 0, '') ON CONFLICT DO NOTHING;
CREATE TABLE IF NOT EXISTS search_sources (
	id %[1]s PRIMARY KEY, scope bigint NOT NULL, user_name text NOT NULL, workspace text NOT NULL, name text NOT NULL,
	version bigint NOT NULL, passages bigint NOT NULL);
CREATE INDEX IF NOT EXISTS search_sources_scope ON search_sources (scope, name);
CREATE TABLE IF NOT EXISTS search_passages (
	id %[1]s PRIMARY KEY, source bigint NOT NULL, seq bigint NOT NULL, rest bigint NOT NULL, speaker text NOT NULL, file text NOT NULL, body %[2]s NOT NULL);
CREATE TABLE IF NOT EXISTS search_unread (
	source bigint, seq bigint, file text, name text NOT NULL, speaker text NOT NULL, first_id bigint NOT NULL, PRIMARY KEY (source, seq, file));
CREATE TABLE IF NOT EXISTS search_unembedded (id %[1]s PRIMARY KEY);
CREATE TABLE IF NOT EXISTS search_vectors (id %[1]s PRIMARY KEY, scope bigint NOT NULL, vector %[2]s NOT NULL);
CREATE INDEX IF NOT EXISTS search_vectors_scope ON search_vectors (scope, id);
`

// conn runs the SQL that both databases share, on a pool or in a transaction.
type conn struct {
	Database
	sql interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (c conn) exec(ctx context.Context, query string, args ...any) error {
	_, err := c.sql.ExecContext(ctx, query, args...)
	return err
}

// each scans every row of a query into dest, and then calls do, which may be nil.
func (c conn) each(ctx context.Context, query string, args, dest []any, do func()) error {
	rows, err := c.sql.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if do != nil {
			do()
		}
	}
	return rows.Err()
}

// match returns in order the first few passages of a scope that have all of some terms.
func (c conn) match(ctx context.Context, in scope, terms []term, within ids, order order, limit int) ([]int64, error) {
	found, err := c.first(ctx, c, in.terms(terms...), within, order, limit)
	if slices.Sort(found); order == newestFirst {
		slices.Reverse(found)
	}
	return found, err
}

// numbers runs a query for one list with commas, which is read several times faster than a row for each number.
func (c conn) numbers(ctx context.Context, query string, args ...any) (found []int64, err error) {
	var list sql.NullString
	err = c.each(ctx, query, args, []any{&list}, nil)
	for number := range strings.SplitSeq(list.String, ",") {
		if n, err := strconv.ParseInt(number, 10, 64); err == nil {
			found = append(found, n)
		}
	}
	return found, err
}

// load returns those of some passages that are in a scope, the oldest first.
func (c conn) load(ctx context.Context, in scope, ids []int64) (found []*passage, err error) {
	return c.passages(ctx, ids, ` AND s.scope = $1`, int64(in))
}

func (c conn) passages(ctx context.Context, ids []int64, condition string, args ...any) (found []*passage, err error) {
	var p passage
	s := &p.source
	err = c.each(ctx, `SELECT p.id, p.seq, p.rest, p.speaker, p.file, p.body, s.id, s.user_name, s.workspace, s.name, s.version
		FROM search_passages p CROSS JOIN search_sources s WHERE s.id = p.source AND p.id IN `+list(ids)+condition+` ORDER BY p.id`, args,
		[]any{&p.id, &p.seq, &p.rest, &p.speaker, &p.file, &p.text, &s.id, &s.user, &s.workspace, &s.name, &s.version}, func() {
			p.time = timeOf(p.id)
			found = append(found, new(p))
		})
	return found, err
}

// sources returns those that a condition on search_sources selects.
func (c conn) sources(ctx context.Context, condition string, args ...any) (found []source, err error) {
	var s source
	err = c.each(ctx, `SELECT id, user_name, workspace, name, version FROM search_sources WHERE `+condition, args,
		[]any{&s.id, &s.user, &s.workspace, &s.name, &s.version}, func() { found = append(found, s) })
	return found, err
}

// list writes ids as a list for IN.
func list(ids []int64) string {
	text := []byte("(-1")
	for _, id := range ids {
		text = strconv.AppendInt(append(text, ','), id, 10)
	}
	return string(append(text, ')'))
}

// insert adds rows to a table.
func (w *writer) insert(ctx context.Context, into string, rows [][]any, onConflict string) error {
	if len(rows) == 0 {
		return nil
	}
	return w.insertRows(ctx, w.tx, "INSERT INTO "+into+" VALUES %s "+onConflict, rows)
}
