package memory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// maxFrontMatter is how much of a SKILL.md is read, in bytes.
const maxFrontMatter = 16_000

const maxRun = 16

var blankLines = regexp.MustCompile(`\s*\n`)

// frontMatter is the YAML at the start of a SKILL.md. It is split into tokens and
// never built into values, so its cost does not depend on how it nests.
type frontMatter string

func frontMatterOf(text string) (frontMatter, error) {
	rest, ok := strings.CutPrefix(text, "---")
	if !ok {
		return "", errors.New("it does not start with front matter between lines of ---")
	}
	front, _, ok := strings.Cut(rest, "\n---")
	if !ok {
		return "", fmt.Errorf("no line of --- ends its front matter within %d bytes", maxFrontMatter)
	}
	// The lexer takes quadratic time over runs of blank lines and of <. Values are read as one line, so the former mean nothing.
	front = blankLines.ReplaceAllString(front, "\n")
	if strings.Contains(front, strings.Repeat("<", maxRun+1)) {
		return "", fmt.Errorf("its front matter has more than %d < in a row", maxRun)
	}
	if tokens := lexer.Tokenize(front); has(tokens, token.AnchorType) && has(tokens, token.AliasType) {
		return "", errors.New("its front matter uses YAML aliases; write the values out")
	}
	return frontMatter(front), nil
}

func has(tokens token.Tokens, kind token.Type) bool {
	return slices.ContainsFunc(tokens, func(t *token.Token) bool { return t.Type == kind })
}

// field returns a top-level value on one line. A value that is no YAML scalar is taken as it
// stands, because many skills have a description such as "Use when: …", which YAML does not allow.
func (f frontMatter) field(key string) string {
	var rest string
	for _, spelling := range []string{key, `"` + key + `"`, key + " "} {
		if rest == "" {
			_, rest, _ = strings.Cut(string(f), "\n"+spelling+":")
		}
	}
	end := 0
	for line := range strings.Lines(rest) {
		if end > 0 && !strings.ContainsAny(line[:1], " \t\n") {
			break
		}
		end += len(line)
	}
	if value, ok := scalar(rest[:end]); ok {
		return oneLine(value)
	}
	return oneLine(rest[:end])
}

// scalar reads what follows a key's colon.
func scalar(text string) (value string, ok bool) {
	const key = 2 // tokens: the name and its colon
	tokens := slices.DeleteFunc(lexer.Tokenize("key: "+text+"\n"), func(t *token.Token) bool { return t.Type == token.CommentType })
	switch {
	case len(tokens) <= key:
		return "", true
	case tokens[key].Type == token.LiteralType || tokens[key].Type == token.FoldedType:
		if tokens = tokens[1:]; len(tokens) == key {
			return "", true
		}
	}
	return tokens[key].Value, len(tokens) == key+1 && tokens[key].Type != token.InvalidType
}

func oneLine(text string) string {
	return strings.ToValidUTF8(strings.Join(strings.Fields(text), " "), "")
}
