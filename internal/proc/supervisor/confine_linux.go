package supervisor

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	prSetNoNewPrivs    = 38
	capabilityVersion3 = 0x20080522
	rlimitNproc        = 6

	seccompSetModeFilter    = 1
	seccompNewListener      = 1 << 3
	seccompSpecAllow        = 1 << 2 // or older kernels slow the programs down, to guard secrets that they do not have
	seccompWaitKillableRecv = 1 << 5

	niceness = 10
)

// enter sets up a confinement, and returns the function that starts programs in it.
//
// What a program inherits is put on one thread, once, and that thread does nothing
// but fork. The others stay free to kill, also when the gateway no longer answers.
func (c *Confinement) enter() func(*Order) (int, error) {
	if len(c.Mounts) > 0 {
		if err := c.isolate(); err != nil {
			fail(err)
		}
	}
	type started struct {
		pid int
		err error
	}
	orders, results := make(chan *Order), make(chan started)
	go func() {
		runtime.LockOSThread()
		if err := c.confineThread(); err != nil {
			fail(err)
		}
		for order := range orders {
			pid, err := start(order, c.Ruleset)
			results <- started{pid, err}
		}
	}()
	return func(order *Order) (int, error) {
		orders <- order
		result := <-results
		return result.pid, result.err
	}
}

// confineThread leaves the calling thread a low priority, no capability, no way to gain one, and the filter.
func (c *Confinement) confineThread() error {
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, niceness) // fails if it is lower already
	var tasks syscall.Rlimit
	if err := syscall.Getrlimit(rlimitNproc, &tasks); err != nil {
		return err
	}
	if err := syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: min(tasks.Cur, c.MaxTasks), Max: min(tasks.Max, c.MaxTasks)}); err != nil {
		return err
	}
	// This ends past the last capability, or at once for a user who has none to give up.
	for capability := uintptr(0); prctl(syscall.PR_CAPBSET_DROP, capability) == 0; {
		capability++
	}
	header, none := [2]uint32{capabilityVersion3}, [6]uint32{}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	if errno := prctl(prSetNoNewPrivs, 1); errno != 0 {
		return errno
	}
	listener, errno := c.installFilter(seccompWaitKillableRecv)
	if errno == syscall.EINVAL { // before Linux 5.19
		listener, errno = c.installFilter(0)
	}
	if errno != 0 {
		return errno
	}
	defer syscall.Close(listener)
	return syscall.Sendmsg(controlFD, AppendWord(AppendWord(nil, int64(Confined)), 0), syscall.UnixRights(listener), nil, 0)
}

func (c *Confinement) installFilter(flags uintptr) (listener int, errno syscall.Errno) {
	instructions := []byte(c.Filter)
	program := syscall.SockFprog{Len: uint16(len(instructions) / syscall.SizeofSockFilter), Filter: (*syscall.SockFilter)(unsafe.Pointer(&instructions[0]))}
	sysSeccomp := uintptr(277)
	if runtime.GOARCH == "amd64" {
		sysSeccomp = 317
	}
	fd, _, errno := syscall.RawSyscall(sysSeccomp, seccompSetModeFilter, flags|seccompNewListener|seccompSpecAllow, uintptr(unsafe.Pointer(&program)))
	return int(fd), errno
}
