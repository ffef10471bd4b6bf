package config

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// checkComments refuses the // and /* comments of JSON that was pasted from
// another program. YAML reads them as text: as part of the next key or
// argument, or as the name of the very server that they were to switch off.
func checkComments(tokens token.Tokens) error {
	var nest nesting
	for _, t := range tokens {
		nest.advance(t)
		if isComment(t, nest.inBrackets()) {
			return positionOf(t).errorf("// and /* begin no comment in YAML; remove the comment or begin each of its lines with #, " +
				"and put a value that holds them in quotes")
		}
	}
	return nil
}

func isComment(t *token.Token, inBrackets bool) bool {
	switch previous := t.PreviousType(); {
	case t.NextType() == token.MappingValueType && beginsComment(t.Value):
		return true // even in quotes, as in "// old": {…}
	case t.Type != token.StringType, previous == token.LiteralType, previous == token.FoldedType:
		return false // in quotes, or a block of text
	case inBrackets:
		for word := range strings.FieldsSeq(t.Value) {
			if beginsComment(word) {
				return true
			}
		}
		return false
	default:
		return beginsComment(t.Value) && !beginsValue(t)
	}
}

func beginsComment(text string) bool {
	return strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/*")
}

// beginsValue reports whether t follows a key, a dash, an anchor or a tag on its line.
func beginsValue(t *token.Token) bool {
	switch t.PreviousType() {
	case token.MappingValueType, token.SequenceEntryType, token.StringType, token.TagType:
		return positionOf(t.Prev).line == positionOf(t).line
	default:
		return false
	}
}
