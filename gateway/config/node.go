package config

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// node is a YAML value with its anchors, tags and merge keys resolved.
type node struct {
	position
	kind    kind
	text    string // of a scalar, as it was written
	value   any    // of a scalar, as YAML reads it
	items   []*node
	entries []entry
	size    int // roughly its bytes in memory, counting each use of an alias anew
}

type entry struct{ key, value *node }

// kind is worded for error messages.
type kind string

const (
	kindNull   kind = "nothing"
	kindScalar kind = "a single value"
	kindList   kind = "a list"
	kindMap    kind = "a block of keys"
)

type position struct{ line, column int }

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return position{1, 1}
	}
	return position{t.Position.Line, t.Position.Column}
}

func (p position) errorf(format string, args ...any) *Error {
	return &Error{Line: p.line, Column: p.column, Err: fmt.Errorf(format, args...)}
}
