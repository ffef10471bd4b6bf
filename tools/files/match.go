package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"sync"

	"github.com/pulsegate/pulsegate/internal/text"
)

const (
	maxPattern = 10_000    // bytes
	maxStates  = 100_000   // of a pattern with its repeats written out
	maxSteps   = 1 << 22   // states times bytes; longer work on a line can be stopped halfway
	maxContext = 100       // lines
	chunkBytes = 128 << 10 // read at a time
	maxLine    = 16 << 20  // a longer line is searched in pieces
	shownBytes = 300       // of a line
)

var errBinary = errors.New("a binary file, or text in UTF-16 with no byte-order mark")

// matcher finds the lines that match a pattern.
type matcher struct {
	re      *regexp.Regexp
	states  int
	context int
	needles
}

func compile(args grepArgs) (*matcher, error) {
	pattern := args.Pattern
	if pattern == "" || len(pattern) > maxPattern {
		return nil, fmt.Errorf("the pattern must have 1 to %d bytes", maxPattern)
	}
	if args.Context < 0 || args.Context > maxContext {
		return nil, fmt.Errorf("context must be 0 to %d lines", maxContext)
	}
	if args.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	m := &matcher{states: states(tree), context: args.Context}
	if m.states > maxStates {
		return nil, fmt.Errorf("the pattern's repeats add up to more than %d characters", maxStates)
	}
	if m.context == 0 { // else every line has to be seen
		m.needles = newNeedles(tree)
	}
	m.re, err = regexp.Compile(pattern)
	return m, err
}

// states estimates the size of a compiled pattern, which is the most work that one byte of text can cause.
func states(re *syntax.Regexp) int {
	n := 0
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += states(sub)
	}
	return 1 + n*max(re.Min, re.Max, 1)
}

type buffers struct{ text, lower [chunkBytes]byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// scan returns a file's matching lines as they are shown, and stops once they overflow a page.
func (m *matcher) scan(ctx context.Context, r io.Reader, label string) ([]string, error) {
	buf := bufferPool.Get().(*buffers)
	defer bufferPool.Put(buf)
	chunks := bufio.NewScanner(stoppable{ctx, r})
	chunks.Buffer(buf.text[:], maxLine)
	chunks.Split(wholeLines)

	number, out := 1, hits{label: label, context: m.context}
	for first := true; chunks.Scan(); first = false {
		chunk, counted := chunks.Bytes(), 0
		if first && text.IsBinary(chunk) {
			return nil, errBinary
		} else if first {
			chunk = bytes.TrimPrefix(chunk, []byte(bom))
		}
		for start, end := range m.candidates(chunk, buf.lower[:0]) {
			line := bytes.TrimSuffix(chunk[start:end], []byte("\r"))
			at := m.find(ctx, line)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if at < 0 && m.context == 0 {
				continue
			}
			number += bytes.Count(chunk[counted:start], []byte("\n"))
			counted = start
			if out.add(number, line, at); out.size > pageBytes {
				return out.lines, nil
			}
		}
		number += bytes.Count(chunk[counted:], []byte("\n"))
	}
	return out.lines, chunks.Err()
}

// wholeLines is a [bufio.SplitFunc] that takes as many lines as there are.
func wholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	advance = bytes.LastIndexByte(data, '\n') + 1
	if advance == 0 && (atEOF || len(data) >= maxLine || text.IsBinary(data)) {
		advance = len(data)
	}
	if advance == 0 {
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// find returns where the first match in a line starts, or -1.
func (m *matcher) find(ctx context.Context, line []byte) int {
	var span []int
	if len(line)*m.states > maxSteps {
		span = m.re.FindReaderIndex(stoppableRunes{ctx, bytes.NewReader(line)})
	} else {
		span = m.re.FindIndex(line)
	}
	if span == nil {
		return -1
	}
	return span[0]
}

// stoppableRunes is a text that ends early once its context does.
type stoppableRunes struct {
	ctx context.Context
	r   io.RuneReader
}

func (s stoppableRunes) ReadRune() (r rune, size int, err error) {
	if err := s.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return s.r.ReadRune()
}
