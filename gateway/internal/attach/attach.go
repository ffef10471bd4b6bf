// Package attach is all that happens to a file between a person and an agent,
// on every way in: it is stored, heard or looked at, put in the workspace, and sent back.
package attach

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/document"
)

const (
	// MaxFiles is how many files a message takes.
	MaxFiles = 20

	maxName    = 255 // bytes, as on most file systems
	sniffBytes = 4096
)

// ErrTooLarge marks a file that is over the limit.
var ErrTooLarge = errors.New("too large")

// Service handles files under one config.
type Service struct {
	Store         session.Store
	MaxSize       int64 // of a file, in bytes
	Documents     document.Reader
	Transcription *Transcription // nil if there is none
}

// Put streams a user's file into the store. If it fails, nothing is kept. The file's
// type follows from its bytes, but for a sender's word that it is audio: a
// recording often comes in a container for video.
func (s Service) Put(ctx context.Context, user, name, claimedType string, content io.Reader) (session.File, error) {
	if err := checkName(name); err != nil {
		return session.File{}, err
	}
	source := &limited{r: content, left: s.MaxSize, tooLarge: s.tooLarge(name)}
	buffered := bufio.NewReaderSize(source, sniffBytes)
	head, _ := buffered.Peek(sniffBytes) // source repeats an error
	media, _, _ := mime.ParseMediaType(claimedType)
	if !isAudio(media) || len(media) > maxName {
		media, _, _ = strings.Cut(mimetype.Detect(head).String(), ";")
	}
	file, err := s.Store.PutFile(ctx, user, name, media, buffered)
	if source.err != nil {
		return session.File{}, source.err
	}
	return file, err
}

// CheckSize refuses a file whose size is known before its bytes are fetched.
func (s Service) CheckSize(name string, size int64) error {
	if size > s.MaxSize {
		return s.tooLarge(name)
	}
	return nil
}

func (s Service) tooLarge(name string) error {
	return fmt.Errorf("%w: %.100q has more than %d MB, which max_file_mb allows", ErrTooLarge, name, s.MaxSize>>20)
}

func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fmt.Errorf("%w: a file needs a name", session.ErrInvalid)
	case name == "." || name == ".." || strings.ContainsAny(name, `/\`):
		return fmt.Errorf("%w: %.100q is a path; a file's name has no folders", session.ErrInvalid, name)
	case len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: a file's name is at most %d bytes of UTF-8, with no control characters", session.ErrInvalid, maxName)
	}
	return nil
}

func isAudio(media string) bool { return strings.HasPrefix(media, "audio/") }

// limited is a file's source. It fails for good once the file is too large or breaks off.
type limited struct {
	r        io.Reader
	left     int64
	tooLarge error
	err      error
}

func (l *limited) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.r.Read(p)
	switch l.left -= int64(n); {
	case l.left < 0:
		l.err = l.tooLarge
	case err != nil && !errors.Is(err, io.EOF):
		// Not wrapped, so that nobody takes io.ErrUnexpectedEOF for the file's end.
		l.err = fmt.Errorf("%w: the file broke off: %s", session.ErrInvalid, err.Error())
	default:
		return n, err
	}
	return 0, l.err
}
