package config

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/token"
)

const (
	maxBytes    = 4 << 20 // of a file
	maxDepth    = 64
	maxKeyBytes = 1024
	maxRun      = 200 // of the character <
)

// limits bound the time and memory that a document can cost.
type limits struct {
	bytes    int
	gap      int // blank lines in a row
	keys     int
	tokens   int // keys, values and punctuation
	expanded int // the size of the root node
}

var (
	fileLimits = limits{bytes: maxBytes, gap: 1000, keys: 50_000, tokens: 1_000_000, expanded: 64 << 20}
	bodyLimits = limits{bytes: 256 << 10, gap: 50, keys: 500, tokens: 2000, expanded: 1 << 20}
)

// checkRuns comes before the lexer, which copies a block of text once for each
// blank line at its end, and reads a run of < again from each of its characters.
func (l limits) checkRuns(text string) error {
	number, lastFilled := 0, 0
	longRun := strings.Repeat("<", maxRun+1)
	for line := range strings.Lines(text) {
		number++
		if strings.Contains(line, longRun) {
			return position{number, 1}.errorf("there are more than %d < in a row", maxRun)
		}
		if strings.TrimSpace(line) != "" {
			lastFilled = number
		} else if number-lastFilled > l.gap {
			return position{number, 1}.errorf("there are more than %d blank lines in a row", l.gap)
		}
	}
	return nil
}

// checkTokens comes before the parser, whose cost grows with the square of the
// keys in a block, and which copies all the keys above a value for each value.
func (l limits) checkTokens(tokens token.Tokens) error {
	var nest nesting
	keys := 0
	for i, t := range tokens {
		nest.advance(t)
		isKey := t.NextType() == token.MappingValueType || t.PreviousType() == token.MappingKeyType
		if t.Type == token.MappingValueType {
			keys++
		}
		switch at := positionOf(t); {
		case keys > l.keys:
			return at.errorf("there are more than %d keys", l.keys)
		case i >= l.tokens:
			return at.errorf("there are more than %d keys, values and punctuation marks", l.tokens)
		case nest.depth() > maxDepth:
			return at.errorf("values are nested more than %d deep", maxDepth)
		case isKey && len(t.Value) > maxKeyBytes:
			return at.errorf("a key is longer than %d bytes", maxKeyBytes)
		}
	}
	return nil
}

func byteCount(n int) string {
	if n < 1<<20 {
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d MiB", n>>20)
}
