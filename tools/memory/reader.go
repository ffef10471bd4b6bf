package memory

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pulsegate/pulsegate/internal/text"
)

var errOutside = errors.New("it is a link that is absolute or leaves the workspace")

// reader reads a workspace, and remembers what it looked at.
type reader struct {
	root   *os.Root
	seen   stamps
	opened map[fileID]bool
	failed bool // a file is there but could not be read, maybe only for now
}

func newReader(workspace string) (*reader, error) {
	root, err := os.OpenRoot(workspace)
	return &reader{root: root, opened: map[fileID]bool{}}, err
}

// open opens name if it is of the wanted kind, one of the S_IF constants. It returns
// [fs.ErrNotExist] if it is not, or if it has been opened before, under any name.
func (r *reader) open(name string, kind uint32) (*os.File, error) {
	stamp := stampOf(r.root.Name() + "/" + name) // first, so that a change during the read shows later
	r.seen = append(r.seen, stamp)
	if stamp.mode&syscall.S_IFMT != kind || r.opened[stamp.file] {
		return nil, fs.ErrNotExist
	}
	f, err := r.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		r.failed = true
		return nil, errno
	} else if err != nil {
		return nil, errOutside
	}
	r.opened[stamp.file] = true
	_ = f.SetReadDeadline(time.Now()) // only takes effect if a FIFO has just replaced the file
	return f, nil
}

// end says which end of a long file is kept.
type end string

const (
	head end = "first"
	tail end = "last"
)

// read returns at most limit bytes of a regular file as clean text, and whether there is more.
func (r *reader) read(name string, limit int, keep end) (text string, cut bool, err error) {
	f, err := r.open(name, syscall.S_IFREG)
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	// This is more than limit even in UTF-16 with a CR for each character.
	data, err := readEnd(f, 4*int64(limit)+16, keep)
	if err != nil {
		r.failed = true
		return "", false, err
	}
	text = decode(data)
	if cut = len(text) > limit; cut && keep == tail {
		text = text[len(text)-limit:]
		if _, lines, ok := strings.Cut(text, "\n"); ok && strings.TrimSpace(lines) != "" {
			text = lines
		}
	}
	return strings.TrimSpace(clip(text, limit)), cut, nil
}

// readEnd returns about size bytes from one end of f, and in any case its byte-order mark.
func readEnd(f *os.File, size int64, keep end) ([]byte, error) {
	const mark = 4
	var skip int64
	if info, err := f.Stat(); err == nil && keep == tail {
		skip = max(info.Size()-size, 0) &^ 1 // whole units of UTF-16
	}
	return io.ReadAll(io.MultiReader(io.NewSectionReader(f, 0, mark), io.NewSectionReader(f, mark+skip, size)))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func decode(data []byte) string { return lineEnds.Replace(text.Decode(data)) }

// list returns at most limit of the names in a folder, sorted.
func (r *reader) list(name string, limit int) ([]string, error) {
	dir, err := r.open(name, syscall.S_IFDIR)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(limit) // an empty folder is an error, too
	slices.Sort(names)
	return names, nil
}

// clip returns valid text of at most limit bytes.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
