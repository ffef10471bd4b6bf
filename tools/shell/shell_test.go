package shell_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/shell"
)

type args = map[string]any

// host is a session that answers approvals with its verdict, and leaves running its tasks to the test.
type host struct {
	tools.Host
	verdict  error
	asked    int
	progress func(string)
	tasks    []tools.Task
	await    func(context.Context, tools.Question) (tools.Answer, error) // nil says no
}

func (h *host) Await(ctx context.Context, q tools.Question) (tools.Answer, error) {
	if h.await == nil {
		return tools.Answer{}, tools.ErrDenied
	}
	return h.await(ctx, q)
}

func (h *host) Ask(context.Context, tools.Question) (tools.Answer, error) {
	h.asked++
	return tools.Answer{}, h.verdict
}

func (h *host) Progress(text string) {
	if h.progress != nil {
		h.progress(text)
	}
}

func (h *host) StartTask(_ context.Context, task tools.Task) (string, error) {
	h.tasks = append(h.tasks, task)
	return fmt.Sprint("t", len(h.tasks)), nil
}

func (h *host) Tasks() (infos []tools.TaskInfo) {
	for i, task := range h.tasks {
		infos = append(infos, tools.TaskInfo{ID: fmt.Sprint("t", i+1), Title: task.Title, Started: time.Now(), Recent: task.Recent(), Input: task.Input})
	}
	return infos
}

func (h *host) CancelTask(_ context.Context, id string) error {
	if id != "t1" {
		return errors.New("no such task")
	}
	h.tasks = nil
	return nil
}

// user calls a shell's tools in one workspace.
type user struct {
	testing.TB
	host
	ctx       context.Context
	tools     []tools.Tool
	workspace string
	expiry    func() time.Time
}

func newShell(t testing.TB, config shell.Config, hidden ...string) *shell.Shell {
	return shell.New(config, shell.Options{Dir: t.TempDir(), Hidden: hidden})
}

func newUser(t testing.TB, s *shell.Shell) *user {
	return &user{TB: t, ctx: t.Context(), tools: s.Tools(), workspace: t.TempDir()}
}

func unconfined(t testing.TB) *user {
	return newUser(t, newShell(t, shell.Config{Mode: shell.ModeAllow}))
}

func (u *user) call(name string, args args) (string, error) {
	data, _ := json.Marshal(args)
	for _, tool := range u.tools {
		if tool.Name == name {
			result, err := tool.Run(u.ctx, tools.Call{Call: session.Call{Name: name, Args: data}, Workspace: u.workspace, Host: &u.host, Expiry: u.expiry})
			return result.Text, err
		}
	}
	return "", errors.New("no such tool")
}

func (u *user) exec(command string) (string, error) { return u.call("exec", args{"command": command}) }

// succeeds checks that a command exits with 0 and that its output holds want.
func (u *user) succeeds(command, want string) {
	u.Helper()
	if got, err := u.exec(command); err != nil || !strings.Contains(got, want) {
		u.Errorf("%s: got %q, %v; want %q", command, got, err, want)
	}
}

func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.workspace, name))
	return string(data)
}

func eventually(t testing.TB, condition func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("gave up waiting")
			return
		}
	}
}

func needSandbox(t testing.TB) {
	if _, err := proc.Sandboxing(); err != nil {
		t.Skip(err)
	}
}

func TestExecResults(t *testing.T) {
	u := unconfined(t)
	for _, c := range []struct{ command, want, wantErr string }{
		{"true", "(no output)", ""},
		{"cat", "(no output)", ""},
		{"echo Error", "Error\n", ""},
		{`printf 'a\377b'`, "a?b", ""},
		{"echo 1; echo 2 >&2; echo 3; exit 37", "1\n2\n3\n", "exit status 37"},
		{"kill -KILL $$", "", "ended by signal 9 (killed)"},
		{" ", "", "the command is empty"},
	} {
		got, err := u.exec(c.command)
		if got != c.want || (err == nil) != (c.wantErr == "") || err != nil && err.Error() != c.wantErr {
			t.Errorf("%s: got %q, %v; want %q, %q", c.command, got, err, c.want, c.wantErr)
		}
	}
}

