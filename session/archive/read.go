package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/format1"
)

// maxSeq is the largest whole number that every JSON reader holds exactly.
const maxSeq = 1 << 53

// events yields a session's events, each of them checked.
type events = iter.Seq2[*session.Event, error]

// visitor takes the parts of an archive. onSession must use up its events unless it fails.
type visitor struct {
	onSession func(head session.Head, log events) error
	onFile    func(user string, file session.File, content io.Reader) error // before the event that names it is yielded
	onRecord  func(r session.Record) error
}

type reader struct {
	visitor
	kinds  *format1.Kinds
	format int
	lines  *bufio.Scanner
	line   int
	seen   map[session.Key]bool
	files  map[userFile]bool
}

// walk reads an archive up to its first fault, which is a [session.ErrInvalid] that names the line.
// It gives format 1 in the present form. kinds learns from such an archive, so a second walk has them right.
func walk(source io.Reader, kinds *format1.Kinds, v visitor) error {
	r := &reader{visitor: v, kinds: kinds, lines: bufio.NewScanner(source), seen: map[session.Key]bool{}, files: map[userFile]bool{}}
	r.lines.Buffer(make([]byte, 64<<10), maxLine)
	switch m, err := r.marker(); {
	case err != nil:
		return err
	case m.Type != typeArchive:
		return r.invalid("this is not the start of an export")
	case m.Format < 1 || m.Format > format:
		return r.invalid("the export has format %d, and this version reads formats 1 to %d", m.Format, format)
	default:
		r.format = m.Format
	}
	for {
		m, err := r.marker()
		switch {
		case err != nil:
		case m.Type == typeSession:
			err = r.session(m)
		case m.Type == typeRecord:
			err = r.record(m)
		case m.Type != typeEnd:
			err = r.invalid("expected a session, a record or the end, but found the type %q", session.Excerpt(m.Type, 40))
		case r.scan():
			err = r.invalid("there is more after the end of the export")
		default:
			return r.failure()
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) invalid(format string, args ...any) error {
	return fmt.Errorf("%w: line %d: %s", session.ErrInvalid, r.line, fmt.Sprintf(format, args...))
}

// scan moves to the next line that is not blank.
func (r *reader) scan() bool {
	for r.line++; r.lines.Scan(); r.line++ {
		if len(bytes.TrimSpace(r.lines.Bytes())) > 0 {
			return true
		}
	}
	return false
}

func (r *reader) failure() error {
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		return r.invalid("it is longer than %d MiB", maxLine>>20)
	}
	return r.lines.Err()
}

// next returns a line of valid JSON, which lasts until the next call.
func (r *reader) next() ([]byte, error) {
	if !r.scan() {
		return nil, cmp.Or(r.failure(), r.invalid("the file ends before the export does"))
	}
	line := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF")))
	if !utf8.Valid(line) || !json.Valid(line) {
		return nil, r.invalid("this is not a whole JSON value in UTF-8")
	}
	return line, nil
}

func (r *reader) marker() (m marker, err error) {
	line, err := r.next()
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return m, r.invalid("%v", err)
	}
	return m, nil
}

func (r *reader) record(m marker) error {
	if m.Name == "" || len(m.Name) > 1024 || strings.Contains(m.Name, "\x00") || !portable(m.Name) {
		return r.invalid("no record named %q can be imported", session.Excerpt(m.Name, 40))
	}
	return r.onRecord(session.Record{Name: m.Name, Value: append([]byte{}, m.Value...)})
}

func (r *reader) session(m marker) error {
	head := session.Head{Key: session.Key{User: m.User, Name: m.Name}, Kind: m.Kind, Parent: m.Parent, Agent: m.Agent, Title: m.Title, Seq: m.Seq}
	if r.format == 1 {
		head.Kind, head.Parent = r.kinds.Of(head.Key)
	}
	_, kindErr := session.ParseKind(string(head.Kind))
	switch {
	case cmp.Or(head.Key.Validate(), session.ValidateID(m.User), session.ValidateID(m.Agent), session.ValidateID(m.Parent)) != nil:
		return r.invalid("the session's name, user, agent or parent is missing, too long, or holds control characters")
	case kindErr != nil:
		return r.invalid("there is no kind of session named %q", session.Excerpt(string(m.Kind), 40))
	case len(m.Title) > 1024 || strings.Contains(m.Title, "\x00"):
		return r.invalid("the session's title is too long or holds a NUL")
	case m.Seq < 1 || m.Seq > maxSeq:
		return r.invalid("the session needs the seq of its last event")
	case r.seen[head.Key]:
		return r.invalid("session %q comes twice", head.Key)
	}
	r.seen[head.Key] = true
	return r.onSession(head, func(yield func(*session.Event, error) bool) {
		for last := int64(0); last < head.Seq; {
			e, err := r.event(head.Key, last, head.Seq)
			if !yield(e, err) || err != nil {
				return
			}
			last = e.Seq
		}
	})
}
