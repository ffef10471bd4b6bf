package search

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Query is a search of one user's.
type Query struct {
	User          string
	Text          string    // any text
	After, Before time.Time // After <= time < Before; zero for no bound
	Offset, Limit int
}

func (q Query) ids() ids {
	within := ids{firstID(q.After), allIDs.to}
	if !q.Before.IsZero() {
		within.to = firstID(q.Before)
	}
	return within
}

// Results is a page of hits.
type Results struct {
	Hits []Hit
	More bool // another page follows
	// Warning, unless empty, tells a person or a model why a better hit may be missing.
	Warning string
}

// Hit is a passage that was found.
type Hit struct {
	ID      string // for [Index.Around]
	Key     session.Key
	Title   string // of the session
	Kind    session.Kind
	Seq     int64
	Time    time.Time
	Speaker string // "assistant", or the source of a message or a report
	File    string // the name of the attachment, or the path of the note, that it is in
	Text    string
}

func (p *passage) hit(head session.Head, text string) Hit {
	h := Hit{ID: strconv.FormatInt(p.id, 36), Time: p.time, Text: text, File: p.source.name}
	if p.source.workspace == "" {
		h.Key, h.Title, h.Kind, h.Seq, h.Speaker, h.File = head.Key, head.Title, head.Kind, p.seq, p.speaker, p.file
	}
	return h
}

const (
	maxQueryTerms = 48
	maxQueryBytes = 8000 // that are read of a ranked query
)

// A question is the text of a ranked query, understood.
type question struct {
	terms   []term          // each once
	pairs   map[term][2]int // of terms that follow each other, with their indexes
	phrases []string        // that a hit must hold, as [phrase] gives them
	needed  []term          // the terms of the phrases
	cut     bool            // there were more terms
}

var quotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "«", `"`, "»", `"`, "「", `"`, "」", `"`)

func (a analyzer) parse(text string) *question {
	q := &question{pairs: map[term][2]int{}, cut: len(text) > maxQueryBytes}
	text = text[:min(len(text), maxQueryBytes)]
	parts := strings.Split(quotes.Replace(text), `"`)
	for i := 1; i < len(parts)-1; i += 2 { // a quote that is not closed is only text
		for t := range a.terms(parts[i]) {
			if len(q.needed) < maxQueryTerms && !slices.Contains(q.needed, t) {
				q.needed = append(q.needed, t)
			}
		}
		if p := phrase(parts[i]); p != " " {
			q.phrases = append(q.phrases, p)
		}
	}
	if q.addTerms(a, text, isStopWord); len(q.terms) == 0 {
		q.addTerms(a, text, func(string) bool { return false })
	}
	return q
}

func (q *question) addTerms(a analyzer, text string, skip func(folded string) bool) {
	last := -1
	for t, word := range a.terms(text) {
		if skip(fold(word.text)) {
			continue
		}
		i := slices.Index(q.terms, t)
		if i < 0 && len(q.terms) == maxQueryTerms {
			q.cut = true
			return
		} else if i < 0 {
			i, q.terms = len(q.terms), append(q.terms, t)
		}
		if last >= 0 {
			q.pairs[pair(q.terms[last], t)] = [2]int{last, i}
		}
		last = i
	}
}

// phrase returns a text's folded words, with a space before and after each.
func phrase(text string) string {
	out := []byte{' '}
	for word := range words(text) {
		out = append(append(out, fold(word.text)...), ' ')
	}
	return string(out)
}

func (q *question) admits(text string) bool {
	if len(q.phrases) == 0 {
		return true
	}
	text = phrase(text)
	return !slices.ContainsFunc(q.phrases, func(p string) bool { return !strings.Contains(text, p) })
}
