package sqlite

import (
	"database/sql/driver"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// A row is what the writer needs to know of a session. A missing one has id 0.
type row struct{ id, generation, seq int64 }

func (w *writer) find(key session.Key) (r row, err error) {
	found, err := w.get([]*int64{&r.id, &r.generation, &r.seq},
		`SELECT id, generation, seq FROM sessions WHERE user_name = ? AND name = ?`, key.User, key.Name)
	if err == nil && !found {
		_, err = w.get([]*int64{&r.generation}, `SELECT deletions FROM generations WHERE bucket = ?`, sqlstore.Bucket(key))
	}
	return r, err
}

func (w *writer) append(b *session.Batch) error {
	r, err := w.find(b.Head.Key)
	if err != nil {
		return err
	}
	if r.generation != b.Head.Generation || r.seq != b.After {
		return session.ErrConflict
	}
	uses := sqlstore.FileUses(b)
	if err := w.checkFiles(b.Head.Key.User, uses); err != nil {
		return err
	}
	if r.id == 0 {
		if r.id, err = w.create(&b.Head); err != nil {
			return err
		}
	}
	if err := w.useIDs(r.id, b.IDs); err != nil {
		return err
	}
	if err := w.saveHead(r.id, b); err != nil {
		return err
	}
	for _, e := range b.Events {
		if _, err := w.exec(`INSERT INTO events VALUES (?, ?, ?, ?, ?)`, w.nextPosition(), r.id, e.Seq, sqlstore.Searched(e), e.JSON); err != nil {
			return err
		}
	}
	if err := w.useFiles(r.id, uses); err != nil {
		return err
	}
	if b.Checkpoint != nil {
		if _, err := w.exec(`REPLACE INTO checkpoints VALUES (?, ?)`, r.id, b.Checkpoint); err != nil {
			return err
		}
	}
	if b.TrimTo == 0 {
		return nil
	}
	return w.trim(r.id, b.TrimTo)
}

func (w *writer) saveHead(id int64, b *session.Batch) error {
	var due driver.Value
	if at := sqlstore.Due(b); at != nil {
		due = *at
	}
	h := &b.Head
	_, err := w.exec(`UPDATE sessions SET seq = ?, running = ?, updated = ?, holder = ?, due = ?, kind = ?, parent = ?, agent = ?, title = ? WHERE id = ?`,
		h.Seq, h.Running, h.Updated.UnixMilli(), holder(b), due, sqlstore.Kind(h), h.Parent, h.Agent, []byte(h.Title), id)
	return err
}

func (w *writer) create(h *session.Head) (id int64, err error) {
	result, err := w.exec(`INSERT INTO sessions (user_name, name, generation, seq, running, updated, agent, title)
		VALUES (?, ?, ?, 0, 0, ?, '', x'')`, h.Key.User, h.Key.Name, h.Generation, h.Updated.UnixMilli())
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// useIDs stores all of ids, or none if one is taken. Undoing by hand is far
// cheaper than a savepoint, which would copy each page that a batch touches.
func (w *writer) useIDs(sessionID int64, ids map[string]int64) error {
	var stored []string
	for id, seq := range ids {
		added, err := w.count(`INSERT OR IGNORE INTO ids VALUES (?, ?, ?)`, sessionID, []byte(id), seq)
		if err != nil {
			return err
		}
		if added == 1 {
			stored = append(stored, id)
		}
	}
	if len(stored) == len(ids) {
		return nil
	}
	for _, id := range stored {
		if _, err := w.exec(`DELETE FROM ids WHERE session = ? AND id = ?`, sessionID, []byte(id)); err != nil {
			return err
		}
	}
	return session.ErrConflict
}

// holder reduces a batch's holders to one. Only the writer is alive, so any other is as good as nobody.
func holder(b *session.Batch) driver.Value {
	if len(b.Holders) == 0 {
		return nil
	}
	for _, node := range b.Holders {
		if node != b.Writer {
			return int64(session.Nobody)
		}
	}
	return int64(b.Writer)
}

func (w *writer) put(r session.Record) error {
	var version int64
	_, err := w.get([]*int64{&version}, `SELECT position FROM records WHERE name = ? AND value IS NOT NULL`, []byte(r.Name))
	switch {
	case err != nil:
	case version != r.Version:
		err = session.ErrConflict
	case r.Value != nil:
		_, err = w.exec(`REPLACE INTO records VALUES (?, ?, ?)`, w.nextPosition(), []byte(r.Name), r.Value)
	case version != 0:
		_, err = w.exec(`UPDATE records SET position = ?, value = NULL WHERE position = ?`, w.nextPosition(), version)
	}
	return err
}
