package sqlstore

import (
	"context"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Row is one row of a result.
type Row interface{ Scan(dest ...any) error }

// Query runs a statement with parameters $1, $2… and calls each for one row
// after another, until it returns false or an error.
type Query func(ctx context.Context, sql string, args []any, each func(Row) (more bool, err error)) error

// Reader has the methods of [session.Store] that read the same way from either database.
type Reader struct {
	query  Query
	events string // selects a page of a log
}

// NewReader returns a Reader. page may rewrite a query for (seq, body) so that
// it stops at [session.PageBytes], for a database that would send all rows regardless.
func NewReader(query Query, page func(sql string) string) *Reader {
	return &Reader{query, page(`SELECT seq, body FROM events WHERE ` + ofSession + ` AND seq > $3 ORDER BY seq LIMIT $4`)}
}

const ofSession = `session = (SELECT id FROM sessions WHERE user_name = $1 AND name = $2)`

// Collect returns what scan makes of each row of a query.
func Collect[T any](ctx context.Context, query Query, scan func(Row) (T, error), sql string, args ...any) ([]T, error) {
	var all []T
	err := query(ctx, sql, args, func(row Row) (bool, error) {
		value, err := scan(row)
		all = append(all, value)
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// ScanValue reads a row of one column.
func ScanValue[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// ScanKey reads a user's name and a session's.
func ScanKey(row Row) (key session.Key, err error) {
	err = row.Scan(&key.User, &key.Name)
	return key, err
}

// HeadsOf returns the query for the heads of keys, a table k(user_name, name, bucket).
// It is one statement, so that a session and its deletion cannot both be missed.
func HeadsOf(keys string) string {
	return `SELECT k.user_name, k.name, coalesce(s.kind, ''), coalesce(s.parent, ''), coalesce(s.agent, ''),
			coalesce(s.generation, (SELECT deletions FROM generations g WHERE g.bucket = k.bucket), 0),
			coalesce(s.seq, 0), coalesce(s.running, false), s.title, s.updated
		FROM ` + keys + ` LEFT JOIN sessions s ON s.user_name = k.user_name AND s.name = k.name`
}

const headColumns = `user_name, name, kind, parent, agent, generation, seq, running, title, updated`

// ScanHead reads a row of [HeadsOf].
func ScanHead(row Row) (session.Head, error) { return scanHead(row) }

func scanHead(row Row, more ...any) (h session.Head, err error) {
	var title []byte
	var updated *int64
	err = row.Scan(append([]any{&h.Key.User, &h.Key.Name, &h.Kind, &h.Parent, &h.Agent, &h.Generation, &h.Seq, &h.Running, &title, &updated}, more...)...)
	h.Title = string(title)
	if updated != nil {
		h.Updated = time.UnixMilli(*updated).UTC()
	}
	return h, err
}

// Read implements [session.Store].
func (r *Reader) Read(ctx context.Context, key session.Key, after int64, limit int) ([]session.Entry, error) {
	var page []session.Entry
	size := 0
	err := r.query(ctx, r.events, []any{key.User, key.Name, after, max(limit, 1)}, func(row Row) (bool, error) {
		var e session.Entry
		err := row.Scan(&e.Seq, &e.JSON)
		page = append(page, e)
		size += len(e.JSON)
		return size < session.PageBytes, err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// Checkpoint implements [session.Store].
func (r *Reader) Checkpoint(ctx context.Context, key session.Key) ([]byte, error) {
	found, err := Collect(ctx, r.query, ScanValue[[]byte], `SELECT state FROM checkpoints WHERE `+ofSession, key.User, key.Name)
	if len(found) == 0 {
		return nil, err
	}
	return notNil(found[0]), nil
}

// Find implements [session.Store].
func (r *Reader) Find(ctx context.Context, key session.Key, id string) (int64, bool, error) {
	found, err := Collect(ctx, r.query, ScanValue[int64], `SELECT seq FROM ids WHERE `+ofSession+` AND id = $3`, key.User, key.Name, []byte(id))
	if len(found) == 0 {
		return 0, false, err
	}
	return found[0], true, nil
}

// notNil keeps an empty value apart from a missing one.
func notNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
