package wire

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Piece is part of a text, as it stands between the quotes of a JSON string.
// It is not decoded alone, since a stream may split a character between two
// pieces: within its UTF-8 bytes, or between the halves of a surrogate pair.
type Piece []byte

// UnmarshalJSON takes any other value than a string as the text of its JSON,
// which is how some servers send a call's arguments.
func (p *Piece) UnmarshalJSON(data []byte) (err error) {
	if Present(data) == nil {
		return nil
	}
	if data[0] != '"' {
		data, err = json.Marshal(string(data))
	}
	if len(data) >= len(`""`) {
		*p = append((*p)[:0], data[1:len(data)-1]...)
	}
	return err
}

// Joiner decodes the pieces of one text.
type Joiner struct{ held []byte }

// Next returns the valid UTF-8 that a piece adds. Half a character at its end waits for the next.
func (j *Joiner) Next(piece Piece) string {
	if len(piece) == 0 {
		return ""
	}
	raw := []byte(piece)
	if j.held != nil {
		raw, j.held = append(j.held, raw...), nil
	}
	if n := len(raw) - unfinished(raw); n < len(raw) {
		raw, j.held = raw[:n], bytes.Clone(raw[n:])
	}
	if bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw) {
		return string(raw)
	}
	var text string
	if json.Unmarshal(append(append([]byte{'"'}, raw...), '"'), &text) != nil { // a bad escape, or a bare control character
		return string(bytes.ToValidUTF8(raw, []byte("\uFFFD")))
	}
	return text
}

// unfinished returns the length of the half character that ends raw, if any.
func unfinished(raw []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(raw); n++ {
		if tail := raw[len(raw)-n:]; utf8.RuneStart(tail[0]) {
			if !utf8.FullRune(tail) {
				return n
			}
			break
		}
	}
	const escape = len(`\ud83d`)
	if len(raw) < escape || raw[len(raw)-escape] != '\\' {
		return 0
	}
	head, tail := raw[:len(raw)-escape], bytes.ToLower(raw[len(raw)-escape:])
	escaped := (len(head)-len(bytes.TrimRight(head, `\`)))%2 == 1
	if !escaped && bytes.HasPrefix(tail, []byte(`\ud`)) && bytes.ContainsAny(tail[3:4], "89ab") {
		return escape
	}
	return 0
}
