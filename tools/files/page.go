package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// page is as much of a text as fits a result.
type page struct {
	text []byte
	next string // the arguments that read on; "" at the end
	cut  bool   // it ends inside a line
}

// readPage returns up to room bytes from the position in args. The buffer of r is larger than room.
func readPage(r *bufio.Reader, args readArgs, room int) (page, error) {
	line := max(args.Offset, 1)
	if err := seek(r, line, args.Skip); err != nil {
		return page{}, err
	}
	rest, err := r.Peek(room + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return page{}, err
	}
	var p page
	lines := 0
	for text := range bytes.Lines(rest) {
		var number []byte
		if args.Numbers {
			number = fmt.Appendf(nil, "%d\t", line+lines)
		}
		fits := len(p.text)+len(number)+len(text) <= room
		switch {
		case !fits && lines == 0:
			size := runeStart(text, room-len(number))
			return page{append(number, text[:size]...), fmt.Sprintf("offset=%d skip=%d", line, args.Skip+size), true}, nil
		case !fits || lines == args.Limit && lines > 0:
			p.next = fmt.Sprintf("offset=%d", line+lines)
			return p, nil
		}
		p.text = append(append(p.text, number...), text...)
		lines++
	}
	return p, nil
}

// show returns the page with a note on how to read on, where the arguments start with prefix.
func (p page) show(prefix string) string {
	text := valid(p.text, "\n[Not UTF-8: each ? may stand for other characters. Read it again with an encoding, such as windows-1252.]")
	switch {
	case p.cut:
		return text + "\n[The line goes on: " + prefix + p.next + "]"
	case p.next != "":
		return text + "[More follows: " + prefix + p.next + "]"
	}
	return text
}

// seek moves r to a byte of a line.
func seek(r *bufio.Reader, line, skip int) error {
	for n := 1; n < line; {
		_, err := r.ReadSlice('\n')
		if err == nil {
			_, err = r.Peek(1)
		}
		switch {
		case err == nil:
			n++
		case errors.Is(err, io.EOF):
			return fmt.Errorf("offset %d is past the last line, %d", line, n)
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	for left := skip; left > 0; {
		text, err := r.Peek(min(left, pageBytes))
		if errors.Is(err, io.EOF) || bytes.IndexByte(text, '\n') >= 0 {
			return fmt.Errorf("skip %d is past the end of line %d", skip, line)
		}
		if err != nil {
			return err
		}
		n, _ := r.Discard(len(text))
		left -= n
	}
	return nil
}

// runeStart moves i back to the start of the character that it is in.
func runeStart(text []byte, i int) int {
	for floor := max(i-utf8.UTFMax+1, 0); i > floor && i < len(text) && !utf8.RuneStart(text[i]); {
		i--
	}
	return i
}

// stoppable is a reader that fails once its context ends.
type stoppable struct {
	ctx context.Context
	r   io.Reader
}

func (s stoppable) Read(p []byte) (int, error) {
	if s.ctx.Err() != nil {
		return 0, context.Cause(s.ctx)
	}
	return s.r.Read(p)
}
