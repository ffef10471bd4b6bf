package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/fileid"
)

// chunkBytes is how much of a file one line holds.
const chunkBytes = 96 << 10

// A userFile names a file among all users'.
type userFile struct{ user, id string }

// writeFiles writes the files that an event names, but for those that the archive has already.
func (x *exporter) writeFiles(ctx context.Context, user string, event []byte) error {
	if !bytes.Contains(event, []byte(`"images"`)) && !bytes.Contains(event, []byte(`"files"`)) {
		return nil
	}
	e, err := session.Decode(event)
	if err != nil {
		return err
	}
	for _, id := range e.FileIDs() {
		if !x.written[userFile{user, id}] {
			if err := writeFile(ctx, x.out, x.store, user, id); err != nil {
				return fmt.Errorf("file %s of event %d: %w", id, e.Seq, err)
			}
			x.written[userFile{user, id}] = true
		}
	}
	return nil
}

func writeFile(ctx context.Context, out *bufio.Writer, files session.Files, user, id string) error {
	file, content, err := files.OpenFile(ctx, user, id)
	if err != nil {
		return err
	}
	defer content.Close()
	err = writeMarker(out, marker{Type: typeFile, ID: file.ID, Name: file.Name, MIME: file.MIME, Size: file.Size})
	buffer := make([]byte, min(file.Size, chunkBytes))
	for left := file.Size; left > 0 && err == nil; left -= chunkBytes {
		chunk := buffer[:min(left, chunkBytes)]
		if _, err = io.ReadFull(content, chunk); err == nil {
			err = writeMarker(out, marker{Type: typeChunk, Value: chunk})
		}
	}
	return err
}

// file reads the file that m begins.
func (r *reader) file(user string, m marker) error {
	if m.Size < 0 || !fileid.ValidLabel(m.Name) || !fileid.ValidLabel(m.MIME) {
		return r.invalid("the file's size is negative, or its name or type is too long or holds control characters")
	}
	file := session.File{ID: m.ID, Name: m.Name, MIME: m.MIME, Size: m.Size}
	content := &chunkReader{r: r, user: user, file: file, left: file.Size, hash: sha256.New()}
	if err := r.onFile(user, file, content); err != nil {
		return err
	}
	r.files[userFile{user, file.ID}] = true
	_, err := io.Copy(io.Discard, content)
	return err
}

// A chunkReader streams a file's bytes. It ends cleanly only if they agree with the file's id.
type chunkReader struct {
	r      *reader
	user   string
	file   session.File
	left   int64
	hash   hash.Hash
	unread []byte
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if err := c.nextChunk(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *chunkReader) nextChunk() error {
	if c.left == 0 {
		if fileid.New(c.user, c.file.Name, c.file.MIME, c.hash.Sum(nil)) != c.file.ID {
			return c.r.invalid("the file that ends here is damaged, or is another user's")
		}
		return io.EOF
	}
	m, err := c.r.marker()
	if err != nil {
		return err
	}
	if m.Type != typeChunk || len(m.Value) == 0 || int64(len(m.Value)) > c.left {
		return c.r.invalid("expected a chunk of a file that has %d bytes left", c.left)
	}
	c.hash.Write(m.Value)
	c.unread, c.left = m.Value, c.left-int64(len(m.Value))
	return nil
}

// restoreFile stores a file unless the store has it.
func restoreFile(ctx context.Context, files session.Files, user string, file session.File, content io.Reader) error {
	_, own, err := files.OpenFile(ctx, user, file.ID)
	if err == nil {
		return own.Close()
	}
	if errors.Is(err, session.ErrNotFound) {
		_, err = files.PutFile(ctx, user, file.Name, file.MIME, content)
	}
	return err
}
