package supervisor

import (
	"errors"
	"syscall"
	"unsafe"
)

// Package syscall lacks these, and x/sys/unix imports too much.
const (
	prSetChildSubreaper     = 36
	sysLandlockRestrictSelf = 446
	sigBlock                = 0
	sigsetSize              = 8
)

// sigaction is the kernel's struct of that name, with only the handler in use.
type sigaction [4]uint64

var (
	defaultAction = sigaction{0}
	ignoreAction  = sigaction{1}
	stopSignals   = [...]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}
)

// prepare makes the supervisor the heir of its programs' orphans, and keeps
// the stop signals from killing it.
func prepare() error {
	if errno := prctl(prSetChildSubreaper, 1); errno != 0 {
		return errno
	}
	setStopSignals(&ignoreAction)
	// A file that the gateway's own parent left open would be a way out of the sandbox.
	for _, fd := range numbersIn("/proc/self/fd") {
		syscall.CloseOnExec(fd)
	}
	return nil
}

// program is an [Order] in the form that the kernel takes.
type program struct {
	dir       *byte
	argv, env **byte
	files     []int
	ruleset   int
}

// start runs the program in a session and process group of its own.
func start(order *Order, ruleset int) (pid int, err error) {
	dir, err1 := syscall.BytePtrFromString(order.Dir)
	argv, err2 := syscall.SlicePtrFromStrings(order.Argv)
	env, err3 := syscall.SlicePtrFromStrings(order.Env)
	if err := errors.Join(err1, err2, err3); err != nil {
		return 0, err
	}
	if pid = forkExec(&program{dir, &argv[0], &env[0], order.Files, ruleset}); pid < 0 {
		return 0, syscall.Errno(-pid)
	}
	return pid, nil
}

// vfork returns the child's id, 0 in the child, or a negated errno. The child borrows the
// caller's memory and stack until it execs or exits, which spares copying the supervisor.
func vfork() (result int)

// forkExec stands in for [syscall.ForkExec], which cannot enter a Landlock domain
// between fork and exec. Entering it earlier would put a thread of the supervisor
// within the program's reach. The child has no Go runtime: it and all that it
// calls must neither allocate nor grow the stack, and it must not return from here.
//
//go:nosplit
//go:norace
//go:noinline
func forkExec(p *program) int {
	if result := vfork(); result != 0 {
		return result
	}
	reportFromChild(Failed, uintptr(p.exec()))
	for {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}

// exec returns only if it fails.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *program) exec() (errno syscall.Errno) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_SETSID, 0, 0, 0, 0, 0, 0)
	pid, _, _ := syscall.RawSyscall6(syscall.SYS_GETPID, 0, 0, 0, 0, 0, 0)
	reportFromChild(Started, pid)
	_ = prctl(syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL))
	setStopSignals(&defaultAction)
	for i, fd := range p.files {
		if _, _, errno = syscall.RawSyscall6(syscall.SYS_DUP3, uintptr(fd), uintptr(i), 0, 0, 0, 0); errno != 0 {
			return errno
		}
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_IOCTL, 0, syscall.TIOCSCTTY, 0, 0, 0, 0) // fails unless the input is a terminal
	if p.ruleset != unconfined {
		if errno = restrict(p.ruleset); errno != 0 {
			return errno
		}
	}
	if _, _, errno = syscall.RawSyscall6(syscall.SYS_CHDIR, uintptr(unsafe.Pointer(p.dir)), 0, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	_, _, errno = syscall.RawSyscall6(syscall.SYS_EXECVE,
		uintptr(unsafe.Pointer(*p.argv)), uintptr(unsafe.Pointer(p.argv)), uintptr(unsafe.Pointer(p.env)), 0, 0, 0)
	return errno
}

//go:nosplit
//go:norace
//go:nocheckptr
func reportFromChild(kind Kind, value uintptr) {
	words := [2]int64{int64(kind), int64(value)}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_WRITE, controlFD, uintptr(unsafe.Pointer(&words)), unsafe.Sizeof(words), 0, 0, 0)
}

//go:nosplit
//go:norace
//go:nocheckptr
func setStopSignals(action *sigaction) {
	for _, signal := range &stopSignals {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)), 0, sigsetSize, 0, 0)
	}
}

//go:nosplit
//go:norace
func prctl(option, value uintptr) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return errno
}

// restrict enters a ruleset, as the first to be killed when memory runs out.
//
//go:nosplit
//go:norace
//go:nocheckptr
func restrict(ruleset int) syscall.Errno {
	const path, highest = "/proc/self/oom_score_adj\x00", "1000"
	fd, _, errno := syscall.RawSyscall6(syscall.SYS_OPENAT, 0, uintptr(unsafe.Pointer(unsafe.StringData(path))), syscall.O_WRONLY|syscall.O_CLOEXEC, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(unsafe.StringData(highest))), uintptr(len(highest)), 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(sysLandlockRestrictSelf, uintptr(ruleset), 0, 0, 0, 0, 0)
	}
	return errno
}

// awaitSignal returns when the supervisor is asked to terminate. It runs on
// the main thread, as init does, to which the kernel offers a signal first.
func awaitSignal() {
	var set uint64
	for _, signal := range stopSignals {
		set |= 1 << (signal - 1)
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, sigBlock, uintptr(unsafe.Pointer(&set)), 0, sigsetSize, 0, 0)
	for {
		if _, _, errno := syscall.Syscall6(syscall.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&set)), 0, 0, sigsetSize, 0, 0); errno != syscall.EINTR {
			return
		}
	}
}
