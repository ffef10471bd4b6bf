package search

import (
	"context"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

const (
	maxTrigrams = 24  // of a query, that narrow the candidates
	exactPage   = 128 // passages that are in hand at once
)

// Exact returns a user's messages, answers and reports that hold every word of a query, in any
// letter case and also inside other words, the newest first. A hit's text is the start of its message.
// It waits until all that has been stored is indexed.
func (x *Index) Exact(ctx context.Context, q Query) (results Results, err error) {
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(foldCase(q.Text))))
	if len(words) == 0 {
		return results, nil
	}
	if err := x.catchUp(ctx); err != nil {
		return results, err
	}
	err = x.search(ctx, q.User, func(c conn) error {
		e := exact{conn: c, scope: scopeOf(q.User, ""), words: words, terms: narrowing(q.Text), within: q.ids()}
		for more := true; more && !results.More; {
			var found []*passage
			if found, more, err = e.next(ctx); err != nil {
				return err
			}
			live, err := x.page(ctx, found, Query{Limit: len(found)}, func(p *passage) string { return session.Excerpt(p.text, 200) })
			if err != nil {
				return err
			}
			passed := min(q.Offset, len(live.Hits))
			results.Hits, q.Offset = append(results.Hits, live.Hits[passed:]...), q.Offset-passed
			results.More = len(results.Hits) > q.Limit
		}
		results.Hits = results.Hits[:min(len(results.Hits), q.Limit)]
		return nil
	})
	return results, err
}

// narrowing returns terms that each message with the words of a text has, from all over the text.
func narrowing(text string) (terms []term) {
	all := trigrams(text)
	for i := 0; i < len(all); i += len(all)/maxTrigrams + 1 {
		terms = append(terms, all[i])
	}
	if len(terms) == 0 {
		return []term{firstPassage}
	}
	return terms
}

// exact is one exact search. The index gives candidates, and their text decides.
type exact struct {
	conn
	scope  scope
	words  []string
	terms  []term
	within ids // that is left
}

// next returns the first passages of the matches among the next candidates.
func (e *exact) next(ctx context.Context) (found []*passage, more bool, err error) {
	ids, err := e.match(ctx, e.scope, e.terms, e.within, newestFirst, exactPage)
	if err != nil || len(ids) == 0 {
		return nil, false, err
	}
	e.within.to = ids[len(ids)-1]
	candidates, err := e.load(ctx, e.scope, ids)
	for _, first := range slices.Backward(candidates) {
		holds, err := e.holdsAll(ctx, first)
		if err != nil {
			return nil, false, err
		}
		if holds {
			found = append(found, first)
		}
	}
	return found, len(ids) == exactPage, err
}

// holdsAll reads a message a page at a time, until it has met every word.
func (e *exact) holdsAll(ctx context.Context, first *passage) (bool, error) {
	missing := slices.Clone(e.words)
	longest := len(slices.MaxFunc(missing, func(a, b string) int { return len(a) - len(b) }))
	text := foldCase(first.text)
	for next, end := first.id+1, first.id+1+first.rest; ; {
		missing = slices.DeleteFunc(missing, func(word string) bool { return ctx.Err() == nil && strings.Contains(text, word) })
		if len(missing) == 0 || next == end {
			return len(missing) == 0, ctx.Err()
		}
		var ids []int64
		for ; next < end && len(ids) < exactPage; next++ {
			ids = append(ids, next)
		}
		passages, err := e.load(ctx, e.scope, ids)
		if err != nil {
			return false, err
		}
		var more strings.Builder
		for _, p := range passages {
			more.WriteString(p.text)
		}
		text = text[max(len(text)-longest, 0):] + foldCase(more.String()) // a word may span two pages
	}
}
