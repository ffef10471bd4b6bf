package terminal

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

const (
	bell      = 0x07
	esc       = 0x1b
	maxEscape = 4096
)

// continueEscape adds a byte to an escape sequence, and acts on it once it is complete.
func (s *Screen) continueEscape(c byte) {
	s.escape = append(s.escape, c)
	seq := s.escape
	var complete bool
	switch {
	case len(seq) == 1:
	case seq[1] == '[':
		if complete = len(seq) > 2 && c >= '@'; complete {
			s.control(c, string(seq[2:len(seq)-1]))
		}
	case strings.IndexByte("]PX^_", seq[1]) >= 0: // a string, such as a title or a link's address
		complete = c == bell || bytes.HasSuffix(seq, []byte{esc, '\\'})
	default:
		complete = c >= '0'
	}
	if complete || len(seq) > maxEscape {
		s.escape = seq[:0]
	}
}

// control acts on the sequences that move the cursor or erase.
func (s *Screen) control(command byte, parameters string) {
	if command == 'm' { // a colour, by far the most common
		return
	}
	first, second, _ := strings.Cut(parameters, ";")
	mode, n := number(first), max(number(first), 1)
	line := s.lines[s.row]
	column := characters(line[:s.at])
	switch command {
	case 'A':
		s.moveTo(s.row-n, column)
	case 'B':
		s.moveTo(s.row+n, column)
	case 'C':
		s.moveTo(s.row, column+n)
	case 'D':
		s.moveTo(s.row, column-n)
	case 'E':
		s.moveTo(s.row+n, 0)
	case 'F':
		s.moveTo(s.row-n, 0)
	case 'G':
		s.moveTo(s.row, n-1)
	case 'H', 'f':
		s.moveTo(min(n, Rows)-1, number(second)-1)
	case 'P':
		s.lines[s.row] = slices.Delete(line, s.at, s.at+offset(line[s.at:], n))
	case 'K':
		s.eraseInLine(mode, column)
	case 'J':
		s.eraseInScreen(mode)
	}
}

func (s *Screen) eraseInLine(mode, column int) {
	switch line := s.lines[s.row]; mode {
	case 0:
		s.lines[s.row] = line[:s.at]
	case 1:
		s.lines[s.row], s.at = append(bytes.Repeat([]byte(" "), column), line[s.at:]...), column
	case 2:
		s.lines[s.row], s.at = line[:0], 0 // a program goes on to the line's start, and padding would be noise
	}
}

// eraseInScreen erases below the cursor, or keeps the whole screen as if it had scrolled away.
func (s *Screen) eraseInScreen(mode int) {
	switch mode {
	case 0:
		s.lines = append(s.lines[:s.row], s.lines[s.row][:s.at])
	case 2:
		if text := bytes.TrimRight(bytes.Join(s.lines, []byte("\n")), "\n"); len(text) > 0 {
			s.ready = append(append(s.ready, text...), '\n')
		}
		s.lines, s.row, s.at = make([][]byte, 1), 0, 0
	}
}

// number returns a parameter, or 0 if it is none.
func number(parameter string) int {
	n, _ := strconv.ParseUint(parameter, 10, 16)
	return int(n)
}
