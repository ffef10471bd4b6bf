package nettest

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const marker = "NETTEST_INSIDE"

// Isolate is for TestMain. It runs the tests again in new user and network namespaces,
// under the given user id, and exits. It returns in that process, or if namespaces are refused.
func Isolate(uid int) {
	const refused = 77
	if os.Getenv(marker) != "" {
		if errors.Join(raiseLoopback(), os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0), os.Unsetenv(marker)) != nil {
			os.Exit(refused)
		}
		isolated = true
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), marker+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_RESOURCE},
		Pdeathsig:   syscall.SIGKILL,
	}
	_ = cmd.Run() // its state tells how it went
	if cmd.ProcessState != nil && cmd.ProcessState.ExitCode() != refused {
		os.Exit(cmd.ProcessState.ExitCode())
	}
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
