package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
)

// BM25's usual parameters, and the length of a usual passage in terms.
const (
	saturation   = 1.2
	lengthEffect = 0.75
	usualLength  = 100
)

const (
	pairWeight    = 0.3 // of two words that follow each other as in the query, next to their own
	meaningWeight = 0.5 // of the nearest passage's meaning, next to the best score for words
	// A session's second hit adds this much of its score to the first, the third this much of that, and so on.
	support = 0.3
	// crowding is what is left of the score of a session's second hit. Later ones keep its square.
	crowding = 0.8
)

// excerptBytes is about how much of a passage a hit shows.
const excerptBytes = 400

// score is BM25, with a bonus for the query's words in the query's order.
func (k *ranking) score(p *passage) (score float64) {
	counts, pairs := make([]float64, len(k.terms)), map[[2]int]bool{}
	length, last, lastAt := 0, term(0), 0
	for t := range k.words.terms(p.file + " " + p.text) {
		length++
		if i := slices.Index(k.terms, t); i >= 0 {
			if both, ok := k.pairs[pair(last, t)]; ok && length-lastAt <= 3 && !pairs[both] {
				pairs[both] = true
				score += pairWeight * (k.weights[both[0]] + k.weights[both[1]]) / 2
			}
			counts[i]++
			last, lastAt = t, length
		}
	}
	damping := saturation * (1 - lengthEffect + lengthEffect*float64(length)/usualLength)
	for i, count := range counts {
		score += k.weights[i] * count * (saturation + 1) / (count + damping)
	}
	return score
}

// order returns the best passage of each message, the best first. A session with several good
// ones gains, and its further ones give way to other sessions' first. Among equals the newer wins.
func (k *ranking) order(found []*passage) []*passage {
	scores, top := map[*passage]float64{}, 1e-9
	for _, p := range found {
		scores[p] = k.score(p)
		top = max(top, scores[p])
	}
	for _, p := range found {
		scores[p] = scores[p]/top + meaningWeight*k.meaning[p.id]
	}
	byScore := func(a, b *passage) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(b.id, a.id)) }
	slices.SortFunc(found, byScore)
	found = distinct(found)

	bySource := map[int64][]*passage{}
	for _, p := range found {
		bySource[p.source.id] = append(bySource[p.source.id], p)
	}
	for _, hits := range bySource {
		gain, discount := 1.0, 1.0
		for _, p := range hits[1:] {
			gain *= support
			discount *= crowding
			scores[hits[0]] += gain * scores[p]
			scores[p] *= max(discount, crowding*crowding)
		}
	}
	slices.SortFunc(found, byScore)
	return found
}

// distinct keeps the first passage of each message or attachment, and one of the copies that a fork makes.
func distinct(found []*passage) []*passage {
	type identity struct {
		source, number int64
		text           string
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(found, func(p *passage) bool {
		message, copied := identity{p.source.id, p.seq, p.file}, identity{0, firstID(p.time), p.text}
		if !p.isMessage() && p.file == "" { // each passage of a note stands for itself
			message.number = p.id
		}
		repeated := seen[message] || seen[copied]
		seen[message], seen[copied] = true, true
		return repeated
	})
}

// excerpt returns on one line the part of a passage that has the most of the query.
func (k *ranking) excerpt(p *passage) string {
	const lead = excerptBytes / 5
	type mention struct{ at, term int }
	var mentions []mention
	for t, word := range k.words.terms(p.text) {
		if i := slices.Index(k.terms, t); i >= 0 {
			mentions = append(mentions, mention{word.at, i})
		}
	}
	start, most := 0, 0.0
	for i, first := range mentions {
		weight, seen := 0.0, [maxQueryTerms]bool{}
		for _, m := range mentions[i:] {
			if m.at < first.at+excerptBytes-2*lead && !seen[m.term] {
				weight, seen[m.term] = weight+k.weights[m.term], true
			}
		}
		if weight > most {
			start, most = max(first.at-lead, 0), weight
		}
	}
	if len(p.text) <= excerptBytes {
		start = 0
	}
	from, to := boundary(p.text, start), boundary(p.text, start+excerptBytes)
	text := session.Excerpt(p.text[from:to], 2*excerptBytes)
	if from > 0 {
		text = "…" + text
	}
	if to < len(p.text) || p.rest > 0 {
		text += "…"
	}
	return text
}

// boundary returns the start of the word, or else of the character, at a place in a text.
func boundary(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	if space := strings.LastIndexAny(text[:at], " \n"); at-space < 20 {
		return space + 1
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
