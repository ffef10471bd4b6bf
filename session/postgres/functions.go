package postgres

import (
	"context"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// functions calls the schema's functions. It is a [sqlstore.FileWriter] and a [sqlstore.Remover].
type functions struct{ db *database }

func (f functions) PutChunk(ctx context.Context, c sqlstore.Chunk) error {
	return f.write(ctx, `SELECT put_chunk($1, $2, $3, $4)`, c.Blob, c.Start, c.Data, c.Expires)
}

func (f functions) AddFile(ctx context.Context, u sqlstore.Upload) error {
	return f.write(ctx, `SELECT add_file($1, $2, $3, $4, $5, $6, $7, $8)`, u.ID, u.User, u.Name, u.MIME, u.Size, u.Hash, u.Blob, u.Expires)
}

func (f functions) GiveUpBlob(ctx context.Context, blob int64) error {
	_, err := f.db.exec(ctx, `UPDATE loose_blobs SET expires = 0 WHERE blob = $1`, blob)
	return err
}

func (f functions) Unlink(ctx context.Context, key session.Key) (id int64, more bool, err error) {
	err = f.call(ctx, []any{&id, &more}, `SELECT * FROM unlink_session($1, $2, $3, $4)`, key.User, key.Name, sqlstore.Bucket(key), sqlstore.RemovedRows)
	return id, more, err
}

func (f functions) Purge(ctx context.Context, id int64) (more bool, err error) {
	err = f.call(ctx, []any{&more}, `SELECT purge_session($1, $2)`, id, sqlstore.RemovedRows)
	return more, err
}

func (f functions) RemoveFiles(ctx context.Context, now int64) (more bool, err error) {
	err = f.call(ctx, []any{&more}, `SELECT remove_files($1, $2, $3)`, now, sqlstore.RemovedRows, sqlstore.RemovedChunks)
	return more, err
}

func (f functions) putRecord(ctx context.Context, r session.Record) error {
	return f.write(ctx, `SELECT put_record($1, $2, $3)`, []byte(r.Name), r.Value, r.Version)
}

// horizon is a [sqlstore.Horizon].
func (f functions) horizon(ctx context.Context, known int64) (horizon, issued int64, err error) {
	err = f.call(ctx, []any{&horizon, &issued}, `SELECT * FROM journal_horizon($1)`, known)
	return horizon, issued, err
}

// write calls a function that returns false for a conflict.
func (f functions) write(ctx context.Context, sql string, args ...any) error {
	var stored bool
	err := f.call(ctx, []any{&stored}, sql, args...)
	if err == nil && !stored {
		return session.ErrConflict
	}
	return err
}

func (f functions) call(ctx context.Context, results []any, sql string, args ...any) error {
	return f.db.query(ctx, sql, args, func(row sqlstore.Row) (bool, error) { return false, row.Scan(results...) })
}
