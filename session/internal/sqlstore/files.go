package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/fileid"
)

const (
	// chunkBytes is how much of a file one write or read carries.
	chunkBytes = 128 << 10
	// claimLasts is how long a file is kept for the event that is to name it.
	claimLasts = 24 * time.Hour
	// uploadLasts is how long after its last chunk an upload counts as broken off.
	uploadLasts = time.Hour
)

// Statements on files that a migration shares with a store's own writes.
const (
	InsertChunk  = `INSERT INTO chunks (blob, start, data) VALUES ($1, $2, $3)`
	BlobWithHash = `SELECT blob FROM files WHERE user_name = $1 AND hash = $2 LIMIT 1`
	InsertFile   = `INSERT INTO files (id, user_name, name, mime, size, hash, blob) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`
	UseFile      = `INSERT INTO file_uses (session, file, seq) VALUES ($1, $2, $3) ON CONFLICT (session, file) DO UPDATE SET seq = excluded.seq`
)

var errNoFile = fmt.Errorf("%w: there is no such file", session.ErrNotFound)

// ErrMissingFile refuses a batch that names a file which its user does not have.
var ErrMissingFile = fmt.Errorf("%w: %w", session.ErrInvalid, errNoFile)

// Chunk is a piece of a blob, which is the bytes of one or more files of one user.
type Chunk struct {
	Blob, Start int64
	Data        []byte
	Expires     int64 // when the blob is removed, unless another chunk or its file follows
}

// Upload is a file whose chunks are all stored.
type Upload struct {
	session.File
	User    string
	Hash    []byte
	Blob    int64
	Expires int64 // of the claim that keeps the file until an event names it
}

// FileWriter is a database's writes of files. Each is one short commit. The first
// two return [session.ErrConflict] if the blob's removal has begun.
type FileWriter interface {
	// PutChunk stores a chunk. The one at 0 begins a loose blob.
	PutChunk(ctx context.Context, c Chunk) error
	// AddFile stores a file and a claim on it. If the user has those bytes already, it gives up the blob, which need not exist.
	AddFile(ctx context.Context, u Upload) error
	// GiveUpBlob has a loose blob expire.
	GiveUpBlob(ctx context.Context, blob int64) error
}

// Files implements [session.Files].
type Files struct {
	query   Query
	writer  FileWriter
	janitor *Janitor
}

// NewFiles returns the files of a database.
func NewFiles(query Query, writer FileWriter, janitor *Janitor) Files {
	return Files{query, writer, janitor}
}

// PutFile implements [session.Files].
func (f Files) PutFile(ctx context.Context, user, name, mime string, r io.Reader) (session.File, error) {
	if !fileid.ValidLabel(name) || !fileid.ValidLabel(mime) {
		return session.File{}, fmt.Errorf("%w: a file's name and type are each at most %d bytes of UTF-8 with no control characters",
			session.ErrInvalid, fileid.MaxLabel)
	}
	defer f.janitor.Wake() // for the chunks of a failed upload, or of a second copy
	u := Upload{File: session.File{Name: name, MIME: mime}, User: user, Blob: rand.Int64()}
	err := f.upload(ctx, &u, r)
	if err == nil {
		return u.File, nil
	}
	_ = f.writer.GiveUpBlob(context.WithoutCancel(ctx), u.Blob) // if this fails too, the blob expires by itself
	if errors.Is(err, session.ErrConflict) {
		err = errors.New("it stood still for an hour")
	}
	return session.File{}, fmt.Errorf("storing a file: %w", err)
}

func (f Files) upload(ctx context.Context, u *Upload, r io.Reader) error {
	hash, buffer := sha256.New(), make([]byte, chunkBytes)
	for more := true; more; {
		n, err := fill(buffer, r)
		if more = err == nil; !more && err != io.EOF { //nolint:errorlint // only EOF itself is a clean end
			return err
		}
		if n == 0 && u.Size > 0 {
			break
		}
		chunk := Chunk{Blob: u.Blob, Start: u.Size, Data: buffer[:n], Expires: time.Now().Add(uploadLasts).UnixMilli()}
		if err := f.writer.PutChunk(ctx, chunk); err != nil {
			return err
		}
		hash.Write(chunk.Data)
		u.Size += int64(n)
	}
	u.Hash, u.Expires = hash.Sum(nil), time.Now().Add(claimLasts).UnixMilli()
	u.ID = fileid.New(u.User, u.Name, u.MIME, u.Hash)
	return f.writer.AddFile(ctx, *u)
}

// fill reads until buffer is full or r fails. With [io.ReadFull], a short last
// chunk could not be told from the io.ErrUnexpectedEOF of a request that broke off.
func fill(buffer []byte, r io.Reader) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

// KeepFile implements [session.Files].
func (f Files) KeepFile(ctx context.Context, user, id string) (session.File, error) {
	u, err := f.find(ctx, user, id)
	if err != nil {
		return session.File{}, err
	}
	// An upload with no chunks succeeds only while the user has those bytes.
	u.Blob, u.Expires = rand.Int64(), time.Now().Add(claimLasts).UnixMilli()
	if err = f.writer.AddFile(ctx, u); errors.Is(err, session.ErrConflict) {
		err = errNoFile
	}
	return u.File, err
}

// OpenFile implements [session.Files].
func (f Files) OpenFile(ctx context.Context, user, id string) (session.File, io.ReadCloser, error) {
	u, err := f.find(ctx, user, id)
	if err != nil {
		return session.File{}, nil, err
	}
	return u.File, io.NopCloser(&blobReader{ctx: ctx, query: f.query, blob: u.Blob, size: u.Size}), nil
}

func (f Files) find(ctx context.Context, user, id string) (Upload, error) {
	if !fileid.Valid(id) {
		return Upload{}, errNoFile
	}
	found, err := Collect(ctx, f.query, func(row Row) (u Upload, err error) {
		err = row.Scan(&u.ID, &u.User, &u.Name, &u.MIME, &u.Size, &u.Hash, &u.Blob)
		return u, err
	}, `SELECT id, user_name, name, mime, size, hash, blob FROM files WHERE id = $1 AND user_name = $2`, id, user)
	if len(found) == 0 {
		return Upload{}, cmp.Or(err, errNoFile)
	}
	return found[0], nil
}

// A blobReader holds one chunk and no connection, so a slow download holds up nobody.
type blobReader struct {
	ctx              context.Context
	query            Query
	blob, size, next int64
	unread           []byte
}

func (r *blobReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next >= r.size {
			return 0, io.EOF
		}
		found, err := Collect(r.ctx, r.query, ScanValue[[]byte], `SELECT data FROM chunks WHERE blob = $1 AND start = $2`, r.blob, r.next)
		if err != nil {
			return 0, err
		}
		if len(found) == 0 || len(found[0]) == 0 {
			return 0, errNoFile
		}
		r.unread = found[0]
		r.next += int64(len(r.unread))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// FileUse says that an event names a file.
type FileUse struct {
	File string
	Seq  int64
}

// FileUses returns the uses of files by a batch's events, in order.
func FileUses(b *session.Batch) (uses []FileUse) {
	for _, e := range b.Events {
		for _, id := range e.FileIDs() {
			uses = append(uses, FileUse{id, e.Seq})
		}
	}
	return uses
}
