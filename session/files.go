package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// ErrNotFound marks a file, or anything else that a caller names, which its user does not have.
var ErrNotFound = errors.New("not found")

// File describes stored bytes. Its ID follows from its user, name, type and
// bytes, so it is the same in every store, and the file never changes.
type File struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	MIME string `json:"mime"`
	Size int64  `json:"size"`
}

// Path is where an attached file lies in a workspace. Each has a folder of its own, so that equal names do not clash.
func (f File) Path() string { return fmt.Sprintf("uploads/%.8s/%s", f.ID, f.Name) }

// Files keeps what is too large for a log. Events name files by their ids.
//
// A file lives while an event of one of its user's sessions names it. Each PutFile
// or KeepFile also keeps it until one more event names it, or for a day.
// The same bytes of one user are stored once, and users share nothing.
type Files interface {
	// PutFile streams r into the store, and returns once it is on disk. If it
	// fails, nothing is kept. Limiting the size is up to the caller. name and
	// mime are each at most 255 bytes of UTF-8 with no control characters.
	PutFile(ctx context.Context, user, name, mime string, r io.Reader) (File, error)
	// KeepFile does what a second PutFile of a file would, without its bytes.
	// It returns [ErrNotFound] if the user has no such file.
	KeepFile(ctx context.Context, user, id string) (File, error)
	// OpenFile streams a file for as long as ctx lasts. It returns [ErrNotFound]
	// if the user has no such file, and so does Read if it is removed meanwhile.
	OpenFile(ctx context.Context, user, id string) (File, io.ReadCloser, error)
}

// FileIDs returns the ids of the files that e names, sorted, and each once.
func (e *Event) FileIDs() (ids []string) {
	add := func(images []Image, files []File) {
		for _, file := range files {
			ids = append(ids, file.ID)
		}
		for _, image := range images {
			if image.File != "" {
				ids = append(ids, image.File)
			}
		}
	}
	add(e.Images, e.Files)
	if e.Options != nil {
		for _, m := range e.Options.History {
			if m != nil {
				add(m.Images, m.Files)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// CopyFile stores a file of one user for another.
func CopyFile(ctx context.Context, files Files, from, to, id string) (File, error) {
	file, content, err := files.OpenFile(ctx, from, id)
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	return files.PutFile(ctx, to, file.Name, file.MIME, content)
}
