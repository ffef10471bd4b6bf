package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxGlob         = 1000 // bytes
	maxAlternatives = 256
)

// compileGlob returns the test for the files that a glob picks below start.
func compileGlob(ctx context.Context, glob, start string) (wanted func(file string) bool, err error) {
	switch {
	case glob == "":
		return func(string) bool { return true }, nil
	case len(glob) > maxGlob:
		return nil, fmt.Errorf("the glob has more than %d bytes", maxGlob)
	case !doublestar.ValidatePattern(glob):
		return nil, fmt.Errorf("the glob %q is malformed", glob)
	}
	glob, negated := strings.CutPrefix(glob, "!")
	plain, ok := expand(glob)
	if !ok {
		return nil, fmt.Errorf("the glob's braces make more than %d alternatives", maxAlternatives)
	}
	var rules []rule
	for _, glob := range plain {
		if strings.HasPrefix(glob, "./") {
			glob = glob[1:]
		}
		// Models write a glob from the workspace as often as from the path.
		rules = append(rules, newRule(".", glob), newRule(start, glob))
	}
	return func(file string) bool { return ignored(ctx, rules, file, true) != negated }, nil
}

// expand turns a glob into some with no braces, unless that makes too many.
// Matching braces takes exponential time, and cannot be stopped.
func expand(glob string) (plain []string, ok bool) {
	for pending := []string{glob}; len(pending) > 0; pending = pending[1:] {
		before, choices, after := firstBraces(pending[0])
		if choices == nil {
			plain = append(plain, pending[0])
		}
		for _, choice := range choices {
			pending = append(pending, before+choice+after)
		}
		if len(plain)+len(pending)-1 > maxAlternatives {
			return nil, false
		}
	}
	return plain, true
}

// firstBraces splits a glob at its first outermost braces. choices is nil if it has none.
func firstBraces(glob string) (before string, choices []string, after string) {
	depth, from, inClass := 0, 0, false
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				before, from = glob[:i], i+1
			}
		case c == ',' && depth == 1:
			choices, from = append(choices, glob[from:i]), i+1
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return before, append(choices, glob[from:i]), glob[i+1:]
			}
		}
	}
	return "", nil, ""
}
