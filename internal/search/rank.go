package search

import (
	"cmp"
	"context"
	"math"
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

// A ranking is one ranked search. It picks candidates by the terms that they have, and then scores their text.
type ranking struct {
	conn
	*question
	words  analyzer
	scope  scope
	within ids

	weights []float64 // of the terms: the rarer, the greater
	meaning map[int64]float64
	gaveUp  bool // older passages may hold the phrases too
}

// run returns the candidates.
func (k *ranking) run(ctx context.Context, meaning vector) ([]*passage, error) {
	guesses, err := k.guess(ctx)
	if err != nil {
		return nil, err
	}
	if len(k.phrases) > 0 {
		return k.withPhrases(ctx, guesses)
	}
	candidates := best(guesses, maxRanked)
	if meaning != nil {
		if k.meaning, err = k.nearest(ctx, k.scope, k.within, meaning); err != nil {
			return nil, err
		}
		candidates = append(candidates, best(k.meaning, maxRanked/4)...)
	}
	return k.load(ctx, k.scope, candidates)
}

// guess weighs the terms, and returns for each passage that it meets the weight of those that it has.
// Of a common term it reads only the newest passages.
func (k *ranking) guess(ctx context.Context) (map[int64]float64, error) {
	var total float64
	err := k.each(ctx, `SELECT coalesce(sum(passages), 0) FROM search_sources WHERE scope = $1`, []any{int64(k.scope)}, []any{&total}, nil)
	if err != nil {
		return nil, err
	}
	limit := min(maxPostings/max(len(k.terms), 1), maxPerTerm)
	postings, oldest := make([][]int64, len(k.terms)), k.within.to
	for i, t := range k.terms {
		if postings[i], err = k.match(ctx, k.scope, []term{t}, k.within, newestFirst, limit); err != nil {
			return nil, err
		}
		if n := len(postings[i]); n > 0 {
			oldest = min(oldest, postings[i][n-1])
		}
	}
	guesses := map[int64]float64{}
	var common []int
	for i, ids := range postings {
		count := float64(len(ids))
		if len(ids) == limit { // take it to have been as common before
			count *= float64(ids[0]-oldest) / float64(ids[0]-ids[limit-1])
			common = append(common, i)
		}
		count = min(count, total)
		k.weights = append(k.weights, math.Log(1+(total-count+0.5)/(count+0.5)))
		for _, id := range ids {
			guesses[id] += k.weights[i]
		}
	}
	return guesses, k.guessTogether(ctx, guesses, common)
}

// guessTogether finds the older passages in which the rarest of the common terms meet.
func (k *ranking) guessTogether(ctx context.Context, guesses map[int64]float64, common []int) error {
	slices.SortStableFunc(common, func(a, b int) int { return cmp.Compare(k.weights[b], k.weights[a]) })
	var terms []term
	var weight float64
	for _, i := range common[:min(len(common), 3)] {
		if terms, weight = append(terms, k.terms[i]), weight+k.weights[i]; len(terms) == 1 {
			continue
		}
		ids, err := k.match(ctx, k.scope, terms, k.within, newestFirst, maxRanked)
		for _, id := range ids {
			guesses[id] = max(guesses[id], weight)
		}
		if err != nil || len(ids) < maxRanked {
			return err
		}
	}
	return nil
}

// withPhrases returns candidates that hold the phrases.
func (k *ranking) withPhrases(ctx context.Context, guesses map[int64]float64) (found []*passage, err error) {
	ids, err := k.match(ctx, k.scope, k.needed, k.within, newestFirst, maxPerTerm)
	slices.SortStableFunc(ids, func(a, b int64) int { return cmp.Compare(guesses[b], guesses[a]) })
	for some := range slices.Chunk(ids, maxRanked) {
		passages, errLoad := k.load(ctx, k.scope, some)
		found = append(found, slices.DeleteFunc(passages, func(p *passage) bool { return !k.admits(p.text) })...)
		if errLoad != nil || len(found) >= maxRanked/2 {
			return found, errLoad
		}
	}
	k.gaveUp = len(ids) == maxPerTerm
	return found, err
}

// best returns the n ids with the highest scores, and among equals the newest.
func best(scores map[int64]float64, n int) []int64 {
	type entry struct {
		id    int64
		score float64
	}
	entries := make([]entry, 0, len(scores))
	for id, score := range scores {
		entries = append(entries, entry{id, score})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) })
	ids := make([]int64, min(n, len(entries)))
	for i := range ids {
		ids[i] = entries[i].id
	}
	return ids
}
