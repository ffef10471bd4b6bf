// Package richtext turns Markdown into the styled text of chat apps, and cuts that into posts.
package richtext

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

// maxMarks bounds the styles and links in one post. Telegram ignores those past 100.
const maxMarks = 90

// linkSuffix is what follows a link's text where it cannot be a link.
func linkSuffix(s channel.Span) string {
	if s.URL == "" || s.URL == s.Text {
		return ""
	}
	return " (" + s.URL + ")"
}

// Unstyled returns t with no style, and with its links spelled out.
func Unstyled(t channel.Text) channel.Text {
	var s strings.Builder
	for _, span := range t {
		s.WriteString(span.Text + linkSuffix(span))
	}
	return channel.Plain(s.String())
}

// Split cuts t into parts of at most limit code units, none of them blank. It
// cuts between paragraphs, lines or words if it can. A span that is cut, such
// as a code block, has its style on both sides.
func Split(t channel.Text, limit int) (parts []channel.Text) {
	for t = slices.Clone(t); len(t) > 0; {
		head, all := fit(t, limit)
		for _, gap := range []string{"\n\n", "\n", " "} {
			if i := strings.LastIndex(head, gap); !all && i > len(head)/2 {
				head = head[:i+len(gap)]
				break
			}
		}
		kept := len(strings.TrimRightFunc(head, unicode.IsSpace))
		if part := shift(&t, kept); kept > 0 {
			parts = append(parts, part)
		}
		shift(&t, len(head)-kept)
	}
	return parts
}

// fit returns the longest start of t that one post can hold, and at least one character.
func fit(t channel.Text, limit int) (head string, all bool) {
	var s strings.Builder
	marks := 0
	for _, span := range t {
		limit -= channel.Units(linkSuffix(span))
		marks += bits.OnesCount8(uint8(span.Style)) + min(len(span.URL), 1)
		for i, r := range span.Text {
			if limit -= utf16.RuneLen(r); (limit < 0 || marks > maxMarks) && s.Len()+i > 0 {
				return s.String() + span.Text[:i], false
			}
		}
		s.WriteString(span.Text)
	}
	return s.String(), true
}

// shift removes the first n bytes from t and returns them.
func shift(t *channel.Text, n int) (head channel.Text) {
	for len(*t) > 0 && n >= len((*t)[0].Text) {
		if span := (*t)[0]; span.Text != "" {
			head, n = append(head, span), n-len(span.Text)
		}
		*t = (*t)[1:]
	}
	if n > 0 {
		span := (*t)[0]
		span.Text, (*t)[0].Text = span.Text[:n], span.Text[n:]
		head = append(head, span)
	}
	return head
}