func TestExecRunsALongScript(t *testing.T) {
	unconfined(t).succeeds("wc -c <<'END'\n"+strings.Repeat("é '$x' \\\n", 50_000)+"END\ncat", "500000")
}

func TestExecEndsLeftovers(t *testing.T) {
	u := unconfined(t)
	u.succeeds("sleep 999 & echo $! > pid", "background_run")
	if pid, _ := strconv.Atoi(strings.TrimSpace(u.read("pid"))); pid == 0 || syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d is left", pid)
	}
}

func TestExecBoundsLongOutput(t *testing.T) {
	u := unconfined(t)
	got, err := u.exec("seq 1 999999; sleep 999 &")
	if err != nil || !strings.HasPrefix(got, "1\n2\n") || !strings.Contains(got, "\n999999\n") || !utf8.ValidString(got) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	if (tools.Call{Workspace: u.workspace}).Bound(got) != got {
		t.Error("the result is cut a second time")
	}
	u.succeeds("grep -x 500000 .pulsegate/output/*", "500000")
}

func TestExecTimeout(t *testing.T) {
	u := newUser(t, newShell(t, shell.Config{Mode: shell.ModeAllow, Timeout: 20 * time.Millisecond}))
	for timeout, want := range map[float64]string{0: "timed out after 20ms", 0.03: "timed out after 30ms", -1: "positive"} {
		if _, err := u.call("exec", args{"command": "sleep 999", "timeout": timeout}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("timeout %v: got %v, want %q", timeout, err, want)
		}
	}
	if _, err := u.call("exec", args{"command": "sleep 0.05", "timeout": 1e30}); err != nil {
		t.Errorf("a huge timeout: %v", err)
	}
}

func TestStoppedExecKeepsItsOutput(t *testing.T) {
	u := unconfined(t)
	stop := errors.New("stop")
	ctx, cancel := context.WithCancelCause(t.Context())
	u.ctx = ctx
	go func() {
		eventually(t, func() bool { return u.read("ready") != "" })
		cancel(stop)
	}()
	if got, err := u.exec("echo so far; echo > ready; sleep 999"); got != "so far\n" || !errors.Is(err, stop) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestExecStartsNothingPastItsExpiry(t *testing.T) {
	u := unconfined(t)
	u.expiry = func() time.Time { return time.Time{} }
	if _, err := u.exec("echo ran > file"); err == nil || u.read("file") != "" {
		t.Errorf("the command ran: %v", err)
	}
}

func TestCommandsGetNoSecrets(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "hush")
	for _, mode := range []shell.Mode{shell.ModeSandbox, shell.ModeAllow} {
		newUser(t, newShell(t, shell.Config{Mode: mode, Env: map[string]string{"MINE": "given"}})).succeeds(`echo "<$OPENAI_API_KEY,$MINE>"`, "<,given>")
	}
}

func TestAskMode(t *testing.T) {
	u := newUser(t, newShell(t, shell.Config{Mode: shell.ModeAsk}))
	u.verdict = tools.ErrDenied
	for _, tool := range []string{"exec", "background_run"} {
		if _, err := u.call(tool, args{"command": "echo ran > file"}); !errors.Is(err, tools.ErrDenied) || u.read("file") != "" || u.tasks != nil {
			t.Errorf("%s ran though denied: %v", tool, err)
		}
	}
	u.verdict = nil
	u.succeeds("echo ran", "ran")
	if u.asked != 3 {
		t.Errorf("asked %d times for 3 calls", u.asked)
	}
}

func TestOffModeHasNoTools(t *testing.T) {
	if s := newShell(t, shell.Config{Mode: shell.ModeOff}); s.Tools() != nil || s.Guest().Tools() != nil {
		t.Error("there are tools")
	}
}

func TestBackgroundTools(t *testing.T) {
	u := newUser(t, newShell(t, shell.Config{Mode: shell.ModeAllow, Timeout: time.Nanosecond}))
	if got, err := u.call("background_run", args{"command": "echo $((6*7)); until [ -e go ]; do sleep 0.01; done; exit 3"}); err != nil || !strings.Contains(got, "t1") {
		t.Fatalf("got %q, %v", got, err)
	}
	go func() {
		eventually(t, func() bool {
			status, _ := u.call("background_status", args{"task_id": ""})
			return strings.HasPrefix(status, "t1 (running") && strings.HasSuffix(status, "\n42")
		})
		writeFile(t, filepath.Join(u.workspace, "go"), "")
	}()
	if got, err := u.tasks[0].Run(t.Context()); got != "42\n" || fmt.Sprint(err) != "exit status 3" {
		t.Errorf("the task gave %q, %v", got, err)
	}
}

