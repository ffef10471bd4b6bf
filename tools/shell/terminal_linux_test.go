package shell_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/tools/shell"
)

// runTask starts a task as t1, and returns a function that waits for its result.
func runTask(u *user, a args) func() string {
	if _, err := u.call("background_run", a); err != nil {
		u.Fatal(err)
	}
	ctx, cancel := context.WithCancel(u.ctx)
	result := sync.OnceValue(func() string { text, _ := u.tasks[0].Run(ctx); return text })
	go result()
	u.Cleanup(func() { cancel(); result() })
	return result
}

func TestProgressBarsShowAsOnATerminal(t *testing.T) {
	got, err := unconfined(t).exec(`bar() { for i in $(seq 1000); do printf '\r\033[32m%d/1000\033[0m' $i; done; echo; }; bar; echo warning; bar`)
	if want := "1000/1000\nwarning\n1000/1000\n"; got != want || err != nil {
		t.Errorf("got %.200q, %v; want %q", got, err, want)
	}
}

func TestOutputShowsLive(t *testing.T) {
	u := unconfined(t)
	u.progress = func(text string) { _ = os.WriteFile(filepath.Join(u.workspace, text), nil, 0o600) }
	if _, err := u.call("exec", args{"command": "echo seen; until [ -e seen ]; do sleep 0.02; done", "timeout": 30}); err != nil {
		t.Errorf("the output was not shown while the command ran: %v", err)
	}
}

func TestStatusLeadsToTheWholeLog(t *testing.T) {
	u := unconfined(t)
	runTask(u, args{"command": "echo the cause; seq 6000; sleep 600"})
	var status string
	eventually(u, func() bool {
		status, _ = u.call("background_status", args{})
		return strings.HasSuffix(status, "6000")
	})
	saved := regexp.MustCompile(`the end of 28903 bytes; read_file (\S+) has all`).FindStringSubmatch(status)
	if saved == nil {
		t.Fatalf("the status does not say what is cut: %.200s", status)
	}
	if log, err := os.ReadFile(filepath.Join(u.workspace, saved[1])); len(log) != 28903 || !strings.HasPrefix(string(log), "the cause") {
		t.Errorf("the log has %d bytes, %v", len(log), err)
	}
}

func TestTaskTakesInputOnATerminal(t *testing.T) {
	for _, mode := range []shell.Config{{Mode: shell.ModeAllow}, {Mode: shell.ModeSandbox}} {
		if _, err := proc.Sandboxing(); err != nil && mode.Mode == shell.ModeSandbox {
			continue
		}
		u := newUser(t, newShell(t, mode))
		result := runTask(u, args{"terminal": true,
			"command": `trap 'echo interrupted; exit' INT; test -t 1 && printf 'Name? '; read name </dev/tty; echo "Hello, $name"; sleep 30`})
		for _, step := range [][2]string{{"Name?", "Ann\n"}, {"Hello, Ann", "\x03"}} {
			eventually(u, func() bool { return strings.Contains(u.tasks[0].Recent(), step[0]) })
			if _, err := u.call("background_input", args{"task_id": "t1", "text": step[1]}); err != nil {
				t.Fatal(err)
			}
		}
		if got, want := result(), "Name? Ann\nHello, Ann\n^Cinterrupted\n"; got != want {
			t.Errorf("%s: got %q, want %q", mode.Mode, got, want)
		}
	}
}

func TestInputNeedsApprovalWhereCommandsDo(t *testing.T) {
	u := newUser(t, newShell(t, shell.Config{Mode: shell.ModeAsk}))
	runTask(u, args{"command": "sh", "terminal": true})
	u.verdict = os.ErrPermission
	if _, err := u.call("background_input", args{"task_id": "t1", "text": "touch x\n"}); err == nil || u.asked != 2 {
		t.Errorf("got %v after %d questions", err, u.asked)
	}
}
