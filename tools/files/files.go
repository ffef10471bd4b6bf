// Package files holds the tools that read, change and search a workspace.
//
// Every access goes through an [os.Root], so no path or link leads out of the
// workspace, not even one that changes during a call.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
)

const (
	pageBytes = 28_000 // of text in a result, not counting a closing note
	maxPath   = 4096
	maxLinks  = 40 // followed in one path
	bom       = "\ufeff"
)

// Tools returns read_file, write_file, edit_file, list_dir and grep.
func Tools(documents document.Reader) []tools.Tool {
	return []tools.Tool{
		concurrent(defineReading("read_file", "Read text, an image, PDF, DOCX, XLSX or PPTX. Paths are relative to the workspace.", documents, reader.readFile)),
		define("write_file", "Create or replace a file, with its folders.", writeFile),
		define("edit_file", "Replace old, which must occur exactly once in the file, with new.", editFile),
		concurrent(define("list_dir", "List a folder.", listDir)),
		concurrent(defineReading("grep", "Search files and documents by line. Skips git-ignored files.", documents, reader.grep)),
	}
}

// reader has the tools that look into files.
type reader struct{ documents document.Reader }

func concurrent(t tools.Tool) tools.Tool {
	t.Concurrent = true
	return t
}

// place is the argument that all the tools share.
type place interface{ path() string }

// define makes a tool that works on one path, which run gets as a name in the
// workspace with no link in it.
func define[A place](tool, description string, run func(ctx context.Context, root *os.Root, name string, args A) (tools.Result, error)) tools.Tool {
	return tools.NewRich(tool, description, func(ctx context.Context, call tools.Call, args A) (tools.Result, error) {
		return at(call, args, func(root *os.Root, name string) (tools.Result, error) { return run(ctx, root, name, args) })
	})
}

// defineReading is define for a tool that reads documents, which it does for the calling user.
func defineReading[A place](tool, description string, documents document.Reader, run func(reader, context.Context, *os.Root, string, A) (tools.Result, error)) tools.Tool {
	return tools.NewRich(tool, description, func(ctx context.Context, call tools.Call, args A) (tools.Result, error) {
		r := reader{documents.For(call.Session.User)}
		return at(call, args, func(root *os.Root, name string) (tools.Result, error) { return run(r, ctx, root, name, args) })
	})
}

// at resolves a call's path for run, and puts it before an error.
func at(call tools.Call, args place, run func(root *os.Root, name string) (tools.Result, error)) (result tools.Result, _ error) {
	root, err := os.OpenRoot(call.Workspace)
	if err != nil {
		return result, err
	}
	defer root.Close()
	name, err := resolve(root, args.path())
	if err == nil {
		result, err = run(root, name)
	}
	if err != nil {
		return result, fmt.Errorf("%.200s: %w", filepath.Clean(args.path()), withoutCall(err))
	}
	return result, nil
}

// withoutCall drops the name of a system call, which is of no use to a model.
func withoutCall(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// unexpanded matches the start of a path that is meant for a shell, a browser or Windows.
var unexpanded = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(~$|~[\w.-]*/|\$\{?[A-Z_]+\}?(/|$)|%\w+%[/\\]|[A-Za-z]:[/\\]|[a-z]+://)`)
})

// resolve follows the links in a path, whose end need not exist. [os.Root]
// would refuse an absolute link that stays inside, and rename over a link.
func resolve(root *os.Root, path string) (string, error) {
	if len(path) > maxPath {
		return "", syscall.ENAMETOOLONG
	}
	if unexpanded().MatchString(path) {
		return "", errors.New("~, variables, drives and URLs are not expanded; give a path in the workspace, or put ./ before such a name")
	}
	for range maxLinks {
		name, err := local(root.Name(), path)
		if err != nil {
			return "", err
		}
		if path = followFirstLink(root, name); path == "" {
			return name, nil
		}
	}
	return "", syscall.ELOOP
}

// followFirstLink returns name with its first link replaced, or "" if it has none.
func followFirstLink(root *os.Root, name string) string {
	for dir, rest := ".", name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		target, err := root.Readlink(filepath.Join(dir, part))
		switch {
		case errors.Is(err, syscall.EINVAL): // not a link
			dir = filepath.Join(dir, part)
		case err != nil:
			return ""
		case filepath.IsAbs(target):
			return filepath.Join(target, rest)
		default:
			return filepath.Join(dir, target, rest)
		}
	}
	return ""
}

// local makes a path relative to the workspace, which may itself lie behind a link.
func local(workspace, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	if name, err := filepath.Rel(workspace, path); err == nil && filepath.IsLocal(name) {
		return name, nil
	}
	if name, err := filepath.Rel(realPath(workspace), path); err == nil && filepath.IsLocal(name) {
		return name, nil
	}
	return "", errors.New("outside the workspace")
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// openFile opens a regular file. It does not wait even if a FIFO has just taken the file's place.
func openFile(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = regular(info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func regular(info fs.FileInfo) error {
	if info.Mode().IsRegular() {
		return nil
	}
	return fmt.Errorf("a %s, not a regular file", kind(info.Mode()))
}

// kind names what is not a regular file.
func kind(mode fs.FileMode) string {
	switch mode.Type() {
	case fs.ModeDir:
		return "folder"
	case fs.ModeNamedPipe:
		return "named pipe"
	case fs.ModeSocket:
		return "socket"
	default:
		return "device"
	}
}

func textf(format string, args ...any) tools.Result {
	return tools.Result{Text: fmt.Sprintf(format, args...)}
}

// valid returns text as UTF-8, no longer than it was. If that lost anything, the note follows it.
func valid(text []byte, note string) string {
	if utf8.Valid(text) {
		return string(text)
	}
	return strings.ToValidUTF8(string(text), "?") + note
}