func TestBackgroundCancel(t *testing.T) {
	u := unconfined(t)
	_, _ = u.call("background_run", args{"command": "true"})
	for _, tool := range []string{"background_status", "background_cancel"} {
		if _, err := u.call(tool, args{"task_id": "t2"}); err == nil {
			t.Errorf("%s accepted an unknown task", tool)
		}
	}
	if _, err := u.call("background_cancel", args{"task_id": "t1"}); err != nil || u.tasks != nil {
		t.Errorf("the task was not cancelled: %v", err)
	}
}

func TestCheck(t *testing.T) {
	s := newShell(t, shell.Config{Mode: shell.ModeAsk})
	for _, c := range []struct {
		script, want string
		ok, fails    bool
	}{
		{"echo work", "work\n", true, false},
		{"true", "", true, false},
		{"exit 1", "", false, false},
		{"no-such-program 2>/dev/null", "", false, true},
	} {
		if got, ok, err := s.Check(t.Context(), t.TempDir(), c.script); got != c.want || ok != c.ok || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v, %v", c.script, got, ok, err)
		}
	}
	if _, ok, err := newShell(t, shell.Config{Timeout: time.Millisecond}).Check(t.Context(), t.TempDir(), "sleep 999"); ok || err == nil {
		t.Errorf("a check that hangs gave %v, %v", ok, err)
	}
}

func TestSelfTest(t *testing.T) {
	needSandbox(t)
	for mode, want := range map[shell.Mode]string{"": "in the sandbox", shell.ModeAllow: "no approval", shell.ModeOff: "off"} {
		if got, err := newShell(t, shell.Config{Mode: mode}).SelfTest(t.Context()); err != nil || !strings.Contains(got, want) {
			t.Errorf("mode %q: got %q, %v", mode, got, err)
		}
	}
	if _, err := newShell(t, shell.Config{Env: map[string]string{"PATH": t.TempDir()}}).SelfTest(t.Context()); err == nil {
		t.Error("passed though no program can be found")
	}
}

func TestValidate(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	if err := (shell.Config{Readable: []string{"/srv"}}).Validate(); err != nil {
		t.Error(err)
	}
	for key, config := range map[string]shell.Config{
		"mode":           {Mode: "yes"},
		"timeout":        {Timeout: -1},
		"readable":       {Readable: []string{"notes"}},
		"writable":       {Writable: []string{""}},
		"allow_networks": {AllowNetworks: []string{"10.1.2.3"}},
		"open_ports":     {OpenPorts: []int{0}},
		"max_memory_mb":  {MaxMemoryMB: -1},
		"max_processes":  {MaxProcesses: -1},
		"env":            {Env: map[string]string{"A=B": ""}},
	} {
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestDefinitionsAreShort(t *testing.T) {
	size := 0
	for _, tool := range newShell(t, shell.Config{}).Tools() {
		size += len(`{"type":"function","function":{"name":"","description":"","parameters":}},`) + len(tool.Name) + len(tool.Description) + len(tool.Schema())
	}
	if size > 1600 {
		t.Errorf("the tools add %d bytes to every request", size)
	}
}

func BenchmarkExec(b *testing.B) {
	cpu := func() (total time.Duration) {
		proc.Drain() // children count only once they are reaped
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage)
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	for _, mode := range []shell.Mode{shell.ModeSandbox, shell.ModeAllow} {
		b.Run(string(mode), func(b *testing.B) {
			u := newUser(b, newShell(b, shell.Config{Mode: mode}))
			before := cpu()
			for b.Loop() {
				u.succeeds("expr 1 + 1", "2")
			}
			b.ReportMetric(float64((cpu()-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}

func writeFile(t testing.TB, path, content string) string {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Error(err)
	}
	return path
}
