package sqlstore

import (
	"context"

	"github.com/pulsegate/pulsegate/session"
)

// Space implements [session.Store]. Both databases know a value's length without reading it.
func (r *Reader) Space(ctx context.Context, user string) (space session.Space, err error) {
	const sql = `SELECT
		CAST(coalesce(sum(
			(SELECT coalesce(sum(length(body) + $2), 0) FROM events WHERE events.session = sessions.id) +
			coalesce((SELECT length(state) FROM checkpoints WHERE checkpoints.session = sessions.id), 0)), 0) AS bigint),
		(SELECT CAST(coalesce(sum(bytes), 0) AS bigint) FROM (
			SELECT max(size) + count(*) * $2 AS bytes FROM files WHERE user_name = $1 GROUP BY hash) blobs)
		FROM sessions WHERE user_name = $1`
	err = r.query(ctx, sql, []any{user, int64(session.RowBytes)}, func(row Row) (bool, error) {
		return false, row.Scan(&space.Logs, &space.Files)
	})
	return space, err
}
