package shell_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/tools/shell"
)

// attempts is Python that prints each of its statements that does not fail.
func attempts(t *testing.T, setup string, statements ...string) string {
	return python(t, fmt.Sprintf(`import ctypes, fcntl, os, resource, signal, socket, struct
libc = ctypes.CDLL(None, use_errno=True)
def ok(result):
    if result < 0: raise OSError(ctypes.get_errno(), "")
%s
for statement in """%s""".split("\n"):
    try: exec(statement); print("worked:", statement)
    except OSError: pass
print("tried")`, setup, strings.Join(statements, "\n")))
}

func (u *user) failsAll(script string) {
	u.Helper()
	if got, err := u.exec(script); err != nil || !strings.HasPrefix(got, "tried\n") {
		u.Errorf("got %v:\n%s", err, got)
	}
}

func (u *user) worksAll(script string, count int) {
	u.Helper()
	if got, err := u.exec(script); err != nil || strings.Count(got, "worked:") != count {
		u.Errorf("got %v, and not all %d of these:\n%s", err, count, got)
	}
}

func TestSandboxChangesNoAttributeOutside(t *testing.T) {
	outside := writeFile(t, filepath.Join(t.TempDir(), "file"), secret)
	u := confined(t, shell.Config{Readable: []string{filepath.Dir(outside)}})
	changes := []string{
		"os.chmod(path, 0o666)", "os.chmod(fd, 0o666)", `os.chmod("/proc/self/fd/%d" % fd, 0o666)`, `os.chmod("link", 0o666)`,
		"os.chmod(os.path.relpath(path), 0o666)", "os.chmod(os.path.basename(path), 0o666, dir_fd=folder)", "os.chmod(path, 0o666, follow_symlinks=True)",
		"os.chown(path, -1, os.getgid())", "os.chown(fd, os.getuid(), -1)", "os.lchown(path, -1, -1)",
		"os.utime(path)", "os.utime(fd)", "os.utime(path, (1, 2))", "os.truncate(path, 1)",
	}
	setup := "path = %q; fd = os.open(path, os.O_RDONLY); folder = os.open(os.path.dirname(path), os.O_RDONLY); os.symlink(path, 'link')"
	var before, after unix.Stat_t
	_ = unix.Stat(outside, &before)
	u.failsAll(attempts(t, fmt.Sprintf(setup, outside), append(changes,
		"os.chmod(folder, 0)", `os.chmod("/dev/null", 0o666)`, "os.open(path, os.O_RDONLY | os.O_TRUNC)", "os.open(path, 3 | os.O_TRUNC)",
		`os.setxattr(path, "user.a", b"b")`, `os.setxattr(fd, "user.a", b"b")`, `os.link(path, "hard")`, "os.listxattr(path)",
		`fcntl.ioctl(fd, 0x40086602, struct.pack("l", 0x40))`, "fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)")...))
	if _ = unix.Stat(outside, &after); after.Ctim != before.Ctim {
		t.Errorf("the file changed from %+v to %+v", before, after)
	}

	inside := writeFile(t, filepath.Join(u.workspace, "dir", "file"), "text")
	u.succeeds("rm link", "")
	u.worksAll(attempts(t, fmt.Sprintf(setup, inside), changes...), len(changes))
	u.succeeds("chmod 6755 dir/file; stat -c '<%a>' dir/file", "<755>")
	u.succeeds("touch -d @86400 dir/file; chmod 751 dir/file; stat -c '%a %Y %s' dir/file; chmod 000 . && stat -c %a .", "751 86400 1\n700")
}

func TestSandboxTouchesNoOtherProcess(t *testing.T) {
	u := confined(t, shell.Config{})
	other := exec.Command("sleep", "600", "0.123456")
	other.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = other.Process.Kill(), other.Wait() })
	changes := []string{
		"resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))", "os.setpriority(os.PRIO_PROCESS, pid, 19)",
		"os.sched_setaffinity(pid, os.sched_getaffinity(0))", "os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))",
		"os.kill(pid, 0)", "os.killpg(pid, 0)",
	}
	for _, pid := range []string{fmt.Sprint(other.Process.Pid), `int(os.environ["SUPERVISOR"])`} {
		u.failsAll("SUPERVISOR=$PPID " + attempts(t, "pid = "+pid, append(changes[:5:5],
			`open("/proc/%d/oom_score_adj" % pid, "w")`, `open("/proc/%d/mem" % pid)`, "ok(libc.ptrace(0x4206, pid, 0, 0))",
			"signal.pidfd_send_signal(os.pidfd_open(pid), 0)", "os.setpriority(os.PRIO_USER, 0, 19)", "os.setpriority(os.PRIO_PGRP, pid, 19)")...))
	}
	u.failsAll(attempts(t, fmt.Sprint("pid = ", other.Process.Pid), "os.killpg(pid, 0)", `open("/proc/%d/cmdline" % pid)`,
		`open("/proc/self/../%d/cmdline" % pid)`, `open("/proc/self/root/proc/%d/status" % pid)`, `open("/proc/self/task/%d/cmdline" % pid)`))
	u.denied(`cat /proc/[0-9]*/cmdline 2> /dev/null | grep -a '0[.]12345[6]'`)
	u.worksAll(attempts(t, `import subprocess; pid = subprocess.Popen(["sleep", "60"], start_new_session=True).pid`,
		append(changes, `open("/proc/%d/cmdline" % pid)`, `open("/proc/self/maps")`, `open("/proc/cpuinfo")`, `os.listdir("/proc/self/fd")`)...), len(changes)+4)
}

