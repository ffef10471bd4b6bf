package search

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	// linger is how long new messages wait for more, since a large batch costs less a message. A search does not wait for it.
	linger = 5 * time.Second
	// A transaction ends at this many commits, or bytes of them.
	batchCommits = 4000
	batchBytes   = 2 << 20
)

var searched = session.Filter{Events: true, Searched: true, Bodies: true}

// feed makes a pass over the journal some time after each commit, and at once when a search asks.
func (x *Index) feed(ctx context.Context) {
	var position session.Cursor
	for pause := time.Duration(0); x.await(ctx, position, pause); pause = linger {
		p := x.passes.begin()
		if position, p.err = x.pass(ctx); p.err != nil && ctx.Err() == nil {
			x.Log.Warn("the search index is behind", "error", p.err)
		}
		close(p.done)
		signal(x.chores)
	}
}

// await returns a pause after the next commit, or when a pass is wanted. It reports whether to go on.
func (x *Index) await(ctx context.Context, after session.Cursor, pause time.Duration) bool {
	waiting, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	var due <-chan time.Time
	committed := make(chan struct{})
	watcher.Go(func() {
		defer close(committed)
		for range x.Store.Follow(waiting, after, session.Filter{Events: true, Searched: true}) { //nolint:errcheck // an error is for the pass to meet
			break
		}
	})
	for watch := committed; ; {
		select {
		case <-watch:
			watch, due = nil, time.After(pause)
		case <-due:
			return ctx.Err() == nil
		case <-x.passes.wanted:
			return ctx.Err() == nil
		case <-ctx.Done():
			return false
		}
	}
}

// pass indexes all that was committed before it began. It starts afresh if the index is of no use.
func (x *Index) pass(ctx context.Context) (position session.Cursor, err error) {
	if damage := x.damage.Swap(nil); damage != nil {
		err = *damage
	} else {
		position, err = x.advance(ctx)
	}
	// The cursor is invalid if the store was replaced, or restored from a backup.
	if !x.Database.damaged(err) && !errors.Is(err, errFormat) && !errors.Is(err, session.ErrInvalid) {
		return position, err
	}
	x.Log.Warn("making the search index again", "cause", err)
	if err := x.Database.discard(ctx, x.db.Swap(nil)); err != nil {
		return "", err
	}
	return x.advance(ctx)
}

func (x *Index) advance(ctx context.Context) (position session.Cursor, err error) {
	began := time.Now()
	for more, err := true, x.open(ctx); ; {
		if err != nil {
			return "", err
		}
		if !more {
			return position, nil
		}
		err = x.write(ctx, func(ctx context.Context, w *writer) (err error) {
			more, err = x.indexBatch(ctx, w, began)
			position = w.position
			return err
		})
	}
}

// indexBatch reports whether there may be more commits from before a time.
func (x *Index) indexBatch(ctx context.Context, w *writer, before time.Time) (more bool, err error) {
	b := batch{sources: map[sessionVersion]source{}}
	for more = true; more && len(b.documents) < batchCommits && b.bytes < batchBytes; {
		commits, next, err := x.Store.Commits(ctx, w.position, searched, batchCommits)
		if err != nil {
			return false, fmt.Errorf("reading the journal: %w", err)
		}
		for _, c := range commits {
			if err := b.add(c); err != nil {
				x.Log.Warn("an event is left out of search", "session", c.Key, "seq", c.Seq, "error", err)
			}
		}
		// Under steady load the journal has no end. A time in the future is an imported one, and tells nothing.
		w.position, more = next, len(commits) > 0 && (b.last.Before(before) || b.last.After(time.Now()))
	}
	if err := w.insert(ctx, "search_unread", b.attachments, "ON CONFLICT DO NOTHING"); err != nil {
		return false, err
	}
	return more, w.add(ctx, b.documents...)
}

type sessionVersion struct {
	key        session.Key
	generation int64
}

// A batch is what some commits add to the index.
type batch struct {
	sources     map[sessionVersion]source
	documents   []*document
	attachments [][]any // rows of search_unread
	bytes       int
	last        time.Time // of the newest commit
}

func (b *batch) add(c session.Commit) error {
	b.bytes += len(c.JSON)
	e, err := session.Decode(c.JSON)
	if err != nil {
		return err
	}
	if b.last = e.Time; c.Kind == session.KindHeartbeat || c.Kind == session.KindRequest {
		return nil
	}
	version := sessionVersion{c.Key, c.Generation}
	if _, known := b.sources[version]; !known {
		b.sources[version] = newSource(c.Key.User, "", c.Key.Name, c.Generation)
	}
	d := &document{source: b.sources[version], seq: c.Seq, time: e.Time, speaker: session.Excerpt(string(e.Source), 32), text: e.Text}
	if e.Type == session.TypeAssistant {
		d.speaker = assistant
	}
	b.documents = append(b.documents, d)
	for _, file := range e.Files {
		b.attachments = append(b.attachments, []any{d.source.id, d.seq, file.ID, session.Excerpt(file.Name, 255), d.speaker, firstID(d.time)})
	}
	return nil
}
