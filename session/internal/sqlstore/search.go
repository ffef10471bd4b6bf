package sqlstore

import (
	"context"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/text/cases"

	"github.com/pulsegate/pulsegate/session"
)

// searchPage is how many sessions or events a search reads at a time.
const searchPage = 256

// Searched reports whether [Reader.Search] looks at an event.
func Searched(e *session.Event) bool {
	return (e.Text != "" || len(e.Files) > 0) && (e.Type == session.TypeMessage || e.Type == session.TypeAssistant || e.Type == session.TypeReport)
}

// Search implements [session.Store]. It has no index to burden the writes: it
// reads the user's sessions from the last updated, each from its end, and stops
// where all that is left is older than the matches in hand.
func (r *Reader) Search(ctx context.Context, user, words string, limit int) ([]session.Match, error) {
	s := &search{fold: cases.Fold(), limit: limit}
	if s.words = strings.Fields(s.fold.String(words)); len(s.words) == 0 || limit <= 0 {
		return nil, nil
	}
	for q := (session.Query{User: user, Limit: searchPage}); ; {
		heads, next, err := r.List(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, head := range heads {
			if s.tooOld(head.Updated.Add(time.Millisecond)) { // Updated is rounded down
				return s.matches, nil
			}
			if head.Kind == session.KindHeartbeat {
				continue
			}
			if err := r.searchLog(ctx, s, head); err != nil {
				return nil, err
			}
		}
		if q.Cursor = next; next == "" {
			return s.matches, nil
		}
	}
}

func (r *Reader) searchLog(ctx context.Context, s *search, head session.Head) error {
	for before := int64(math.MaxInt64); ; {
		page, err := r.page(ctx, r.backward, head.Key, before, searchPage)
		if len(page) == 0 {
			return err
		}
		for _, entry := range page {
			e, err := session.Decode(entry.JSON)
			if err != nil || s.tooOld(e.Time) {
				return err
			}
			s.consider(head, e)
			before = entry.Seq
		}
		if before == 1 {
			return nil
		}
	}
}

type search struct {
	fold    cases.Caser
	words   []string // folded
	limit   int
	matches []session.Match // the newest first
}

func (s *search) tooOld(t time.Time) bool {
	return len(s.matches) == s.limit && !t.After(s.matches[s.limit-1].Event.Time)
}

func (s *search) consider(head session.Head, e *session.Event) {
	text := s.fold.String(e.Text)
	for _, word := range s.words {
		if !strings.Contains(text, word) {
			return
		}
	}
	i := sort.Search(len(s.matches), func(i int) bool { return s.matches[i].Event.Time.Before(e.Time) })
	s.matches = slices.Insert(s.matches, i, session.Match{Key: head.Key, Title: head.Title, Event: e})
	s.matches = s.matches[:min(len(s.matches), s.limit)]
}
