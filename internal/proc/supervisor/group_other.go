//go:build !linux

package supervisor

import "syscall"

// Without Linux's subreapers, the tree is the program's process group.

func prepare() error { return nil }

func (*Confinement) enter() func(*Order) (int, error) {
	fail(syscall.ENOTSUP)
	return nil
}

func start(order *Order, _ int) (int, error) {
	pid, err := syscall.ForkExec(order.Argv[0], order.Argv, &syscall.ProcAttr{
		Env:   order.Env,
		Dir:   order.Dir,
		Files: []uintptr{uintptr(order.Files[0]), uintptr(order.Files[1]), uintptr(order.Files[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err == nil {
		report(Started, int64(pid))
	}
	return pid, err
}

func alive(group int) bool { return syscall.Kill(-group, 0) == nil }

func killChildren() bool { return false }

// awaitSignal leaves signals to kill the supervisor. The gateway then ends the group.
func awaitSignal() { select {} }
