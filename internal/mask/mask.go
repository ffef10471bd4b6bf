// Package mask replaces secrets in text, also where the text comes in pieces.
package mask

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"slices"
)

// Hidden is what [Hide] puts in the place of a secret.
const Hidden = "[secret]"

// Masker replaces a fixed set of secrets. The zero value replaces nothing. It is safe for concurrent use.
type Masker struct {
	pairs []pair // the longest secret first, since one may hold another
}

type pair struct{ secret, replacement []byte }

// New returns a masker that replaces each key by its value, also as a URL or JSON would spell the key.
func New(replacements map[string]string) Masker {
	var m Masker
	for secret, replacement := range replacements {
		quoted, _ := json.Marshal(secret) // a string always encodes
		for _, form := range slices.Compact([]string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)}) {
			if form != "" {
				m.pairs = append(m.pairs, pair{[]byte(form), []byte(replacement)})
			}
		}
	}
	slices.SortFunc(m.pairs, func(a, b pair) int { return cmp.Compare(len(b.secret), len(a.secret)) })
	return m
}

// Hide returns a masker that replaces secrets by [Hidden].
func Hide(secrets []string) Masker {
	replacements := map[string]string{}
	for _, secret := range secrets {
		replacements[secret] = Hidden
	}
	return New(replacements)
}

// String returns text without its secrets.
func (m Masker) String(text string) string {
	masked, _ := m.replace(nil, []byte(text), len(text))
	return string(masked)
}

// replace appends the masked form of text to out, up to limit or the end of a secret that starts before it.
func (m Masker) replace(out, text []byte, limit int) (masked, rest []byte) {
	next := slices.Repeat([]int{-1}, len(m.pairs)) // where each secret occurs next
	for done := 0; ; {
		first, at := -1, limit
		for i, p := range m.pairs {
			if next[i] < done {
				if next[i] = len(text); done < len(text) {
					if found := bytes.Index(text[done:], p.secret); found >= 0 {
						next[i] = done + found
					}
				}
			}
			if next[i] < at {
				first, at = i, next[i]
			}
		}
		if first < 0 {
			end := max(done, limit)
			return append(out, text[done:end]...), text[end:]
		}
		out = append(append(out, text[done:at]...), m.pairs[first].replacement...)
		done = at + len(m.pairs[first].secret)
	}
}

// undecided returns where the end of text may be the start of a secret. It compares only
// whole lines: if a few matching bytes were held back and others not, whoever writes the
// text and sees what passes could guess a secret byte by byte.
func (m Masker) undecided(text []byte) int {
	line := bytes.LastIndexByte(text, '\n') + 1
	start := len(text)
	for _, p := range m.pairs {
		for i := max(0, len(text)-len(p.secret)+1); i < start; i++ {
			if i >= line || bytes.HasPrefix(p.secret, text[i:line]) {
				start = i
			}
		}
	}
	return start
}

// Writer masks what is written to it. It holds back the end of an unfinished line, and lines that begin a secret.
type Writer struct {
	masker       Masker
	to           io.Writer
	held, masked []byte
}

// Writer returns a writer that passes masked text on to w. Flush it after the last write.
func (m Masker) Writer(w io.Writer) *Writer { return &Writer{masker: m, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.pass(w.masker.undecided(w.held))
}

// Flush passes on what was held back.
func (w *Writer) Flush() error { return w.pass(len(w.held)) }

func (w *Writer) pass(limit int) error {
	var rest []byte
	w.masked, rest = w.masker.replace(w.masked[:0], w.held, limit)
	w.held = append(w.held[:0], rest...)
	_, err := w.to.Write(w.masked)
	return err
}

// Reader returns the masked form of r.
func (m Masker) Reader(r io.Reader) io.Reader {
	masked := &reader{from: r}
	masked.writer = m.Writer(&masked.ready)
	return masked
}

type reader struct {
	from   io.Reader
	writer *Writer // to ready, which never fails
	ready  bytes.Buffer
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.from.Read(p)
		_, _ = r.writer.Write(p[:n])
		if r.err != nil {
			_ = r.writer.Flush()
		}
	}
	return r.ready.Read(p)
}
