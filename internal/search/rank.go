package search

import (
	"context"
	"slices"
	"strings"
	"time"
)

// The work of a ranked search is bounded, however much there is to search.
const (
	maxPostings = 16_000 // ids that are read from the index, for all terms together
	maxPerTerm  = 4000
	maxRanked   = 200 // passages whose text is scored
	// patience is how long it waits for an index that is far behind, as while it is being made.
	patience = 2 * time.Second
)

// Rank returns the passages of a user's conversations and attachments that best answer
// a query, one for each message. They need not have every word, but do have its quoted phrases.
func (x *Index) Rank(ctx context.Context, q Query) (Results, error) {
	return x.rank(ctx, x.prepare(ctx, q), "", nil)
}

// A request is a query with what is worked out before its search's turn comes.
type request struct {
	Query
	vector   vector // nil without embeddings
	warnings []string
}

func (x *Index) prepare(ctx context.Context, q Query) *request {
	r := &request{Query: q}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := x.catchUp(waiting); err != nil {
		r.warnings = append(r.warnings, "The index is still catching up, so some messages were not searched.")
	}
	var err error
	if r.vector, err = x.embedQuery(ctx, q.Text); err != nil {
		r.warnings = append(r.warnings, "The embeddings model does not answer, so only words were matched.")
	}
	return r
}

// rank searches a user's conversations, or the notes of a workspace. skip may be nil.
func (x *Index) rank(ctx context.Context, r *request, workspace string, skip func(*passage) bool) (results Results, err error) {
	err = x.search(ctx, r.User, func(c conn) error {
		a := analyzer{}
		k := &ranking{conn: c, words: a, question: a.parse(r.Text), scope: scopeOf(r.User, workspace), within: r.ids()}
		found, err := k.run(ctx, r.vector)
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(p *passage) bool { return skip != nil && skip(p) })
		results, err = x.page(ctx, k.order(found), r.Query, k.excerpt)
		warnings := r.warnings
		if k.cut {
			warnings = append(slices.Clip(warnings), "The query is long, so only its start was used.")
		}
		if k.gaveUp {
			warnings = append(slices.Clip(warnings), "The phrase's words are common, so older messages were not searched for it; give a time.")
		}
		results.Warning = strings.Join(warnings, " ")
		return err
	})
	return results, err
}

// page returns the part of some passages that q asks for, without those that have been deleted.
func (x *Index) page(ctx context.Context, found []*passage, q Query, text func(*passage) string) (results Results, err error) {
	for offset := q.Offset; len(found) > 0 && !results.More; {
		some := found[:min(len(found), offset+q.Limit+1)]
		found = found[len(some):]
		sources := make([]source, len(some))
		for i, p := range some {
			sources[i] = p.source
		}
		heads, err := x.heads(ctx, sources)
		if err != nil {
			return Results{}, err
		}
		for _, p := range some {
			switch head, exists := heads[p.source]; {
			case !exists && p.source.workspace == "":
			case offset > 0:
				offset--
			case len(results.Hits) == q.Limit:
				results.More = true
			default:
				results.Hits = append(results.Hits, p.hit(head, text(p)))
			}
		}
	}
	return results, nil
}
