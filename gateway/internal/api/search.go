package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
)

func (s *Server) search(w http.ResponseWriter, r *http.Request, who caller) error {
	q, err := searchQuery(r, who.User)
	if err != nil {
		return err
	}
	find := map[string]finder{"": s.Search.Exact, "newest": s.Search.Exact, "relevance": s.Search.Rank}[r.URL.Query().Get("order")]
	if find == nil {
		return fmt.Errorf("%w: order is relevance or newest", session.ErrInvalid)
	}
	found, err := find(r.Context(), q)
	if err != nil {
		return err
	}
	type match struct {
		Key   string       `json:"key"`
		Title string       `json:"title"`
		Kind  session.Kind `json:"kind"`
		Seq   int64        `json:"seq"`
		Time  time.Time    `json:"time"`
		Text  string       `json:"text"`
		File  string       `json:"file,omitempty"`
	}
	return respond(w, http.StatusOK, struct {
		Matches []match `json:"matches"`
		More    bool    `json:"more,omitempty"`
		Warning string  `json:"warning,omitempty"`
	}{each(found.Hits, func(h search.Hit) match { return match{h.Key.Name, h.Title, h.Kind, h.Seq, h.Time, h.Text, h.File} }), found.More, found.Warning})
}

type finder = func(context.Context, search.Query) (search.Results, error)

func searchQuery(r *http.Request, user string) (search.Query, error) {
	params := r.URL.Query()
	limit, errLimit := pageSize(r)
	offset, errOffset := number(params, "offset", 0)
	after, errAfter := search.ParseTime("after", params.Get("after"), time.UTC)
	before, errBefore := search.ParseTime("before", params.Get("before"), time.UTC)
	q := search.Query{User: user, Text: params.Get("q"), After: after, Before: before, Offset: int(min(offset, 1<<30)), Limit: limit}
	err := cmp.Or(errAfter, errBefore)
	if session.Excerpt(q.Text, 1) == "" {
		err = errors.New("q holds the words to look for")
	}
	if err != nil {
		return q, fmt.Errorf("%w: %w", session.ErrInvalid, err)
	}
	return q, cmp.Or(errLimit, errOffset)
}
