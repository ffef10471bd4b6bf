package migrate

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// transfer is one file or link to make in a workspace.
type transfer struct {
	from      string
	workspace string
	name      string // in the workspace
	link      string // its target, if it is a link
}

// planFolder adds the files of a folder that the workspace lacks.
func (p *Plan) planFolder(f folder, workspace string) error {
	from, err := filepath.EvalSymlinks(f.from)
	if errors.Is(err, fs.ErrNotExist) {
		if f.to == "" {
			p.leave("The workspace %s, which is missing.", f.from)
		}
		return nil
	} else if err != nil {
		return err
	}
	if inside(from, workspace) {
		p.leave("No copy of %s is made, since the agent's workspace is there already.", from)
		return nil
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		below, _ := filepath.Rel(from, path)
		t := transfer{from: path, workspace: workspace, name: filepath.Join(f.to, below)}
		switch {
		case err != nil:
			p.leave("%v.", err)
		case slices.Contains(f.except, below) || below == ".git":
			return skip(entry)
		case slices.Contains(f.disabled, entry.Name()) && strings.HasPrefix(t.name, "skills/"):
			p.leave("The skill %s, which is switched off.", entry.Name())
			return skip(entry)
		case entry.Type() == fs.ModeSymlink:
			p.planLink(t, from)
		case entry.Type().IsRegular():
			p.planFile(t)
		case !entry.IsDir():
			p.leave("%s, which is not a regular file.", path)
		}
		return nil
	})
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// planLink keeps a link that stays inside the folder, as a relative one. Tools follow no other.
func (p *Plan) planLink(t transfer, folder string) {
	target, err := filepath.EvalSymlinks(t.from)
	if err != nil || !inside(folder, target) {
		p.leave("%s, a link that leads out of the folder or nowhere. Copy what it names into the workspace.", t.from)
		return
	}
	t.link, _ = filepath.Rel(filepath.Dir(t.from), target)
	p.planFile(t)
}

func (p *Plan) planFile(t transfer) {
	to := filepath.Join(t.workspace, t.name)
	_, err := os.Lstat(to)
	switch {
	case p.planned[to]:
		p.leave("%s, since another file takes its place.", t.from)
	case errors.Is(err, fs.ErrNotExist):
		p.transfers, p.planned[to] = append(p.transfers, t), true
	case t.link == "" && !sameContent(t.from, to):
		p.leave("%s, since %s exists and differs.", t.from, to)
	}
}

func sameContent(a, b string) bool {
	sum := func(path string) []byte {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer f.Close()
		hash := sha256.New()
		_, _ = io.Copy(hash, f) // a part of a file differs from the whole
		return hash.Sum(nil)
	}
	first := sum(a)
	return first != nil && bytes.Equal(first, sum(b))
}

// inside reports whether path is dir or lies below it, also by way of links.
func inside(dir, path string) bool {
	info, err := os.Stat(dir)
	for ; err == nil; path = filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if other, err := os.Stat(path); err == nil && os.SameFile(info, other) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}

// do makes the file. It follows no link out of the workspace, where an agent may have left one.
func (t transfer) do() error {
	if err := os.MkdirAll(t.workspace, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(t.workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(t.name), 0o777); err != nil {
		return err
	}
	if t.link != "" {
		return root.Symlink(t.link, t.name)
	}
	return copyInto(root, t.name, t.from)
}

func copyFile(from, to string) error {
	root, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer root.Close()
	return copyInto(root, filepath.Base(to), from)
}

// copyInto makes a new file with the content, permissions and time of another, or none at all.
func copyInto(root *os.Root, name, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err = errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return root.Chtimes(name, info.ModTime(), info.ModTime())
}
