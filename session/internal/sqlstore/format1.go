package sqlstore

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/eventjson"
	"github.com/pulsegate/pulsegate/session/internal/format1"
)

// An oldEvent names a row of events_1.
type oldEvent struct {
	key          session.Key
	session, seq int64
}

// convertFormat1 fills what the second schema adds.
func (m *Migration) convertFormat1(ctx context.Context) error {
	kinds, starts, withImages, err := m.surveyLogs(ctx)
	if err != nil {
		return err
	}
	for _, start := range starts {
		if kind, parent := kinds.Of(start.key); kind != session.KindChat {
			if err := m.Exec(ctx, `UPDATE sessions SET kind = $1, parent = $2 WHERE id = $3`, string(kind), parent, start.session); err != nil {
				return err
			}
		}
	}
	for i, e := range withImages {
		if err := m.extractImages(ctx, e); err != nil {
			return err
		}
		m.Progress(ctx, "moving images out of events", int64(i+1), int64(len(withImages)))
	}
	return m.MoveEvents(ctx, m)
}

// surveyLogs reads every event once. It returns the first of each log, and those that have images.
func (m *Migration) surveyLogs(ctx context.Context) (kinds *format1.Kinds, starts, withImages []oldEvent, err error) {
	total, err := Collect(ctx, m.Query, ScanValue[int64], `SELECT count(*) FROM events_1 e JOIN sessions s ON s.id = e.session`)
	if err != nil {
		return nil, nil, nil, err
	}
	const sql = `SELECT s.user_name, s.name, e.session, e.seq, e.json FROM events_1 e JOIN sessions s ON s.id = e.session ORDER BY e.session, e.seq`
	kinds = format1.NewKinds()
	var done int64
	err = m.Query(ctx, sql, nil, func(row Row) (bool, error) {
		var e oldEvent
		var body []byte
		if err := row.Scan(&e.key.User, &e.key.Name, &e.session, &e.seq, &body); err != nil {
			return false, err
		}
		if len(starts) == 0 || starts[len(starts)-1].session != e.session {
			starts = append(starts, e)
			kinds.SeeStart(e.key, e.seq)
		}
		kinds.See(e.key, e.seq, body)
		if len(eventjson.Inline(body)) > 0 {
			withImages = append(withImages, e)
		}
		done++
		m.Progress(ctx, "reading events", done, total[0])
		return true, nil
	})
	return kinds, starts, withImages, err
}

func (m *Migration) extractImages(ctx context.Context, e oldEvent) error {
	body, err := Collect(ctx, m.Query, ScanValue[[]byte], `SELECT json FROM events_1 WHERE session = $1 AND seq = $2`, e.session, e.seq)
	if err != nil {
		return err
	}
	stored, images := format1.ExtractImages(e.key.User, body[0])
	for _, image := range images {
		if err := m.storeImage(ctx, e.key.User, image); err != nil {
			return err
		}
		if err := m.Exec(ctx, UseFile, e.session, image.ID, e.seq); err != nil {
			return err
		}
	}
	return m.Exec(ctx, `UPDATE events_1 SET json = $1 WHERE session = $2 AND seq = $3`, stored, e.session, e.seq)
}

func (m *Migration) storeImage(ctx context.Context, user string, image format1.Image) error {
	blobs, err := Collect(ctx, m.Query, ScanValue[int64], BlobWithHash, user, image.Hash)
	if err != nil {
		return err
	}
	if len(blobs) == 0 {
		blobs = []int64{rand.Int64()}
		start := 0
		for data := range slices.Chunk(image.Data, chunkBytes) {
			if err := m.Exec(ctx, InsertChunk, blobs[0], start, data); err != nil {
				return err
			}
			start += len(data)
		}
	}
	return m.Exec(ctx, InsertFile, image.ID, user, image.Name, image.MIME, image.Size, image.Hash, blobs[0])
}
