// Package text is the one place where bytes become text.
//
// Nothing is guessed: a byte-order mark decides, then the encoding that the
// caller was told, and else the bytes are UTF-8.
package text

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"strings"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 leaves bytes as they are, also invalid ones, so that the caller can tell of them.
var UTF8 = encoding.Nop

// Lookup returns the encoding with a name such as "latin1" or "Shift_JIS". No name means [UTF8].
func Lookup(name string) (encoding.Encoding, error) {
	if name == "" {
		return UTF8, nil
	}
	enc, err := htmlindex.Get(name)
	if err != nil {
		return UTF8, fmt.Errorf("unknown encoding %.40q; names are like windows-1252, shift_jis or utf-16le", name)
	}
	if enc == unicode.UTF8 {
		return UTF8, nil
	}
	return enc, nil
}

// Declared returns the name of the encoding that an HTML or XML file has by its first bytes, or "".
func Declared(head []byte) string {
	if declaration, _, found := bytes.Cut(head, []byte("?>")); found && bytes.HasPrefix(head, []byte("<?xml")) {
		head = declaration // the library names no encoding for a kind of XML that it knows, such as a feed
	} else {
		head = append([]byte("<html>"), head...) // nor for a page that begins in a way that it does not
	}
	_, params, _ := mime.ParseMediaType(mimetype.Detect(head).String())
	return params["charset"]
}

// NewReader reads r as UTF-8, with no byte-order mark. enc is for bytes that have no such mark.
func NewReader(r io.Reader, enc encoding.Encoding) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(enc.NewDecoder()))
}

// Decode returns a file's content as valid UTF-8, with U+FFFD for bytes that are not text.
func Decode(data []byte) string {
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(data), UTF8)) // neither the reader nor a Unicode decoder fails
	return strings.ToValidUTF8(string(decoded), "\uFFFD")
}
