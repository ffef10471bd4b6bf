package search

import (
	"context"
	"io"
	"os"
	"path"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/text"
	"github.com/pulsegate/pulsegate/tools/memory"
)

// maxNoteBytes is how much of the end of a note is indexed.
const maxNoteBytes = 4 << 20

// Notes is [Index.Rank] for the memory files of a user's workspace, as they are now.
func (x *Index) Notes(ctx context.Context, workspace string, q Query) (Results, error) {
	return x.rankNotes(ctx, x.prepare(ctx, q), workspace)
}

func (x *Index) rankNotes(ctx context.Context, r *request, workspace string) (Results, error) {
	if err := x.syncNotes(ctx, r.User, workspace); err != nil {
		return Results{}, err
	}
	return x.rank(ctx, r, workspace, nil)
}

// syncNotes brings the index into line with a workspace. Files change in many ways that nothing reports, so each search looks.
func (x *Index) syncNotes(ctx context.Context, user, workspace string) error {
	return x.search(ctx, user, func(c conn) error {
		indexed, err := c.sources(ctx, `scope = $1`, int64(scopeOf(user, workspace)))
		if err != nil {
			return err
		}
		root, err := os.OpenRoot(workspace)
		if err != nil {
			return x.remove(ctx, indexed...)
		}
		defer root.Close()
		versions := findNotes(root)
		stale := slices.DeleteFunc(indexed, func(s source) bool {
			current := versions[s.name] == s.version
			if current {
				delete(versions, s.name)
			}
			return current
		})
		if err := x.remove(ctx, stale...); err != nil {
			return err
		}
		for name, version := range versions {
			if err := x.addNote(ctx, root, newSource(user, workspace, name, version)); err != nil {
				return err
			}
			signal(x.chores)
		}
		return nil
	})
}

// findNotes returns the version of each note, by its path.
func findNotes(root *os.Root) map[string]int64 {
	versions := map[string]int64{}
	for _, name := range memory.Paths(root) {
		var st unix.Stat_t
		if utf8.ValidString(name) && unix.Stat(root.Name()+"/"+name, &st) == nil {
			versions[name] = st.Ctim.Nano() ^ st.Size<<32 ^ int64(st.Ino)<<16
		}
	}
	return versions
}

func (x *Index) addNote(ctx context.Context, root *os.Root, s source) error {
	d := &document{source: s}
	d.text, d.time = readNote(root, s.name)
	return x.write(ctx, func(ctx context.Context, w *writer) error {
		if known, err := w.sources(ctx, `id = $1`, s.id); err != nil || len(known) > 0 { // another node was quicker
			return err
		}
		return w.add(ctx, d)
	})
}

// readNote returns a note's text and time: the date that its name starts with, or else that of its last change.
// A file that cannot be read, such as a link out of the workspace, is empty.
func readNote(root *os.Root, name string) (string, time.Time) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", time.Time{}
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", time.Time{}
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, max(info.Size()-maxNoteBytes, 0), maxNoteBytes))
	for _, layout := range []string{time.DateOnly, "20060102"} {
		if base := path.Base(name); len(base) > len(layout) {
			if day, err := time.Parse(layout, base[:len(layout)]); err == nil {
				return text.Decode(data), day.Add(12 * time.Hour) // that day in nearly every zone
			}
		}
	}
	return text.Decode(data), info.ModTime()
}
