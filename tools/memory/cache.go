package memory

import (
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"
)

const (
	maxWorkspaces = 256
	// A file that changed less than this long ago could change again within
	// the same tick of its file system's clock, and look unchanged.
	settleTime = 2 * time.Second
)

var cache = sync.OnceValue(func() *lru.Cache[string, snapshot] {
	c, _ := lru.New[string, snapshot](maxWorkspaces) // fails only for a size below 1
	return c
})

// snapshot is a prompt, and the state of the files that it was made from.
type snapshot struct {
	text string
	stamps
}

// stamp changes whenever the file at its path does.
type stamp struct {
	path    string
	mode    uint32 // 0 for a missing file
	file    fileID
	size    int64
	changed int64 // ctime, which unlike mtime no program can set back
}

type fileID struct{ device, inode uint64 }

func stampOf(path string) stamp {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return stamp{path: path}
	}
	return stamp{path, uint32(st.Mode), fileID{uint64(st.Dev), st.Ino}, st.Size, st.Ctim.Nano()} //nolint:unconvert // Mode and Dev are narrower on macOS
}

type stamps []stamp

func (all stamps) current() bool {
	return !slices.ContainsFunc(all, func(s stamp) bool { return s != stampOf(s.path) })
}

// settled reports whether any change after a moment would show in the stamps.
func (all stamps) settled(moment time.Time) bool {
	limit := moment.Add(-settleTime).UnixNano()
	return !slices.ContainsFunc(all, func(s stamp) bool { return s.changed > limit })
}
