package broker

import (
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// maxWatchers is how many inotify instances a workspace's programs can have. The kernel gives a user 128 in all.
const maxWatchers = 32

// newWatcher makes an inotify instance and keeps a copy, since Landlock would let a program watch any folder.
func (s *session) newWatcher(c *call, flags int) error {
	maps.DeleteFunc(s.watchers, func(holder string, fd int) bool {
		name, _ := os.Readlink(holder)
		closed := name != "anon_inode:inotify"
		if closed {
			s.closeWatcher(fd)
		}
		return closed
	})
	if heldWatchers.Of(s.scope.Workspace) >= maxWatchers {
		return unix.EMFILE
	}
	fd, err := unix.InotifyInit1(flags | unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	holder, err := c.share(fd, flags&unix.IN_CLOEXEC != 0)
	if err != nil {
		return err
	}
	if earlier, ok := s.watchers[holder]; ok {
		s.closeWatcher(earlier)
	}
	s.watchers[holder] = fd
	heldWatchers.Add(s.scope.Workspace, 1)
	return errAnswered
}

func (s *session) closeWatcher(fd int) {
	unix.Close(fd)
	heldWatchers.Add(s.scope.Workspace, -1)
}

// watch adds a watch. One on what the program may not read reports nothing but its
// removal: build tools watch the folders above a project, and some stop at an error.
func (s *session) watch(c *call) error {
	watcher, ok := s.watchers[holderOf(c.process(), c.int(0))]
	if !ok {
		return unix.EBADF
	}
	name, err := c.text(1)
	if err != nil {
		return err
	}
	events, flags := uint32(c.args[2]), 0
	if events&unix.IN_DONT_FOLLOW != 0 {
		events, flags = events&^unix.IN_DONT_FOLLOW, unix.AT_SYMLINK_NOFOLLOW
	}
	fd, err := c.find(unix.AT_FDCWD, name, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	path, _ := os.Readlink(ownPath(fd)) // "" is not readable
	if !slices.Contains(s.scope.Readable, path) && !beneathAny(path, s.scope.Readable) {
		events = events&^unix.IN_ALL_EVENTS | unix.IN_DELETE_SELF
	}
	c.result, err = unix.InotifyAddWatch(watcher, ownPath(fd), events)
	return err
}
