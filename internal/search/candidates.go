package search

import (
	"cmp"
	"context"
	"math"
	"slices"
)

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
