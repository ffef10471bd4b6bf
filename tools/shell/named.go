package shell

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/pulsegate/pulsegate/tools/egress"
)

// namedIn returns the hosts that a script names: in URLs, or as words such as example.com, localhost:5432 and git@example.com:repo.
func namedIn(script, workspace string) (patterns []egress.Pattern) {
	words := strings.FieldsFunc(script, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&()<>=?#", r) })
	for _, word := range words {
		if pattern, err := egress.ParsePattern(hostIn(word, workspace)); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// hostIn returns a word's host, with its port if it has one, or "".
func hostIn(word, workspace string) string {
	if strings.Contains(word, "*") {
		word, _, _ = strings.Cut(word, "*")
	}
	if scheme, rest, ok := strings.Cut(word, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		u, err := url.Parse(scheme + "://" + authority)
		if err != nil {
			return ""
		}
		if t, err := egress.TargetOf(u); err == nil {
			return t.String()
		}
		return u.Hostname()
	}
	word, _, _ = strings.Cut(word, "/")
	word = word[strings.LastIndexByte(word, '@')+1:]
	host, port, _ := strings.Cut(word, ":")
	if _, err := os.Lstat(filepath.Join(workspace, host)); err == nil || host != "localhost" && !strings.Contains(host, ".") {
		return "" // a file such as check.sh has the form of a host, which anyone might register
	}
	if port == "" || strings.Trim(port, "0123456789") != "" {
		return host
	}
	return word
}
