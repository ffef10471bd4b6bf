package markup

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const space = " \t\r\n"

func isBlank(text string) bool { return strings.TrimLeft(text, space) == "" }

// scanner moves text from rest to kept, and stops at each tag that is outside Markdown's code and block quotes.
type scanner struct {
	kept []byte
	rest string
	open []string // the closing tags of those that have been kept
}

func (s *scanner) keep(n int) {
	if t, ok := tagAt(s.rest[:n]); ok && t.close != "" && !slices.Contains(s.open, t.close) {
		s.open = append(s.open, t.close)
	}
	s.kept, s.rest = append(s.kept, s.rest[:n]...), s.rest[n:]
}

// next advances to the next tag, or to the end.
func (s *scanner) next() (tag, bool) {
	for {
		i := strings.IndexAny(s.rest, starts+"`~>")
		if i < 0 {
			s.keep(len(s.rest))
			return tag{}, false
		}
		s.keep(i)
		if t, ok := tagAt(s.rest); ok {
			return t, true
		}
		s.keep(s.literal())
	}
}

// literal returns the length of the code or block quote at the start of rest, or at least 1.
func (s *scanner) literal() int {
	first := s.rest[:1]
	run := len(s.rest) - len(strings.TrimLeft(s.rest, first))
	switch {
	case first == ">" && s.atLineStart():
		line, _, _ := strings.Cut(s.rest, "\n")
		return len(line)
	case first == "`" && run < 3: // a span of code, which ends on its line
		end := strings.IndexAny(s.rest[run:], "`\n")
		if end < 0 || s.rest[run+end] == '\n' {
			return run
		}
		return min(len(s.rest), run+end+run)
	case (first == "`" || first == "~") && run >= 3: // a fence
		if end := strings.Index(s.rest[run:], s.rest[:run]); end >= 0 {
			return run + end + run
		}
		return len(s.rest)
	case first == "<" || first == "[":
		return max(1, run-1) // the last may begin a tag
	}
	return run
}

func (s *scanner) atStart() bool { return len(bytes.TrimRight(s.kept, space)) == 0 }

func (s *scanner) atLineStart() bool {
	line := bytes.TrimRight(s.kept, " \t")
	return len(line) == 0 || line[len(line)-1] == '\n'
}

// beginsThought reports whether t opens reasoning here. A tag that is indented is part of a document.
func (s *scanner) beginsThought(t tag) bool {
	if s.atStart() {
		return t.kind == thought || t.kind == opening
	}
	return t.kind == thought && bytes.HasSuffix(s.kept, []byte("\n"))
}

// quotes reports whether the tag at hand follows a quotation mark, a bracket or a mark of emphasis.
func (s *scanner) quotes() bool {
	last, _ := utf8.DecodeLastRune(s.kept)
	return strings.ContainsRune(`"'“‘„«「(（*`, last)
}

// mentions reports whether the tag at hand, with after behind it, stands in a sentence or a list as a word would.
func (s *scanner) mentions(after string) bool {
	before, spaced := bytes.CutSuffix(s.kept, []byte(" "))
	last, _ := utf8.DecodeLastRune(before)
	next, _ := utf8.DecodeRuneInString(after)
	goesOn := strings.ContainsRune(` .,;:!?)"'”’“»」）*`, next) && !isBlank(after)
	switch {
	case s.quotes() || s.atLineStart():
		return goesOn
	case !spaced:
		return unspaced(last) && unspaced(next)
	}
	endsLine := after == "" || next == '\n'
	return goesOn || unspaced(last) || endsLine && unicode.IsLetter(last) || strings.ContainsRune("-*:", last)
}

// unspaced reports whether r is of a script that puts no spaces between words.
func unspaced(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) }

// closes reports whether t belongs to a tag that has been kept.
func (s *scanner) closes(t tag) bool { return slices.Contains(s.open, t.open) }
