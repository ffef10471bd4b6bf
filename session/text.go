package session

import "strings"

// Excerpt returns the start of text on one line, in at most limit runes and an ellipsis.
func Excerpt(text string, limit int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, r := range word {
			if len(line) >= limit {
				return string(line[:limit]) + "…"
			}
			if r != 0 { // databases take no NUL in text
				line = append(line, r)
			}
		}
	}
	return string(line)
}
