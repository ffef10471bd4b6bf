package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/tools"
)

const maxDepth = 20

type listArgs struct {
	Path   string `json:"path,omitempty"`
	Depth  int    `json:"depth,omitempty" jsonschema:"levels, default 1"`
	Offset int    `json:"offset,omitempty" jsonschema:"first entry, from 1"`
}

func (a listArgs) path() string { return a.Path }

func listDir(ctx context.Context, root *os.Root, name string, args listArgs) (tools.Result, error) {
	l := listing{root: root, start: name, first: max(args.Offset, 1)}
	err := l.folder(ctx, ".", min(args.Depth, maxDepth), inheritedRules(ctx, root, name))
	switch {
	case err != nil:
		return tools.Result{}, err
	case l.count == 0:
		return textf("[An empty folder.]"), nil
	case l.first > l.count:
		return tools.Result{}, fmt.Errorf("offset %d is past the last entry, %d", args.Offset, l.count)
	case l.next > 0:
		fmt.Fprintf(&l.out, "[%d more: offset=%d]", l.count-l.next+1, l.next)
	}
	return tools.Result{Text: l.out.String()}, nil
}

// listing counts the entries below start, and keeps a page of them.
type listing struct {
	root        *os.Root
	start       string
	first, next int // the page's first entry, and the first that did not fit
	count       int
	out         strings.Builder
}

// folder lists dir, a path from the start. It enters no folder that grep would skip.
func (l *listing) folder(ctx context.Context, dir string, depth int, rules []rule) error {
	at := filepath.Join(l.start, dir)
	entries, err := readFolder(ctx, l.root, at)
	if err != nil {
		return err
	}
	if depth > 1 {
		rules = append(rules, readRules(l.root, filepath.Join(at, ".gitignore"), at)...)
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		enter := depth > 1 && entry.IsDir()
		if enter && skipped(ctx, rules, filepath.Join(at, entry.Name()), true) {
			l.add(printable(name) + "/ (ignored; not entered)")
			continue
		}
		l.add(printable(name) + describe(l.root, at, entry))
		if enter && l.folder(ctx, name, depth-1, rules) != nil {
			l.add(printable(name) + "/ (could not be read)")
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (l *listing) add(line string) {
	l.count++
	switch {
	case l.count < l.first || l.next > 0:
	case l.out.Len()+len(line) >= pageBytes:
		l.next = l.count
	default:
		l.out.WriteString(line + "\n")
	}
}

// describe returns what follows an entry's name. It is empty for one that has just gone.
func describe(root *os.Root, dir string, entry fs.DirEntry) string {
	switch entry.Type() {
	case fs.ModeDir:
		return "/"
	case fs.ModeSymlink:
		if target, err := root.Readlink(filepath.Join(dir, entry.Name())); err == nil {
			return " -> " + printable(target)
		}
	case 0:
		if info, err := entry.Info(); err == nil {
			return fmt.Sprintf(" (%d bytes)", info.Size())
		}
	default:
		return " (" + kind(entry.Type()) + ")"
	}
	return ""
}

// printable quotes a name that would not be one line of text.
func printable(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// readFolder returns a folder's entries in the order of their names.
func readFolder(ctx context.Context, root *os.Root, name string) ([]fs.DirEntry, error) {
	dir, err := openFolder(root, name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var entries []fs.DirEntry
	for ctx.Err() == nil {
		batch, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, batch...)
	}
	return nil, context.Cause(ctx)
}

func openFolder(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}
