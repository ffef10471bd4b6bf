package sqlstore

import (
	"context"

	"github.com/pulsegate/pulsegate/session"
)

// Get implements [session.Records].
func (r *Reader) Get(ctx context.Context, name string) (session.Record, error) {
	found, err := Collect(ctx, r.query, scanRecord, `SELECT name, value, position FROM records WHERE value IS NOT NULL AND name = $1`, []byte(name))
	if len(found) == 0 {
		return session.Record{Name: name}, err
	}
	return found[0], nil
}

// Scan implements [session.Records].
func (r *Reader) Scan(ctx context.Context, prefix string) ([]session.Record, error) {
	const sql = `SELECT name, value, position FROM records WHERE value IS NOT NULL AND name >= $1`
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			end := append([]byte(prefix[:i]), prefix[i]+1) // the first name past the prefix
			return Collect(ctx, r.query, scanRecord, sql+` AND name < $2 ORDER BY name`, []byte(prefix), end)
		}
	}
	return Collect(ctx, r.query, scanRecord, sql+` ORDER BY name`, []byte(prefix))
}

func scanRecord(row Row) (session.Record, error) {
	var name, value []byte
	var version int64
	err := row.Scan(&name, &value, &version)
	return session.Record{Name: string(name), Value: notNil(value), Version: version}, err
}
