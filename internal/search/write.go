package search

import (
	"cmp"
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// removedAtOnce is how many passages one transaction removes.
const removedAtOnce = 2000

// A writer is a transaction on the index. There is one at a time, over all nodes.
type writer struct {
	conn
	analyzer
	tx       *sql.Tx
	position session.Cursor // up to which the journal is indexed
	serial   int64          // of the next passage
	model    string         // that made the vectors; "" for none
}

// write runs a transaction. Once it has begun only a shutdown cuts it short, so each is kept small.
func (x *Index) write(ctx context.Context, change func(context.Context, *writer) error) (err error) {
	if err := x.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.writing.Release(1)
	ctx, cancel := context.WithTimeout(x.running, writeTimeout)
	defer cancel()
	db := x.db.Load()
	if db == nil {
		return ErrUnavailable
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	w, err := x.begin(ctx, tx)
	if err != nil {
		return err
	}
	before := *w
	if x.failed { // should an id have been taken, the same one must not be tried for ever
		w.serial = rand.Int64N(1 << serialBits)
	}
	defer func() { x.failed = err != nil }()
	if err := change(ctx, w); err != nil {
		return err
	}
	if w.position != before.position || w.serial != before.serial || w.model != before.model {
		err = w.exec(ctx, `UPDATE search_state SET position = $1, serial = $2, model = $3`, string(w.position), w.serial, w.model)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (x *Index) begin(ctx context.Context, tx *sql.Tx) (*writer, error) {
	w, version := &writer{conn: conn{x.Database, tx}, analyzer: x.analyzer, tx: tx}, 0
	// The update takes the lock.
	err := w.each(ctx, `UPDATE search_state SET id = 0 RETURNING format, position, serial, model`, nil,
		[]any{&version, &w.position, &w.serial, &w.model}, nil)
	if err == nil && version != format {
		err = errFormat
	}
	return w, err
}

// add indexes documents.
func (w *writer) add(ctx context.Context, docs ...*document) error {
	// FTS5 writes a segment whenever an id is below the one before.
	slices.SortStableFunc(docs, func(a, b *document) int { return cmp.Compare(firstID(a.time), firstID(b.time)) })
	counts := map[source]int{}
	scopes := map[source]scope{}
	var rows rows
	for _, d := range docs {
		if _, known := scopes[d.source]; !known {
			scopes[d.source], counts[d.source] = d.source.scope(), 0
		}
		if d.text == "" {
			continue
		}
		pieces := split(d.text)
		first := firstID(d.time) + w.takeSerials(len(pieces))
		counts[d.source] += len(pieces)
		for i, text := range pieces {
			id := first + int64(i)
			rows.passages = append(rows.passages, []any{id, d.source.id, d.seq, len(pieces) - 1 - i, d.speaker, d.file, []byte(text)})
			rows.terms = append(rows.terms, []any{id, w.encode(scopes[d.source].terms(w.indexTerms(d, text, i == 0)...))})
			if len(rows.passages) == rowsInHand {
				if err := w.flush(ctx, &rows); err != nil {
					return err
				}
			}
		}
	}
	var sources [][]any
	for s, count := range counts {
		sources = append(sources, []any{s.id, int64(scopes[s]), s.user, s.workspace, s.name, s.version, count})
	}
	if err := w.insert(ctx, "search_sources", sources, "ON CONFLICT (id) DO UPDATE SET passages = search_sources.passages + excluded.passages"); err != nil {
		return err
	}
	return w.flush(ctx, &rows)
}

const rowsInHand = 256

type rows struct{ passages, terms [][]any }

func (w *writer) flush(ctx context.Context, r *rows) error {
	defer func() { *r = rows{} }()
	if w.model != "" {
		var ids [][]any
		for _, row := range r.passages {
			ids = append(ids, row[:1])
		}
		if err := w.insert(ctx, "search_unembedded", ids, ""); err != nil {
			return err
		}
	}
	if err := w.insert(ctx, "search_passages", r.passages, ""); err != nil {
		return err
	}
	id, terms := w.termColumns()
	return w.insert(ctx, "search_terms ("+id+", "+terms+")", r.terms, "")
}

// takeSerials returns the first of n serial numbers in a row.
func (w *writer) takeSerials(n int) int64 {
	if w.serial+int64(n) > 1<<serialBits {
		w.serial = 0
	}
	w.serial += int64(n)
	return w.serial - int64(n)
}

// remove takes sources out of the index.
func (x *Index) remove(ctx context.Context, sources ...source) error {
	for _, s := range sources {
		for more := true; more; {
			err := x.write(ctx, func(ctx context.Context, w *writer) (err error) {
				more, err = w.removeSome(ctx, s)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) removeSome(ctx context.Context, s source) (more bool, err error) {
	found, err := w.match(ctx, s.scope(), []term{term(s.id)}, allIDs, oldestFirst, removedAtOnce)
	if err != nil {
		return false, err
	}
	id, _ := w.termColumns()
	passages, sources := " IN "+list(found), " IN "+list([]int64{s.id})
	statements := []string{"search_terms WHERE " + id + passages, "search_passages WHERE id" + passages,
		"search_vectors WHERE id" + passages, "search_unembedded WHERE id" + passages, "search_unread WHERE source" + sources}
	if more = len(found) == removedAtOnce; !more {
		statements = append(statements, "search_sources WHERE id"+sources)
	}
	for _, statement := range statements {
		if err := w.exec(ctx, "DELETE FROM "+statement); err != nil {
			return false, err
		}
	}
	return more, nil
}
