package search

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
)

// passageBytes is the most text in a passage: about what small embedding models read.
const passageBytes = 1000

// A source is a session or a note, in one version.
type source struct {
	id        int64
	user      string
	workspace string // of a note
	name      string // a session's, or a note's path
	version   int64  // a session's generation, or the state of a note's file
}

func newSource(user, workspace, name string, version int64) source {
	return source{hash(user, workspace, name, version), user, workspace, name, version}
}

func (s source) scope() scope     { return scopeOf(s.user, s.workspace) }
func (s source) key() session.Key { return session.Key{User: s.user, Name: s.name} }

// assistant is the speaker of an answer. That of a message or a report is its source.
const assistant = "assistant"

// A document is a text to index: a message, an attachment or a note.
type document struct {
	source  source
	seq     int64 // of the event
	time    time.Time
	speaker string
	file    string // an attachment's name
	text    string
}

// isMessage reports whether an exact search looks at the document.
func (d *document) isMessage() bool { return d.source.workspace == "" && d.file == "" }

// A passage is a piece of a document. Those of one document have ids in a row.
type passage struct {
	document // with the passage's own text
	id       int64
	rest     int64 // how many follow it
}

// An id is a time in milliseconds and a serial number, so the index's own order is that of time.
const serialBits = 21

// firstID returns the lowest id of a time.
func firstID(t time.Time) int64 {
	return min(max(t.UnixMilli(), 0), math.MaxInt64>>serialBits-1) << serialBits
}

func timeOf(id int64) time.Time { return time.UnixMilli(id >> serialBits).UTC() }

// ids is a range of passages: from <= id < to.
type ids struct{ from, to int64 }

var allIDs = ids{0, math.MaxInt64}

// split cuts a text into passages, if it can between paragraphs, lines, sentences or words. Joined, they are the text.
func split(text string) (pieces []string) {
	for len(text) > passageBytes {
		end := passageBytes
		for end > passageBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		for _, gap := range []string{"\n\n", "\n", ". ", "。", " "} {
			if i := strings.LastIndex(text[:end], gap); i >= passageBytes/2 {
				end = i + len(gap)
				break
			}
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	return append(pieces, text)
}

// indexTerms returns the terms that find one of a document's passages, each once.
func (a analyzer) indexTerms(d *document, text string, first bool) []term {
	terms := append(make([]term, 0, len(text)/2), term(d.source.id))
	for _, text := range []string{d.file, text} {
		for t := range a.terms(text) {
			terms = append(terms, t)
		}
	}
	slices.Sort(terms)
	if terms = slices.Compact(terms); first && d.isMessage() {
		terms = append(append(terms, firstPassage), trigrams(d.text)...)
	}
	return terms
}
