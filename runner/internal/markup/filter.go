package markup

import (
	"slices"
	"strings"
)

// Filter is [Clean] for text that is still arriving. It passes on a thought at the start
// as reasoning, and the answer up to the first thing that may be markup. The rest has
// to wait for the whole text. The zero value is ready for a reply.
type Filter struct {
	held    string // may be the start of a tag
	shown   strings.Builder
	closing string // the tag that ends the thought that is open
	thought bool   // one has ended
	begun   bool   // the answer has begun
	stopped bool   // a tag has been seen in the answer
	fed     bool
}

// Next takes a piece of the text, and returns what can be shown now.
func (f *Filter) Next(piece string) (answer, reasoning string) {
	f.fed = true
	if f.stopped {
		return "", ""
	}
	f.held += piece
	for !f.begun {
		if f.closing != "" {
			inside, after, closed := strings.Cut(f.held, f.closing)
			if !closed {
				n := len(inside) - overlap(inside, f.closing)
				f.held = inside[n:]
				return "", reasoning + inside[:n]
			}
			reasoning, f.held, f.closing = reasoning+inside, after, ""
			f.thought = true
		}
		text := strings.TrimLeft(f.held, space)
		if t, ok := tagAt(text); ok && (t.kind == thought || t.kind == opening) {
			f.held, f.closing = text[len(t.open):], t.close
			continue
		}
		if mayBeTag(text) && len(f.held) < maxHeld {
			return "", reasoning
		}
		f.begun = true
		if f.thought {
			f.held = text
		}
	}
	answer, f.held = f.cut(f.held)
	f.shown.WriteString(answer)
	return answer, reasoning
}

// maxHeld bounds the space that is held back at the start, in case a thought follows.
const maxHeld = 256

// cut splits text before the first tag, or before an end that may become one.
func (f *Filter) cut(text string) (safe, held string) {
	for i := 0; ; i++ {
		n := strings.IndexAny(text[i:], starts)
		if n < 0 {
			return text, ""
		}
		i += n
		_, f.stopped = tagAt(text[i:])
		if f.stopped || mayBeTag(text[i:]) {
			return text[:i], text[i:]
		}
	}
}

// Shown returns the answer that Next has passed on, and whether it has had any text at all.
func (f *Filter) Shown() (answer string, fed bool) { return f.shown.String(), f.fed }

// mayBeTag reports whether more text could make a tag of all of text.
func mayBeTag(text string) bool {
	return slices.ContainsFunc(tags, func(t tag) bool { return strings.HasPrefix(t.open, text) })
}

// overlap returns the length of the longest end of text that begins tag.
func overlap(text, tag string) int {
	n := min(len(text), len(tag))
	for !strings.HasSuffix(text, tag[:n]) {
		n--
	}
	return n
}
