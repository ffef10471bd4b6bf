package shell_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/shell"
)

// loseLandlock has the kernel answer this process as one built without Landlock does. It cannot be undone.
func loseLandlock(t *testing.T) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Skip(err)
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		t.Skip(errno)
	}
}

func TestWithoutLandlockCommandsNeedApproval(t *testing.T) {
	if os.Getenv("LOSE_LANDLOCK") == "" {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "LOSE_LANDLOCK=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		} else if strings.Contains(string(output), "--- SKIP") {
			t.Skipf("%s", output)
		}
		return
	}
	loseLandlock(t)
	s := newShell(t, shell.Config{})
	owner, guest := newUser(t, s), newUser(t, s.Guest())
	owner.succeeds("echo approved", "approved")
	owner.verdict = tools.ErrDenied
	for _, tool := range []string{"exec", "background_run"} {
		if _, err := owner.call(tool, args{"command": "echo > ran"}); !errors.Is(err, tools.ErrDenied) {
			t.Errorf("the owner's %s: got %v", tool, err)
		}
		if _, err := guest.call(tool, args{"command": "echo > ran"}); err == nil || !strings.Contains(err.Error(), "no sandbox") {
			t.Errorf("a guest's %s: got %v", tool, err)
		}
	}
	if owner.asked != 3 || guest.asked != 0 || len(owner.tasks)+len(guest.tasks) > 0 || owner.read("ran")+guest.read("ran") != "" {
		t.Errorf("a refused command ran, or the wrong person was asked: owner %+v, guest %+v", owner.host, guest.host)
	}
	if output, ok, err := s.Check(t.Context(), owner.workspace, "echo work"); output != "work\n" || !ok {
		t.Errorf("a check: got %q, %v", output, err)
	}
	if got, err := s.SelfTest(t.Context()); !strings.Contains(got, "waits for an approval") {
		t.Errorf("the self-test: got %q, %v", got, err)
	}
}
