package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/internal/text"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
)

// window is how many files one search reads at a time.
const window = 8

type grepArgs struct {
	Pattern    string `json:"pattern" jsonschema:"RE2 regexp"`
	Path       string `json:"path,omitempty"`
	Glob       string `json:"glob,omitempty" jsonschema:"e.g. *.go"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty" jsonschema:"lines around each match"`
}

func (a grepArgs) path() string { return a.Path }

func (r reader) grep(ctx context.Context, root *os.Root, name string, args grepArgs) (tools.Result, error) {
	m, err := compile(args)
	if err != nil {
		return tools.Result{}, err
	}
	s := search{reader: r, matcher: m, top: name}
	s.ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	if s.wanted, err = compileGlob(s.ctx, args.Glob, name); err != nil {
		return tools.Result{}, err
	}
	info, err := root.Stat(name)
	if err != nil {
		return tools.Result{}, err
	}
	if info.IsDir() {
		err = s.folder(root, name, name, inheritedRules(s.ctx, root, name))
	} else if err = regular(info); err == nil {
		err = s.file(root, name, name)
	}
	for len(s.running) > 0 {
		s.collect()
	}
	switch {
	case ctx.Err() != nil:
		return tools.Result{}, context.Cause(ctx)
	case s.ctx.Err() != nil:
		s.out.WriteString("[More lines match. Narrow the pattern, path or glob.]\n")
	case err != nil:
		return tools.Result{}, err
	case s.out.Len() == 0:
		s.out.WriteString("[No matches.]\n")
	}
	if s.failures > 0 {
		fmt.Fprintf(&s.out, "[%d could not be read, such as %.400s]\n", s.failures, s.failed)
	}
	return tools.Result{Text: s.out.String()}, nil
}

// search reads files side by side, and keeps their matches in the order in which they were started.
type search struct {
	reader
	matcher *matcher
	top     string // the file or folder that the call names
	wanted  func(path string) bool
	ctx     context.Context
	stop    context.CancelFunc // called when the result is full
	running []chan found

	out      strings.Builder
	failures int
	failed   string // the first path that could not be read, and why
}

type found struct {
	path  string
	lines []string
	err   error
}

// file starts on the file that has a name in dir, and a path in the workspace.
func (s *search) file(dir *os.Root, name, path string) error {
	if len(s.running) == window {
		s.collect()
	}
	f, _, err := openFile(dir, name)
	if err != nil {
		return err
	}
	done := make(chan found, 1)
	s.running = append(s.running, done)
	go func() {
		lines, err := s.scan(f, path)
		f.Close()
		done <- found{path, lines, err}
	}()
	return nil
}

// scan returns what is shown of a file.
func (s *search) scan(f *os.File, path string) ([]string, error) {
	head, err := readHead(f)
	switch {
	case err != nil:
		return nil, err
	case document.Is(path, head):
		return s.scanDocument(f, path)
	case utf8.Valid(head):
		return s.matcher.scan(s.ctx, f, printable(path)) // faster than through a decoder
	default:
		return s.matcher.scan(s.ctx, text.NewReader(f, text.UTF8), printable(path))
	}
}

func (s *search) scanDocument(f *os.File, path string) (lines []string, _ error) {
	size, scans := 0, 0
	for p, err := range s.documents.Pages(s.ctx, f, document.Options{}) {
		if err != nil {
			return lines, err
		}
		more, err := s.matcher.scan(s.ctx, strings.NewReader(p.Text), fmt.Sprintf("%s:page=%d", printable(path), p.Number))
		lines = append(lines, more...)
		if size += len(strings.Join(more, "")); size > pageBytes || err != nil {
			return lines, err
		}
		if p.Scanned {
			scans++
		}
	}
	if scans > 0 {
		return lines, fmt.Errorf("%d of its pages are scans, which only read_file shows", scans)
	}
	return lines, nil
}

// collect waits for the oldest file.
func (s *search) collect() {
	f := <-s.running[0]
	s.running = s.running[1:]
	if f.err != nil && (f.path == s.top || !errors.Is(f.err, errBinary)) { // a folder's binary files are not worth a word
		s.skip(f.path, f.err)
	}
	for _, line := range f.lines {
		if s.out.Len()+len(line) > pageBytes {
			s.stop()
		}
		if s.ctx.Err() != nil {
			return
		}
		s.out.WriteString(line)
	}
}

// skip notes a path that could not be read.
func (s *search) skip(path string, err error) {
	if s.ctx.Err() != nil {
		return
	}
	if s.failures++; s.failures == 1 {
		s.failed = fmt.Sprintf("%.200s: %v", printable(path), withoutCall(err))
	}
}
