package tools

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
)

const (
	// MaxOutput is the most bytes of a result that the model is shown.
	MaxOutput = 32 << 10
	// MaxSpill is the most bytes of one long output that are kept in a file.
	MaxSpill = 10 << 20
	// ScratchDir is the folder of a workspace that holds the tools' own files. Git ignores it.
	ScratchDir = ".pulsegate"

	endSize      = MaxOutput/2 - 1<<10 // leaves room for a few lines about the output
	spillFolder  = "output"
	spillPattern = "output-*.txt"
	spillAge     = 24 * time.Hour
	spillTotal   = 100 << 20 // bytes in a workspace
	spillCount   = 200       // files in a workspace
)

// Output collects text of any length in bounded memory. Of a long one it keeps
// both ends, and saves the first [MaxSpill] bytes in the workspace. It is safe
// for concurrent use.
type Output struct {
	workspace string
	session   session.Key

	mu         sync.Mutex
	head, tail []byte
	size       int64
	file       *os.File // nil while the output is short
	name       string   // of file, in the workspace
	fileErr    error
	closed     bool
}

// NewOutput returns an empty Output, which touches no file until it grows long.
func (c Call) NewOutput() *Output { return &Output{workspace: c.Workspace, session: c.Session} }

// Bound returns text as valid UTF-8 of at most [MaxOutput] bytes, cut as by an
// [Output]. It leaves alone the text of an Output with up to 1 kB added.
func (c Call) Bound(text string) string {
	if len(text) <= MaxOutput {
		return validText(text)
	}
	o := c.NewOutput()
	_, _ = io.WriteString(o, text)
	o.Close()
	return o.String()
}

// Write never fails: if the file cannot be written, the text says so.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil || o.size+int64(len(p)) > 2*endSize {
		o.spill(p)
	}
	o.size += int64(len(p))
	n := min(len(p), endSize-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, last(p[n:], endSize)...)
	if len(o.tail) > 2*endSize {
		o.tail = append(o.tail[:0], last(o.tail, endSize)...)
	}
	return len(p), nil
}

func (o *Output) spill(p []byte) {
	if o.file == nil && o.fileErr == nil {
		if o.fileErr = o.createFile(); o.fileErr == nil {
			_, o.fileErr = o.file.Write(slices.Concat(o.head, o.tail))
		}
	}
	if room := MaxSpill - o.size; room > 0 && o.fileErr == nil {
		_, o.fileErr = o.file.Write(p[:min(int64(len(p)), room)])
	}
}

func (o *Output) createFile() error {
	dir, err := OpenScratch(o.workspace, spillFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	pruneSpills(dir)
	name := spillName(o.session, strings.ToLower(rand.Text()[:10]))
	o.name = path.Join(ScratchDir, spillFolder, name)
	o.file, err = dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

// Close releases the file after the last write. The text can still be read.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.file != nil {
		o.fileErr = cmp.Or(o.fileErr, o.file.Close())
		o.file = nil
	}
}

// String returns the output so far as valid UTF-8: all of it, or its ends
// around a line that says where the rest is.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size <= 2*endSize {
		return validText(string(o.head) + string(o.tail))
	}
	return validText(fmt.Sprintf("%s\n[… the middle of %d bytes is left out; %s …]\n%s",
		o.head, o.size, o.whereabouts(), fromRune(last(o.tail, endSize))))
}

// Recent returns the last 2 kB of the output so far, as valid UTF-8. If there is more, it says where that is saved.
func (o *Output) Recent() string {
	const size = 2 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	recent := validText(string(fromRune(last(slices.Concat(last(o.head, size), last(o.tail, size)), size))))
	if o.size <= size {
		return recent
	}
	if !o.closed {
		o.spill(nil)
	}
	return fmt.Sprintf("[… the end of %d bytes; %s …]\n%s", o.size, o.whereabouts(), recent)
}

// whereabouts tells how to read the whole output.
func (o *Output) whereabouts() string {
	switch {
	case o.fileErr != nil:
		return fmt.Sprintf("it could not be saved: %.200s", o.fileErr)
	case o.name == "":
		return "the result has all of it"
	case o.size > MaxSpill:
		return fmt.Sprintf("read_file %s has the first %d MB", o.name, MaxSpill>>20)
	}
	return "read_file " + o.name + " has all of it"
}

// validText never makes text longer, so limits in bytes still hold.
func validText(text string) string { return strings.ToValidUTF8(text, "?") }

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

// fromRune drops what a cut has left of the first character.
func fromRune(p []byte) []byte {
	for i := 1; i < utf8.UTFMax && len(p) > 0 && !utf8.RuneStart(p[0]); i++ {
		p = p[1:]
	}
	return p
}

// OpenScratch opens the named folder in a workspace's [ScratchDir], making it
// if need be. No symbolic link can lead it out of the workspace.
func OpenScratch(workspace, name string) (*os.Root, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name = path.Join(ScratchDir, name)
	if err := root.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	if err := WriteNew(root, path.Join(ScratchDir, ".gitignore"), "*\n"); err != nil {
		return nil, err
	}
	return root.OpenRoot(name)
}

// WriteNew writes a file unless something of that name exists.
func WriteNew(dir *os.Root, name, content string) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// spillName tells whose output a file holds, so that it can go with its session.
func spillName(key session.Key, unique string) string {
	sum := sha256.Sum256([]byte(key.String()))
	return fmt.Sprintf("output-%x-%s.txt", sum[:6], unique)
}

// RemoveOutput removes the long outputs that a session's calls have saved in a workspace.
func RemoveOutput(workspace string, key session.Key) error {
	root, err := os.OpenRoot(workspace)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	names, err := fs.Glob(root.FS(), path.Join(ScratchDir, spillFolder, spillName(key, "*")))
	for _, name := range names {
		err = errors.Join(err, root.RemoveAll(name))
	}
	return err
}

// pruneSpills makes room for one more file. What it fails to remove is tried again next time.
func pruneSpills(dir *os.Root) {
	names, _ := fs.Glob(dir.FS(), spillPattern)
	var files []fs.FileInfo
	for _, name := range names {
		if info, err := dir.Lstat(name); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := int64(MaxSpill)
	for i, file := range files {
		if total += file.Size(); total > spillTotal || i+1 >= spillCount || time.Since(file.ModTime()) > spillAge {
			_ = dir.Remove(file.Name())
		}
	}
}
