package channel

import (
	"strings"
	"unicode/utf16"
)

// Text is styled text. Styles travel beside the characters and never among
// them, so nothing in an answer can turn into markup or a mention.
type Text []Span

// Span is a run of text in one style.
type Span struct {
	Text  string `json:"text"`
	Style Style  `json:"style,omitempty"`
	URL   string `json:"url,omitempty"`  // that it links to: http or https
	Lang  string `json:"lang,omitempty"` // of a code block
}

// Style is a set of styles. Code and CodeBlock come alone, and with no URL.
type Style uint8

// The styles.
const (
	Bold Style = 1 << iota
	Italic
	Strike
	Code
	CodeBlock
)

// Plain returns s with no style.
func Plain(s string) Text { return Text{{Text: s}} }

// String returns the characters alone.
func (t Text) String() string {
	var s strings.Builder
	for _, span := range t {
		s.WriteString(span.Text)
	}
	return s.String()
}

// Units returns the length of s in UTF-16 code units, in which platforms count.
func Units(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