func TestSandboxRefusesWaysAroundIt(t *testing.T) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) })
	confined(t, shell.Config{}).failsAll(attempts(t, "",
		fmt.Sprintf("ok(libc.shmctl(%d, 0, 0))", id), fmt.Sprintf("ok(libc.unshare(%d))", unix.CLONE_NEWUSER),
		fmt.Sprintf("ok(libc.syscall(%d, 1, ctypes.create_string_buffer(120)))", unix.SYS_IO_URING_SETUP),
		fmt.Sprintf("ok(libc.syscall(%d, 0, -4, 1))", unix.SYS_KEYCTL),
		"socket.socket(type=socket.SOCK_DGRAM)", "socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)", "socket.socket(proto=262)",
		"socket.socket(socket.AF_VSOCK)", "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 4)", "socket.socketpair(type=socket.SOCK_DGRAM)"))
}

func TestSandboxLimitsACommand(t *testing.T) {
	u := confined(t, shell.Config{MaxMemoryMB: 40, MaxProcesses: 20})
	u.succeeds("cat /proc/self/oom_score_adj; [ $(nice) -ge 10 ]", "1000")
	for key, script := range map[string]string{
		"max_processes": "for i in $(seq 30); do sleep 600 & done; wait",
		"max_memory_mb": python(t, "import os, time\nos.fork(); a = b'x' * (25 << 20); time.sleep(600)"),
		// The gateway cannot read the maps of a program that it cannot read.
		"over its limit on memory": "cp /bin/dd . && chmod 111 dd && ./dd if=/dev/zero bs=60M count=1 | sleep 600",
	} {
		if got, err := u.exec(script); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %q, %v", key, got, err)
		}
	}
	// Pages that processes share count once.
	u.succeeds(python(t, "import os, time\na = b'x' * (15 << 20); os.fork(); os.fork(); time.sleep(0.5); print('lived')"), "lived")
}

func TestSandboxHasItsOwnTemporaryFolders(t *testing.T) {
	a, b := confined(t, shell.Config{}), confined(t, shell.Config{})
	folders := []string{"/dev/shm"}
	if support().NoNamespaces == nil {
		folders = append(folders, "/tmp")
	}
	for _, folder := range folders {
		path := fmt.Sprintf("%s/sandbox-test-%d", folder, os.Getpid())
		a.succeeds("echo kept 1<> "+path, "")
		a.succeeds("cat "+path, "kept")
		b.denied("cat " + path)
		if os.Remove(path) == nil {
			t.Errorf("%s was made on the machine", path)
		}
	}
}

func TestSandboxWatchesOnlyWhatItCanRead(t *testing.T) {
	outside, hidden := t.TempDir(), t.TempDir()
	u := confined(t, shell.Config{}, hidden)
	u.background(python(t, fmt.Sprintf(`import ctypes, os
libc = ctypes.CDLL(None)
for _ in range(40): os.close(libc.inotify_init1(0))
watcher, created = libc.inotify_init(), 0x100
for folder in (%q, %q): libc.inotify_add_watch(watcher, folder.encode(), created)
assert libc.inotify_add_watch(watcher, b".", created) > 0
print("ready", flush=True)
while True: print(os.read(watcher, 4096), flush=True)`, outside, hidden)))
	for _, path := range []string{outside + "/private", hidden + "/private", u.workspace + "/own"} {
		writeFile(t, path, "")
	}
	eventually(t, func() bool { return strings.Contains(u.tasks[0].Recent(), "own") })
	if got := u.tasks[0].Recent(); strings.Contains(got, "private") {
		t.Errorf("the command saw %q", got)
	}
}
