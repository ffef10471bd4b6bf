package config

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// repair undoes two misreadings of text without quotes by the lexer: it drops
// the tabs in it, and it splits 8080:80 in a list that lies inside braces.
func repair(tokens token.Tokens) token.Tokens {
	var repaired token.Tokens
	var nest nesting
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		nest.advance(t)
		if written := strings.TrimSpace(t.Origin); isPlain(t) && written != t.Value && strings.ReplaceAll(written, "\t", "") == t.Value {
			t = token.String(written, t.Origin, t.Position)
		}
		if nest.inList() && i+2 < len(tokens) && isOneWord(t, tokens[i+1], tokens[i+2]) {
			last := tokens[i+2]
			t = token.String(t.Value+":"+last.Value, t.Origin+":"+last.Origin, t.Position)
			i += 2
		}
		repaired.Add(t)
	}
	return repaired
}

// isPlain reports whether t is a scalar without quotes.
func isPlain(t *token.Token) bool {
	return t.Indicator == token.NotIndicator && t.Type != token.InvalidType
}

// isOneWord reports whether two plain scalars were written with a colon and no space between them.
func isOneWord(first, colon, last *token.Token) bool {
	return isPlain(first) && colon.Type == token.MappingValueType && isPlain(last) &&
		strings.HasSuffix(first.Origin, first.Value) && strings.HasPrefix(last.Origin, last.Value)
}

// nesting follows where in a document a series of tokens has got to.
type nesting struct {
	brackets []token.Type // the open [ and {
	indents  []int        // the columns of the keys and dashes that are open outside of those
}

func (n *nesting) depth() int { return len(n.brackets) + len(n.indents) }

func (n *nesting) inBrackets() bool { return len(n.brackets) > 0 }

func (n *nesting) inList() bool {
	return n.inBrackets() && n.brackets[len(n.brackets)-1] == token.SequenceStartType
}

func (n *nesting) advance(t *token.Token) {
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		n.brackets = append(n.brackets, t.Type)
	case token.SequenceEndType, token.MappingEndType:
		n.brackets = n.brackets[:max(0, len(n.brackets)-1)]
	case token.SequenceEntryType, token.MappingKeyType:
		n.indent(positionOf(t).column)
	case token.MappingValueType:
		if !n.inBrackets() {
			n.indent(positionOf(t.Prev).column)
		}
	}
}

func (n *nesting) indent(column int) {
	open, _ := slices.BinarySearch(n.indents, column)
	n.indents = append(n.indents[:open], column)
}
