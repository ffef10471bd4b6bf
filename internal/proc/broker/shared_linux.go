package broker

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The files of /proc that a program may read where it has no /proc of its own.
var (
	machineFiles = []string{"cpuinfo", "meminfo", "stat", "uptime", "loadavg", "version", "filesystems", "vmstat", "swaps", "cgroups", "tty/drivers"}
	processFiles = []string{
		"stat", "statm", "status", "cmdline", "comm", "environ", "auxv", "limits", "io", "wchan", "children", "oom_score", "oom_score_adj",
		"maps", "smaps", "smaps_rollup", "cgroup", "cpuset", "mounts", "mountinfo", "fd", "task", "if_inet6",
	}
)

// open serves the paths in /proc and /dev/shm that are the program's own, and leaves the rest to Landlock.
func open(arg int) handler {
	return func(s *session, c *call) error {
		name, err := c.text(arg)
		if err != nil {
			return errProceed
		}
		fd, flags := 0, c.int(arg+1)
		if entry, ok := strings.CutPrefix(name, "/proc/"); ok && flags&unix.O_ACCMODE == unix.O_RDONLY {
			fd, err = s.openProc(c, path.Clean(entry))
		} else {
			err = s.inShared(func(dir int, names []string) (err error) {
				const kept = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC
				fd, err = unix.Openat(dir, names[0], flags&kept|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
				return err
			}, name)
		}
		if err != nil {
			return err
		}
		return c.handOver(fd, flags)
	}
}

// handOver answers with a file that was opened for the caller, and closes it here.
func (c *call) handOver(fd, flags int) error {
	defer unix.Close(fd)
	_, err := c.give(fd, flags&unix.O_CLOEXEC != 0)
	return cmp.Or(err, errAnswered)
}

func (s *session) openProc(c *call, entry string) (int, error) {
	if entry == "mounts" || entry == "net/if_inet6" {
		entry = "self/" + entry
	}
	switch first, rest, _ := strings.Cut(entry, "/"); {
	case slices.Contains(machineFiles, entry):
	case first == "sys":
		var stat unix.Stat_t
		if unix.Stat("/proc/"+entry, &stat) != nil || stat.Mode&unix.S_IROTH == 0 {
			return 0, errProceed
		}
	case !slices.Contains(processFiles, path.Base(rest)) || strings.HasPrefix(rest, "net/") && rest != "net/if_inet6":
		return 0, errProceed
	case first == "self":
		entry = strconv.Itoa(c.process()) + "/" + rest
	case first == "thread-self":
		entry = strconv.Itoa(int(c.thread)) + "/" + rest
	default:
		if id, err := strconv.Atoi(first); err != nil || !errors.Is(s.checkProcess("/proc/", id), errProceed) {
			return 0, errProceed
		}
	}
	fd, err := openNoLinks("/proc/"+entry, unix.O_RDONLY)
	if err != nil {
		return 0, errProceed
	}
	return fd, nil
}

func openNoLinks(name string, flags uint64) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// inShared calls do with the folder that stands in for /dev/shm, if all paths are entries of that.
func (s *session) inShared(do func(dir int, names []string) error, paths ...string) error {
	var names []string
	for _, p := range paths {
		dir, name := path.Split(p)
		if s.scope.Shared == "" || dir != "/dev/shm/" || strings.Trim(name, ".") == "" {
			return errProceed
		}
		names = append(names, name)
	}
	dir, err := openNoLinks(s.scope.Shared, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return do(dir, names)
}

func unlink(arg int) handler {
	return func(s *session, c *call) error {
		name, _ := c.text(arg) // the kernel will find the same fault
		return s.inShared(func(dir int, names []string) error { return unix.Unlinkat(dir, names[0], 0) }, name)
	}
}

func link(oldArg, newArg int) handler {
	return func(s *session, c *call) error {
		from, _ := c.text(oldArg) // the kernel will find the same fault
		to, _ := c.text(newArg)
		return s.inShared(func(dir int, names []string) error { return unix.Linkat(dir, names[0], dir, names[1], 0) }, from, to)
	}
}

// openTerminal gives a program the other end of a pseudo-terminal that it holds.
func (*session) openTerminal(c *call) error {
	index := func() int { return field(c.proc("fdinfo/"+strconv.Itoa(c.int(0))), "tty-index") }
	number, flags := index(), c.int(2)
	if number < 0 {
		return unix.ENOTTY
	}
	fd, err := unix.Open("/dev/pts/"+strconv.Itoa(number), flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if index() != number { // it was closed, and the number may have gone to someone else's
		unix.Close(fd)
		return unix.EBADF
	}
	return c.handOver(fd, flags)
}
