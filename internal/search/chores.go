package search

import (
	"context"
	"errors"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	// maxAttachment is how much of an attachment's text is indexed, in bytes.
	maxAttachment = 2 << 20
	retryPause    = 30 * time.Second
	sweepPause    = time.Hour
)

// doChores does the slow work, which one node does for all, and for which no message waits.
func (x *Index) doChores(ctx context.Context) {
	sweep := time.NewTimer(time.Minute)
	defer sweep.Stop()
	var retry <-chan time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-sweep.C:
			err = x.sweep(ctx)
			sweep.Reset(sweepPause)
		case <-x.chores:
			err = x.enrich(ctx)
		case <-retry:
			err = x.enrich(ctx)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrUnavailable) {
			x.Log.Warn("work on the search index failed, and will be tried again", "error", err)
			retry = time.After(retryPause)
		}
	}
}

// enrich reads attachments and embeds passages, in turns, until none is left.
func (x *Index) enrich(ctx context.Context) error {
	for {
		read, errRead := x.readAttachment(ctx)
		embedded, errEmbed := x.embedSome(ctx)
		if errRead != nil || !read && !embedded {
			return errors.Join(errRead, errEmbed)
		}
	}
}

// readAttachment indexes the newest attachment that waits, and reports whether there was one.
func (x *Index) readAttachment(ctx context.Context) (found bool, err error) {
	c, err := x.read()
	if err != nil {
		return false, err
	}
	var d document
	var fileID string
	var first int64
	s := &d.source
	err = c.each(ctx, `SELECT u.seq, u.file, u.name, u.speaker, u.first_id, s.id, s.user_name, s.name, s.version
		FROM search_unread u JOIN search_sources s ON s.id = u.source ORDER BY u.first_id DESC LIMIT 1`, nil,
		[]any{&d.seq, &fileID, &d.file, &d.speaker, &first, &s.id, &s.user, &s.name, &s.version}, func() { found = true })
	if err != nil || !found {
		return false, err
	}
	if d.text, err = x.attachmentText(ctx, s.user, fileID); err != nil {
		return false, err
	}
	d.time = timeOf(first)
	return true, x.write(ctx, func(ctx context.Context, w *writer) error {
		waiting := false // unless its session was deleted meanwhile
		err := w.each(ctx, `DELETE FROM search_unread WHERE source = $1 AND seq = $2 AND file = $3 RETURNING true`,
			[]any{s.id, d.seq, fileID}, []any{&waiting}, nil)
		if err != nil || !waiting {
			return err
		}
		return w.add(ctx, &d)
	})
}

// attachmentText fails only if another attempt may succeed.
func (x *Index) attachmentText(ctx context.Context, user, id string) (string, error) {
	file, r, err := x.Store.OpenFile(ctx, user, id)
	if errors.Is(err, session.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer r.Close()
	var text string
	if x.Text != nil {
		if text, err = x.Text(ctx, user, file, r, maxAttachment); err != nil && ctx.Err() == nil {
			x.Log.Warn("an attachment's text is left out of search", "user", user, "file", id, "error", err)
		}
	}
	if text == "" {
		text = "(no text)" // a passage, by which its name is found
	}
	return text, ctx.Err()
}
