package sqlite

import (
	"context"

	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

const giveUpBlob = `UPDATE loose_blobs SET expires = 0 WHERE blob = ?`

// fileWriter is a [sqlstore.FileWriter].
type fileWriter struct {
	queue *sqlstore.Queue[func() error]
	w     *writer
}

func (f fileWriter) PutChunk(ctx context.Context, c sqlstore.Chunk) error {
	return f.queue.Do(ctx, func() error { return f.w.putChunk(c) }, len(c.Data))
}

func (f fileWriter) AddFile(ctx context.Context, u sqlstore.Upload) error {
	return f.queue.Do(ctx, func() error { return f.w.addFile(u) }, 0)
}

func (f fileWriter) GiveUpBlob(ctx context.Context, blob int64) error {
	return f.queue.Do(ctx, func() error {
		_, err := f.w.exec(giveUpBlob, blob)
		return err
	}, 0)
}

func (w *writer) putChunk(c sqlstore.Chunk) error {
	keep := `UPDATE loose_blobs SET expires = $2 WHERE blob = $1 AND expires > 0`
	if c.Start == 0 {
		keep = `INSERT INTO loose_blobs VALUES ($1, $2)`
	}
	if err := w.execOrConflict(keep, c.Blob, c.Expires); err != nil {
		return err
	}
	_, err := w.exec(sqlstore.InsertChunk, c.Blob, c.Start, c.Data)
	return err
}

func (w *writer) addFile(u sqlstore.Upload) error {
	blob := u.Blob
	duplicate, err := w.get([]*int64{&blob}, sqlstore.BlobWithHash, u.User, u.Hash)
	if err != nil {
		return err
	}
	if duplicate {
		_, err = w.exec(giveUpBlob, u.Blob)
	} else {
		err = w.execOrConflict(`DELETE FROM loose_blobs WHERE blob = ? AND expires > 0`, u.Blob)
	}
	if err != nil {
		return err
	}
	if _, err := w.exec(sqlstore.InsertFile, u.ID, u.User, u.Name, u.MIME, u.Size, u.Hash, blob); err != nil {
		return err
	}
	_, err = w.exec(`INSERT INTO file_claims VALUES (?, ?)`, u.ID, u.Expires)
	return err
}

// checkFiles makes sure that a user has the files that a batch names.
func (w *writer) checkFiles(user string, uses []sqlstore.FileUse) error {
	for _, use := range uses {
		found, err := w.get([]*int64{new(int64)}, `SELECT 1 FROM files WHERE id = ? AND user_name = ?`, use.File, user)
		if err != nil {
			return err
		}
		if !found {
			return sqlstore.ErrMissingFile
		}
	}
	return nil
}

// useFiles has a session keep files. Each use takes the place of the file's oldest claim.
func (w *writer) useFiles(sessionID int64, uses []sqlstore.FileUse) error {
	for _, use := range uses {
		err := w.execEach([]string{
			sqlstore.UseFile,
			`DELETE FROM file_claims WHERE rowid = (SELECT rowid FROM file_claims WHERE file = $2 AND expires > 0 ORDER BY expires LIMIT 1)`,
		}, sessionID, use.File, use.Seq)
		if err != nil {
			return err
		}
	}
	return nil
}

// removeFiles is [sqlstore.Remover.RemoveFiles].
func (w *writer) removeFiles(now int64) (more bool, err error) {
	const (
		expired = `(SELECT rowid FROM file_claims WHERE expires <= $1 ORDER BY expires LIMIT $2)`
		unused  = `id IN (SELECT file FROM file_claims WHERE rowid IN ` + expired + `)
			AND NOT EXISTS (SELECT 1 FROM file_uses WHERE file = files.id)
			AND NOT EXISTS (SELECT 1 FROM file_claims WHERE file = files.id AND expires > $1)`
	)
	// The trigger files_removed lets go of their blobs.
	if _, err := w.exec(`DELETE FROM files WHERE `+unused, now, int64(sqlstore.RemovedRows)); err != nil {
		return false, err
	}
	claims, err := w.count(`DELETE FROM file_claims WHERE rowid IN `+expired, now, int64(sqlstore.RemovedRows))
	if err != nil {
		return false, err
	}
	more, err = w.removeChunks(now)
	return more || claims > 0, err
}

func (w *writer) removeChunks(now int64) (more bool, err error) {
	for left := int64(sqlstore.RemovedChunks); left > 0; {
		var blob int64
		if found, err := w.get([]*int64{&blob}, `SELECT blob FROM loose_blobs WHERE expires <= ? LIMIT 1`, now); err != nil || !found {
			return false, err
		}
		removed, err := w.count(`DELETE FROM chunks WHERE rowid IN (SELECT rowid FROM chunks WHERE blob = ? LIMIT ?)`, blob, left)
		if err != nil {
			return false, err
		}
		settle := `DELETE FROM loose_blobs WHERE blob = ?`
		if removed == left {
			settle = giveUpBlob
		}
		if _, err := w.exec(settle, blob); err != nil {
			return false, err
		}
		left -= max(removed, 1)
	}
	return true, nil
}
