package files

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/internal/text"
)

// applyEncoded makes the edit in the file's own encoding. It refuses one that would leave two in the file.
func (a editArgs) applyEncoded(content string) (edited, summary string, err error) {
	encoding, err := text.Lookup(a.Encoding)
	if err != nil {
		return "", "", err
	}
	if encoding == text.UTF8 {
		if !utf8.ValidString(content) && (!isASCII(a.Old+a.New) || strings.Contains(content, "\x00")) {
			return "", "", errors.New("the file is not UTF-8; give its encoding, such as windows-1252 or utf-16le")
		}
		return a.apply(content)
	}

	decoded, err := encoding.NewDecoder().String(content)
	again, againErr := encoding.NewEncoder().String(decoded)
	if err != nil || againErr != nil || again != content || !isASCII(content) && utf8.ValidString(content) {
		return "", "", fmt.Errorf("the file is not in %s", a.Encoding)
	}
	if edited, summary, err = a.apply(decoded); err != nil {
		return "", "", err
	}
	if edited, err = encoding.NewEncoder().String(edited); err != nil {
		return "", "", fmt.Errorf("new has a character that %s lacks", a.Encoding)
	}
	return edited, summary, nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
