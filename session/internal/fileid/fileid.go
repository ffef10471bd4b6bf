// Package fileid derives a file's id from all that the file is. So an import
// gives a file the id that its events name, and can tell a damaged one.
package fileid

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const idBytes = 16

// MaxLabel is the most bytes in a file's name or media type.
const MaxLabel = 255

// New returns the id of a file whose bytes have the SHA-256 sum hash.
// Stored data depends on this function, so it must never change.
func New(user, name, mime string, hash []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x.%x.%x.%x", user, name, mime, hash))
	return hex.EncodeToString(sum[:idBytes])
}

// Valid reports whether id has the form of one.
func Valid(id string) bool {
	return len(id) == 2*idBytes && strings.Trim(id, "0123456789abcdef") == ""
}

// ValidLabel reports whether s can be a file's name or media type.
func ValidLabel(s string) bool {
	return len(s) <= MaxLabel && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// ImageType returns the media type of the file for an image, whose own may be any text that a tool sent.
func ImageType(mime string) string {
	if ValidLabel(mime) {
		return mime
	}
	return "application/octet-stream"
}
