package supervisor

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	sysOpenTree        = 428
	sysMoveMount       = 429
	sysMountSetattr    = 442
	sysLandlockAddRule = 445

	oPath               = 0x200000
	atEmptyPath         = 0x1000
	atRecursive         = 0x8000
	openTreeClone       = 1
	moveMountEmptyPaths = 0x44
	mountAttrReadOnly   = 1
	landlockPathBeneath = 1
)

// isolate takes the user's ids in the new namespaces, and makes the mounts.
// The gateway cannot write the maps: it is not dumpable, so its children are not until they exec.
func (c *Confinement) isolate() error {
	same := func(id int) string { return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1" }
	for _, file := range [][2]string{{"setgroups", "deny"}, {"gid_map", same(c.GID)}, {"uid_map", same(c.UID)}} {
		if err := writeFile("/proc/self/"+file[0], file[1]); err != nil {
			return err
		}
	}
	trees := make([]int, len(c.Mounts)) // taken first, since a mount may cover the source of another
	for i, m := range c.Mounts {
		if m.Type == "" {
			var err error
			if trees[i], err = m.cloneSource(); err != nil {
				return err
			}
		}
	}
	for i, m := range c.Mounts {
		if err := m.attach(trees[i]); err != nil {
			return err
		}
		if m.Rights != 0 {
			if err := allow(c.Ruleset, m.Target, m.Rights); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeFile(path, text string) error {
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	_, err = syscall.Write(fd, []byte(text))
	return err
}

func (m Mount) cloneSource() (tree int, err error) {
	source, err := walk(m.Source, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(source)
	var empty byte
	fd, _, errno := syscall.Syscall(sysOpenTree, uintptr(source), uintptr(unsafe.Pointer(&empty)), openTreeClone|atRecursive|atEmptyPath|syscall.O_CLOEXEC)
	if errno == 0 && m.ReadOnly {
		attr := [4]uint64{mountAttrReadOnly}
		_, _, errno = syscall.Syscall6(sysMountSetattr, fd, uintptr(unsafe.Pointer(&empty)), atRecursive|atEmptyPath, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	}
	return int(fd), asError(errno)
}

func (m Mount) attach(tree int) error {
	if m.Type != "" {
		return syscall.Mount(m.Type, m.Target, m.Type, syscall.MS_NOSUID|syscall.MS_NOEXEC, m.Options)
	}
	defer syscall.Close(tree)
	var stat syscall.Stat_t
	if err := syscall.Fstat(tree, &stat); err != nil {
		return err
	}
	kind := uint32(syscall.S_IFREG)
	if stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		kind = syscall.S_IFDIR
	}
	target, err := walk(m.Target, kind)
	if err != nil {
		return err
	}
	defer syscall.Close(target)
	var empty byte
	_, _, errno := syscall.Syscall6(sysMoveMount, uintptr(tree), uintptr(unsafe.Pointer(&empty)), uintptr(target), uintptr(unsafe.Pointer(&empty)), moveMountEmptyPaths, 0)
	return asError(errno)
}

// walk opens an absolute path, and follows no link: programs can write to some of the
// folders on the way. Unless kind is 0, it makes what is missing, ending with a file of that kind.
func walk(path string, kind uint32) (fd int, err error) {
	fd, err = syscall.Open("/", oPath|syscall.O_CLOEXEC, 0)
	for from, to := 1, 1; err == nil && to <= len(path); to++ {
		last := to == len(path)
		if !last && path[to] != '/' {
			continue
		}
		dir, name := fd, path[from:to]
		if last && kind == syscall.S_IFREG {
			_ = syscall.Mknodat(dir, name, kind|0o600, 0) // opening it tells whether it exists
		} else if kind != 0 {
			_ = syscall.Mkdirat(dir, name, 0o700)
		}
		fd, err = syscall.Openat(dir, name, oPath|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
		var stat syscall.Stat_t
		if err == nil && syscall.Fstat(fd, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFLNK {
			err = syscall.ELOOP
		}
		err, from = errors.Join(err, syscall.Close(dir)), to+1
	}
	return fd, err
}

func allow(ruleset int, path string, rights uint64) error {
	fd, err := walk(path, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	rule := struct {
		rights uint64
		fd     int32
	}{rights, int32(fd)}
	_, _, errno := syscall.Syscall6(sysLandlockAddRule, uintptr(ruleset), landlockPathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	return asError(errno)
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
