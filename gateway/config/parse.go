package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parse reads a config file.
func parse(data []byte) (*node, error) { return fileLimits.parse(data) }

// parse reads one document. Its errors quote none of the source, which may hold secrets.
func (l limits) parse(data []byte) (*node, error) {
	if len(data) > l.bytes {
		return nil, &Error{Err: fmt.Errorf("it is larger than %s", byteCount(l.bytes))}
	}
	text, err := plainText(data)
	if err != nil {
		return nil, err
	}
	if err := l.checkRuns(text); err != nil {
		return nil, err
	}
	if lastLine := text[strings.LastIndexByte(text, '\n')+1:]; strings.Contains(lastLine, " !") {
		text += "\n" // the lexer drops a tag at the very end, as in "token: !abc"
	}
	tokens := lexer.Tokenize(text)
	if err := l.checkTokens(tokens); err != nil {
		return nil, err
	}
	if err := checkComments(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(repair(tokens), 0, parser.AllowDuplicateMapKey()) // the resolver refuses them, and quotes no secret
	if err != nil {
		return nil, syntaxError(err)
	}
	body, err := onlyDocument(file)
	if err != nil {
		return nil, err
	}
	r := resolver{anchors: map[string]*node{}, maxSize: l.expanded}
	return r.resolve(body)
}

// plainText returns data as UTF-8 with no byte-order mark, and with \n as the end of each line.
func plainText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", &Error{Err: err}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if i := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 }); i >= 0 {
		lines := strings.Split(text[:i], "\n")
		at := position{len(lines), utf8.RuneCountInString(lines[len(lines)-1]) + 1}
		return "", at.errorf("this is not UTF-8 text; save the file as UTF-8")
	}
	return text, nil
}

// onlyDocument returns nil for a file without content.
func onlyDocument(file *ast.File) (body ast.Node, err error) {
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil && body.Type() != ast.NullType {
			return nil, positionOf(doc.Body.GetToken()).errorf("a second document begins here; remove the --- above")
		}
		body = doc.Body
	}
	return body, nil
}

// syntaxError leaves out the source that the parser quotes, and adds the likely remedy.
func syntaxError(err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok {
		return positionOf(nil).errorf("not valid YAML: %w", err)
	}
	t := syntax.GetToken()
	message, _, _ := strings.Cut(syntax.GetMessage(), `"`)
	message = strings.ReplaceAll(strings.TrimRight(message, ": "), "\t", `\t`)
	return positionOf(t).errorf("not valid YAML: %s%s", message, remedy(t, message))
}

func remedy(t *token.Token, message string) string {
	says := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case t != nil && t.Prev != nil && t.Type == token.MappingStartType && strings.HasSuffix(t.Prev.Value, "$"):
		return `; inside {…} or […], write "${VAR}" in quotes`
	case t != nil && strings.HasPrefix(t.Value, ",") && says("not allowed in this context"):
		return "; outside {…} and […], remove the comma"
	case says("not allowed in this context"), says("key name"):
		return `; look at the indentation, put a plain space after each colon, and put text that holds ": " in quotes`
	case says(`\t`), says("tab character"):
		return "; indent with spaces, not tabs"
	case says("'`'"):
		return "; remove the ``` lines of a pasted block, and put text that starts with ` in quotes"
	case says("reserved character"), says("header option"), says("directive value"), says("anchor value"):
		return "; put text that starts with this character in quotes"
	case says("escape"):
		return "; put text that holds a backslash in single quotes"
	default:
		return ""
	}
}
