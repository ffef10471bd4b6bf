package search

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/cases"
)

// A term is what the database's index finds passages by: a number that stands for the
// stem of a word, for three bytes in a row, or for a source. No text reaches the index or its syntax.
type term int64

// firstPassage marks the first passage of each message.
const firstPassage term = 1

// A scope is what one search can find: a user's conversations, or the notes in one of their
// workspaces. Each has terms of its own, so no user's words slow or sway another's search.
type scope int64

func scopeOf(user, workspace string) scope { return scope(hash(user, workspace)) }

func (s scope) terms(terms ...term) []term {
	own := make([]term, len(terms))
	for i, t := range terms {
		own[i] = t ^ term(s)
	}
	return own
}

// hash is for names that users choose, and must not be able to make collide.
func hash(parts ...any) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// pair is the term of two words in a row.
func pair(a, b term) term { return a*0x5851f42d4c957f2d + b }

// maxKnownWords bounds what an analyzer remembers.
const maxKnownWords = 1 << 14

// An analyzer turns words into terms. It remembers those of recent words, since stemming is slow.
type analyzer map[string]term

func (a analyzer) term(word string) term {
	t, known := a[word]
	if !known {
		if len(a) == maxKnownWords {
			clear(a)
		}
		t = term(xxhash.Sum64String(stem(fold(word))))
		a[strings.Clone(word)] = t
	}
	return t
}

// terms yields the terms of a text, each with the word in which it ends.
func (a analyzer) terms(text string) iter.Seq2[term, span] {
	return func(yield func(term, span) bool) {
		var last term
		for word := range words(text) {
			t := a.term(word.text)
			if word.joined && !yield(pair(last, t), word) || !yield(t, word) {
				return
			}
			last = t
		}
	}
}

// foldCase is the only folding of an exact search.
func foldCase(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return cases.Fold().String(text)
}

// trigrams returns a term for each three bytes in a row of a text's words, in any letter case. A text
// that holds a word has all of the word's. They share 65,536 terms, which bounds those of a long text.
func trigrams(text string) (terms []term) {
	var seen [1 << 16 / 64]uint64
	for word := range strings.FieldsFuncSeq(text, unicode.IsSpace) {
		word = foldCase(word)
		for i := 2; i < len(word); i++ {
			n := (uint32(word[i-2])<<16 | uint32(word[i-1])<<8 | uint32(word[i])) * 0x9e3779b1 >> 16
			if bit := uint64(1) << (n % 64); seen[n/64]&bit == 0 {
				seen[n/64] |= bit
				terms = append(terms, 1<<16+term(n))
			}
		}
	}
	return terms
}
