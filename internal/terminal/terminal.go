// Package terminal turns a program's output into the text that a terminal would show.
//
// Colours and other escape sequences go, and what was overwritten is gone. Lines
// are not wrapped, and what scrolls away or is cleared off the screen is kept.
package terminal

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"unicode/utf8"
)

// The size that programs are told.
const (
	Rows    = 40
	Columns = 120
)

// maxLine is the length in bytes from which a line is passed on in pieces.
const maxLine = 16 << 10

// Screen is a writer that passes lines on once they can no longer change. It is safe for concurrent use.
type Screen struct {
	mu     sync.Mutex
	out    io.Writer
	lines  [][]byte
	row    int
	at     int    // the cursor, as an offset in its line
	escape []byte // a sequence that is not complete yet
	ready  []byte // for out
}

// New returns an empty screen. The caller flushes it after the last write.
func New(out io.Writer) *Screen { return &Screen{out: out, lines: make([][]byte, 1)} }

func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rest, first := p, true; len(rest) > 0; {
		n := 1
		switch c := rest[0]; {
		case len(s.escape) > 0 && c != '\n' || c == esc:
			s.continueEscape(c)
		case c == '\n':
			s.escape = s.escape[:0] // binary output must not swallow all that follows
			s.moveTo(s.row+1, 0)
			if first { // once a write, or each line would search the rest again
				n, first = n+s.scrollPast(rest[n:]), false
			}
		case c == '\r':
			s.at = 0
		case c == '\b':
			_, size := utf8.DecodeLastRune(s.lines[s.row][:s.at])
			s.at -= size
		case c != bell:
			for n < len(rest) && rest[n] >= ' ' {
				n++
			}
			s.print(rest[:n])
		}
		rest = rest[n:]
	}
	return len(p), s.pass()
}

// scrollPast passes on the plain lines at the start of p that would only scroll
// through the screen, and returns their size. The cursor is at the start of a line.
func (s *Screen) scrollPast(p []byte) (size int) {
	if s.row < len(s.lines)-1 || len(s.lines[s.row]) > 0 {
		return 0
	}
	for _, control := range []byte{esc, '\r', '\b', bell} {
		p, _, _ = bytes.Cut(p, []byte{control})
	}
	for range Rows + 1 {
		end := bytes.LastIndexByte(p, '\n')
		if end < 0 {
			return 0
		}
		p, size = p[:end], end+1
	}
	s.scroll(s.row)
	s.ready = append(s.ready, p[:size-1]...)
	s.ready = append(s.ready, '\n')
	return size
}

// print writes text over as many characters at the cursor.
func (s *Screen) print(text []byte) {
	line := s.lines[s.row]
	end := s.at
	if end < len(line) {
		end += offset(line[s.at:], characters(text))
	}
	s.lines[s.row], s.at = slices.Replace(line, s.at, end, text...), s.at+len(text)
	if len(s.lines[s.row]) > maxLine {
		s.scroll(s.row)
		s.ready, s.lines[0], s.at = append(s.ready, s.lines[0]...), nil, 0
	}
}

// moveTo puts the cursor on a row and column, and adds the lines and spaces that this needs.
func (s *Screen) moveTo(row, column int) {
	s.row = min(max(row, 0), len(s.lines)+Rows)
	for len(s.lines) <= s.row {
		s.lines = append(s.lines, nil)
	}
	s.scroll(min(len(s.lines)-Rows, s.row))
	if column > 0 {
		missing := min(column, Columns) - characters(s.lines[s.row])
		s.lines[s.row] = append(s.lines[s.row], bytes.Repeat([]byte(" "), max(missing, 0))...)
	}
	s.at = offset(s.lines[s.row], column)
}

// scroll takes the top n lines off the screen.
func (s *Screen) scroll(n int) {
	for ; n > 0; n-- {
		s.ready = append(append(s.ready, s.lines[0]...), '\n')
		s.lines, s.row = s.lines[1:], s.row-1
	}
}

func (s *Screen) pass() error {
	if len(s.ready) == 0 {
		return nil
	}
	_, err := s.out.Write(s.ready)
	s.ready = s.ready[:0]
	return err
}

// String returns what is on the screen, and so has not been passed on.
func (s *Screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(bytes.Join(s.lines, []byte("\n")))
}

// Settle passes on the lines above the cursor, and returns the rest.
func (s *Screen) Settle() (rest string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scroll(s.row)
	return string(bytes.Join(s.lines, []byte("\n"))), s.pass()
}

// Flush passes on all that is on the screen.
func (s *Screen) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = append(s.ready, bytes.Join(s.lines, []byte("\n"))...)
	s.lines, s.row, s.at = make([][]byte, 1), 0, 0
	return s.pass()
}

// characters counts first bytes, so that a character that comes in two writes counts once.
func characters(text []byte) (n int) {
	for _, c := range text {
		if utf8.RuneStart(c) {
			n++
		}
	}
	return n
}

// offset returns where the character after the first n starts, or the end.
func offset(text []byte, n int) int {
	for i, c := range text {
		if utf8.RuneStart(c) {
			if n--; n < 0 {
				return i
			}
		}
	}
	return len(text)
}
