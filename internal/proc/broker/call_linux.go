package broker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is a system call that waits for its answer. It starts as the kernel's struct seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64

	listener int
	result   int // of a call that succeeds
}

// A handler returns nil for success, an errno, or one of the errors below.
type handler func(*session, *call) error

var (
	errProceed  = errors.New("the kernel is to make the call")
	errAnswered = errors.New("the handler sees to the answer")
)

func ioctl[T any](fd int, request uintptr, arg *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// answer reports whether the caller was still waiting.
func (c *call) answer(err error) bool {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id, value: int64(c.result)}
	if errors.Is(err, errProceed) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		response.value, response.errno = 0, -int32(errno)
	}
	_, err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response)
	return err == nil
}

// give answers with a copy of a file descriptor, and returns the caller's number for it.
func (c *call) give(fd int, closeOnExec bool) (int, error) {
	add := struct {
		id                          uint64
		flags, source, _, fileFlags uint32
	}{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd)}
	if closeOnExec {
		add.fileFlags = unix.O_CLOEXEC
	}
	// The kernel counts the call as answered before it waits for the caller, so no signal may cut that wait short.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	number, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
	return number, errors.Join(err, unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))
}

// share gives a file of which the broker keeps a copy, and returns the caller's link to it in /proc. If it fails, the file is closed.
func (c *call) share(fd int, closeOnExec bool) (holder string, err error) {
	process := c.process() // while the thread still waits
	number, err := c.give(fd, closeOnExec)
	if err != nil {
		unix.Close(fd)
	}
	return holderOf(process, number), err
}

func holderOf(process, fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", process, fd) }

// waits reports whether the caller still waits, and so whether what was read under its id was its own.
func (c *call) waits() bool {
	_, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	return err == nil
}

func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// read copies the caller's memory into p, as far as it is mapped.
func (c *call) read(arg int, p []byte) (int, error) {
	local := []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}}
	return unix.ProcessVMReadv(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(c.args[arg]), Len: len(p)}}, 0)
}

func (c *call) readFull(arg int, p []byte) error {
	if n, _ := c.read(arg, p); n < len(p) {
		return unix.EFAULT
	}
	return nil
}

func (c *call) text(arg int) (string, error) {
	for _, size := range []int{256, unix.PathMax} {
		buffer := make([]byte, size)
		n, err := c.read(arg, buffer)
		if err != nil {
			return "", err
		}
		if end := bytes.IndexByte(buffer[:n], 0); end >= 0 {
			return string(buffer[:end]), nil
		}
	}
	return "", unix.ENAMETOOLONG
}

// proc returns the path of an entry in the caller's folder of /proc.
func (c *call) proc(entry string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + entry }

// process returns the id of the caller's process, which outlasts that of its thread.
func (c *call) process() int { return field(c.proc("status"), "Tgid") }

// field returns the first number of a line such as "PPid: 1" in a file of /proc, or -1.
func field(path, name string) int {
	text, _ := os.ReadFile(path) // the process may be gone
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	if end := strings.IndexAny(rest, "\t\n"); end > 0 {
		if number, err := strconv.Atoi(rest[:end]); err == nil {
			return number
		}
	}
	return -1
}

// ownPath is a path to one of the gateway's own file descriptors.
func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
