package broker

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A finder opens, with O_PATH, the file that a call names.
type finder func(*call) (fd int, err error)

// file is one that a program may change.
type file struct {
	fd     int
	stat   unix.Stat_t
	isRoot bool // it is one of the writable paths, and not beneath one
}

// needsCapability reports whether the file is another user's, and the gateway is root. A program must not borrow its rights.
func (f file) needsCapability() bool { return os.Geteuid() == 0 && f.stat.Uid != 0 }

// change makes a call on the program's behalf, if the file is in a writable place.
func change(find finder, apply func(*call, file) error) handler {
	return func(s *session, c *call) error {
		fd, err := find(c)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		f, ok := s.writable(fd)
		if !ok || !c.waits() || f.needsCapability() {
			return unix.EPERM
		}
		return apply(c, f)
	}
}

// writable judges a file by where it really is, however the way to it went.
func (s *session) writable(fd int) (f file, ok bool) {
	path, err := os.Readlink(ownPath(fd))
	f = file{fd: fd, isRoot: slices.Contains(s.scope.Writable, path)}
	// What may only be read is mounted read-only where it lies beneath the program's own /tmp.
	var mount unix.Statfs_t
	beneath := beneathAny(path, s.scope.Writable) && unix.Fstatfs(fd, &mount) == nil && mount.Flags&unix.ST_RDONLY == 0
	return f, err == nil && (f.isRoot || beneath) && unix.Fstat(fd, &f.stat) == nil
}

func beneathAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
}

const noFlags = -1 // in place of the argument that holds them

func byFD(c *call) (int, error) { return c.find(c.int(0), "", unix.AT_EMPTY_PATH) }

func byPath(flags int) finder {
	return func(c *call) (int, error) {
		path, err := c.text(0)
		if err != nil {
			return 0, err
		}
		return c.find(unix.AT_FDCWD, path, flags)
	}
}

func byPathAt(flagsArg int) finder {
	return func(c *call) (int, error) {
		if c.args[1] == 0 {
			return byFD(c)
		}
		path, err := c.text(1)
		if err != nil {
			return 0, err
		}
		if flagsArg == noFlags {
			return c.find(c.int(0), path, 0)
		}
		return c.find(c.int(0), path, c.int(flagsArg))
	}
}

// find opens a path as the caller sees it.
func (c *call) find(dir int, path string, flags int) (int, error) {
	if number, ok := strings.CutPrefix(path, "/proc/self/fd/"); ok && isNumber(number) { // the C library's way to name an open file
		dir, _ = strconv.Atoi(number)
		path, flags = "", unix.AT_EMPTY_PATH
	}
	start := c.proc("fd/" + strconv.Itoa(dir))
	if dir == unix.AT_FDCWD {
		start = c.proc("cwd")
	}
	switch {
	case path == "" && flags&unix.AT_EMPTY_PATH == 0:
		return 0, unix.ENOENT
	case path == "":
		return unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	case path[0] != '/':
		base, err := os.Readlink(start)
		if err != nil {
			return 0, unix.EBADF
		}
		path = base + "/" + path
	}
	root, err := unix.Open(c.proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(root, path, &how)
	for tries := 0; errors.Is(err, unix.EAGAIN) && tries < 100; tries++ { // something was renamed during a ".."
		fd, err = unix.Openat2(root, path, &how)
	}
	return fd, err
}

func setMode(arg int) func(*call, file) error {
	return func(c *call, f file) error {
		mode := uint32(c.args[arg])
		if f.stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			mode &^= unix.S_ISUID | unix.S_ISGID // the program would have the gateway's rights, whoever ran it
		} else if f.isRoot {
			mode |= unix.S_IRWXU // a workspace that the gateway cannot enter could not be mended
		}
		return unix.Chmod(ownPath(f.fd), mode)
	}
}

func setOwner(arg int) func(*call, file) error {
	return func(c *call, f file) error {
		uid, gid := c.int(arg), c.int(arg+1)
		groups, _ := os.Getgroups() // without them, fewer are allowed
		if !slices.Contains([]int{-1, int(f.stat.Uid)}, uid) || !slices.Contains(append(groups, -1, int(f.stat.Gid), os.Getegid()), gid) {
			return unix.EPERM
		}
		return unix.Fchownat(f.fd, "", uid, gid, unix.AT_EMPTY_PATH)
	}
}

func setSize(arg int) func(*call, file) error {
	return func(c *call, f file) error { return unix.Truncate(ownPath(f.fd), int64(c.args[arg])) }
}

// The finest units in which calls give a time, in nanoseconds.
const (
	nanoseconds  = 1
	microseconds = 1e3
	seconds      = 1e9
)

func setTimes(arg int, unit int64) func(*call, file) error {
	return func(c *call, f file) error {
		if c.args[arg] == 0 {
			return unix.UtimesNanoAt(f.fd, "", nil, unix.AT_EMPTY_PATH)
		}
		size := 16 // seconds and their fraction
		if unit == seconds {
			size = 8
		}
		raw := make([]byte, 2*size)
		if err := c.readFull(arg, raw); err != nil {
			return err
		}
		var times []unix.Timespec
		for one := range slices.Chunk(raw, size) {
			t := unix.Timespec{Sec: int64(binary.NativeEndian.Uint64(one))}
			if unit != seconds {
				t.Nsec = int64(binary.NativeEndian.Uint64(one[8:])) * unit
			}
			times = append(times, t)
		}
		return unix.UtimesNanoAt(f.fd, "", times, unix.AT_EMPTY_PATH)
	}
}
