package search

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	maxVectors   = 100_000 // the newest of a scope, that a search compares
	embeddedOnce = 32      // passages in a request
	queryTimeout = 3 * time.Second
	batchTimeout = 2 * time.Minute
)

// Embedder is a model that gives texts of like meaning vectors of like direction.
type Embedder interface {
	// Name changes whenever the vectors do.
	Name() string
	// Embed returns a vector for each text. The error is an [ErrRefused] if the same texts would fail again.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// ErrRefused marks the error of an [Embedder] that answered with a refusal.
var ErrRefused = errors.New("refused")

var errEmbedderDown = errors.New("the embeddings model failed a moment ago")

// A vector is a direction, with a signed byte for each dimension.
type vector []byte

func quantize(floats []float32) vector {
	var largest float64
	for _, f := range floats {
		largest = max(largest, math.Abs(float64(f)))
	}
	v := make(vector, len(floats))
	for i, f := range floats {
		v[i] = byte(int8(math.Round(float64(f) / cmp.Or(largest, 1) * math.MaxInt8)))
	}
	return v
}

// along returns how far v points in the direction of other, times the length of other.
func (v vector) along(other vector) float64 {
	if len(v) != len(other) {
		return 0
	}
	var dot, square int
	for i, b := range v {
		dot += int(int8(b)) * int(int8(other[i]))
		square += int(int8(b)) * int(int8(b))
	}
	return float64(dot) / math.Sqrt(float64(max(square, 1)))
}

// embed asks the model, but not for a while after it has failed, so that no search waits for one that is down.
func (x *Index) embed(ctx context.Context, timeout time.Duration, texts ...string) ([][]float32, error) {
	if time.Now().UnixNano() < x.embedderDown.Load() {
		return nil, errEmbedderDown
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, err := x.Embedder.Embed(asking, texts)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrRefused) {
		x.embedderDown.Store(time.Now().Add(retryPause).UnixNano())
		x.Log.Warn("the embeddings model failed; search goes on by words", "error", err)
	}
	return vectors, err
}

func (x *Index) embedQuery(ctx context.Context, text string) (vector, error) {
	if x.Embedder == nil || strings.TrimSpace(text) == "" {
		return nil, nil
	}
	vectors, err := x.embed(ctx, queryTimeout, strings.ToValidUTF8(split(text)[0], ""))
	if err != nil {
		return nil, err
	}
	return quantize(vectors[0]), nil
}

// nearest scores the passages that are closest to a vector: 1 for the closest, down to 0.
func (c conn) nearest(ctx context.Context, in scope, within ids, to vector) (map[int64]float64, error) {
	scores := map[int64]float64{}
	var id int64
	var v sql.RawBytes
	keep := func() (least, most float64) {
		ids := best(scores, maxRanked)
		for _, id := range ids {
			least, most = scores[id], max(most, scores[id])
		}
		for id, score := range scores {
			if score < least || len(scores) > maxRanked && score == least {
				delete(scores, id)
			}
		}
		return least, most
	}
	err := c.each(ctx, `SELECT id, vector FROM search_vectors WHERE scope = $1 AND id >= $2 AND id < $3 ORDER BY id DESC LIMIT $4`,
		[]any{int64(in), within.from, within.to, maxVectors}, []any{&id, &v}, func() {
			if score := vector(v).along(to); score > 0 {
				scores[id] = score
			}
			if len(scores) == 10*maxRanked {
				keep()
			}
		})
	least, most := keep()
	if len(scores) < maxRanked {
		least = 0
	}
	for id, score := range scores {
		scores[id] = (score - least) / cmp.Or(most-least, 1)
	}
	return scores, err
}

// embedSome embeds the newest passages that wait, and reports whether there were any.
func (x *Index) embedSome(ctx context.Context) (bool, error) {
	c, err := x.read()
	if err != nil {
		return false, err
	}
	if err := x.followModel(ctx, c); err != nil || x.Embedder == nil {
		return false, err
	}
	var id int64
	var ids []int64
	err = c.each(ctx, `SELECT id FROM search_unembedded ORDER BY id DESC LIMIT $1`, []any{embeddedOnce}, []any{&id}, func() { ids = append(ids, id) })
	if err != nil || len(ids) == 0 {
		return false, err
	}
	passages, err := c.passages(ctx, ids, "")
	if err != nil {
		return false, err
	}
	rows, err := x.vectorRows(ctx, slices.DeleteFunc(passages, func(p *passage) bool { return strings.TrimSpace(p.text) == "" }))
	if err != nil {
		return false, fmt.Errorf("embeddings: %w", err)
	}
	return true, x.write(ctx, func(ctx context.Context, w *writer) error {
		waiting := map[any]bool{} // some may have been removed meanwhile
		if err := w.each(ctx, `DELETE FROM search_unembedded WHERE id IN `+list(ids)+` RETURNING id`, nil, []any{&id}, func() { waiting[id] = true }); err != nil {
			return err
		}
		return w.insert(ctx, "search_vectors", slices.DeleteFunc(rows, func(row []any) bool { return !waiting[row[0]] }), "")
	})
}

// vectorRows returns rows of search_vectors. It leaves out a passage that the model refuses although it takes others.
func (x *Index) vectorRows(ctx context.Context, passages []*passage) (rows [][]any, err error) {
	var texts []string
	for _, p := range passages {
		texts = append(texts, p.text)
	}
	if len(texts) == 0 {
		return nil, nil
	}
	vectors, err := x.embed(ctx, batchTimeout, texts...)
	switch {
	case errors.Is(err, ErrRefused) && len(passages) == 1:
		_, errOther := x.embed(ctx, batchTimeout, "test")
		if errOther == nil {
			x.Log.Warn("the embeddings model refuses a passage, which is found by its words only", "error", err)
		}
		return nil, errOther
	case errors.Is(err, ErrRefused):
		for half := range slices.Chunk(passages, (len(passages)+1)/2) {
			some, err := x.vectorRows(ctx, half)
			if err != nil {
				return nil, err
			}
			rows = append(rows, some...)
		}
		return rows, nil
	}
	for i, v := range vectors {
		rows = append(rows, []any{passages[i].id, int64(passages[i].source.scope()), []byte(quantize(v))})
	}
	return rows, err
}

// followModel starts the vectors afresh if they are not the configured model's.
func (x *Index) followModel(ctx context.Context, c conn) error {
	var want, have string
	if x.Embedder != nil {
		want = x.Embedder.Name()
	}
	if err := c.each(ctx, `SELECT model FROM search_state`, nil, []any{&have}, nil); err != nil || have == want {
		return err
	}
	return x.write(ctx, func(ctx context.Context, w *writer) error {
		statements := `DELETE FROM search_vectors; DELETE FROM search_unembedded`
		if w.model = want; want != "" {
			statements += `; INSERT INTO search_unembedded SELECT id FROM search_passages`
		}
		return w.exec(ctx, statements)
	})
}
