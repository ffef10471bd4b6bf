package sqlite

import (
	"context"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// remover is a [sqlstore.Remover].
type remover struct {
	queue *sqlstore.Queue[func() error]
	w     *writer
}

func (r remover) Unlink(ctx context.Context, key session.Key) (id int64, more bool, err error) {
	more, err = r.step(ctx, func() (more bool, err error) {
		if id, err = r.w.unlink(key); err != nil || id == 0 {
			return false, err
		}
		return r.w.purge(id)
	})
	return id, more, err
}

func (r remover) Purge(ctx context.Context, id int64) (more bool, err error) {
	return r.step(ctx, func() (bool, error) { return r.w.purge(id) })
}

func (r remover) RemoveFiles(ctx context.Context, now int64) (more bool, err error) {
	return r.step(ctx, func() (bool, error) { return r.w.removeFiles(now) })
}

func (r remover) step(ctx context.Context, write func() (bool, error)) (more bool, err error) {
	err = r.queue.Do(ctx, func() (err error) {
		more, err = write()
		return err
	}, 0)
	return more, err
}

// unlink puts a session out of reach, and returns its id, or 0 if it is missing.
func (w *writer) unlink(key session.Key) (id int64, err error) {
	r, err := w.find(key)
	if err != nil || r.id == 0 {
		return 0, err
	}
	if _, err := w.exec(`INSERT INTO generations VALUES (?, 1) ON CONFLICT DO UPDATE SET deletions = deletions + 1`, sqlstore.Bucket(key)); err != nil {
		return 0, err
	}
	return r.id, w.execEach([]string{
		`DELETE FROM sessions WHERE id = ?`,
		`DELETE FROM checkpoints WHERE session = ?`,
		`INSERT INTO deleted VALUES (?)`,
	}, r.id)
}

// purge is [sqlstore.Remover.Purge].
func (w *writer) purge(id int64) (more bool, err error) {
	if err := w.savePosition(); err != nil {
		return false, err
	}
	// The trigger file_uses_ended leaves the claims.
	uses, err := w.count(`DELETE FROM file_uses WHERE session = $1 AND file IN (SELECT file FROM file_uses WHERE session = $1 LIMIT $2)`,
		id, int64(sqlstore.RemovedRows))
	if err != nil {
		return false, err
	}
	err = w.execEach([]string{
		`DELETE FROM events WHERE position IN (SELECT position FROM events WHERE session = $1 LIMIT $2)`,
		`DELETE FROM ids WHERE session = $1 AND id IN (SELECT id FROM ids WHERE session = $1 LIMIT $2)`,
		`DELETE FROM deleted WHERE session = $1 AND NOT EXISTS (SELECT 1 FROM events WHERE session = $1)
			AND NOT EXISTS (SELECT 1 FROM ids WHERE session = $1) AND NOT EXISTS (SELECT 1 FROM file_uses WHERE session = $1)`,
	}, id, int64(sqlstore.RemovedRows))
	if err != nil {
		return false, err
	}
	more, err = w.get([]*int64{&id}, `SELECT session FROM deleted WHERE session = ?`, id)
	return more || uses > 0, err
}

// trim removes a session's oldest events up to a seq, with their ids and their uses of files.
func (w *writer) trim(id, seq int64) error {
	const lastThatFits = `SELECT seq FROM events WHERE session = ? AND seq <= ? ORDER BY seq LIMIT 1 OFFSET ?`
	if _, err := w.get([]*int64{&seq}, lastThatFits, id, seq, int64(sqlstore.TrimmedEvents-1)); err != nil {
		return err
	}
	if err := w.savePosition(); err != nil {
		return err
	}
	return w.execEach([]string{
		`DELETE FROM events WHERE session = ? AND seq <= ?`,
		`DELETE FROM ids WHERE session = ? AND seq <= ?`,
		`DELETE FROM file_uses WHERE session = ? AND seq <= ?`,
	}, id, seq)
}

// savePosition comes before each removal of events, as the newest may be among them.
func (w *writer) savePosition() error {
	_, err := w.exec(`UPDATE node SET position = ?`, w.position)
	return err
}
