package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// failWrites has every write of the gateway's to a file fail, as on a full disk, until mend is called.
func failWrites(g *Gateway) (mend func()) {
	var old unix.Rlimit
	Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, nil, &old))
	Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: old.Max}, nil))
	return func() { Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &old, nil)) }
}

func TestStoreThatCannotWrite(t *testing.T) {
	g := start(t, nil)
	sleeper := NewSleeper(t)
	busy, c := g.Dial("busy"), g.Dial("a")
	busy.Say(Calls(Exec(sleeper.String())))
	sleeper.Await(1)
	mend := failWrites(g)

	busy.Say("/stop")
	Check(t, busy.Until("error").Last().Code == "unavailable", "a stop that is not stored was confirmed")
	sleeper.Await(0)
	message := M{"type": "message", "id": "m1", "text": "hello"}
	c.Send(message)
	contains(t, c.Next().Raw, `"code":"unavailable"`, `"id":"m1"`)
	expect(g, Token, 503, "POST /api/sessions/a/messages", M{"id": "m1", "text": "hello"})

	mend()
	Check(t, busy.Until("turn_end").Last().Status == "stopped", "got %s", busy.Seen)
	c.Send(message)
	ack := c.Until("turn_end").Of("ack").Last()
	Check(t, ack.Seq == 1 && !ack.Duplicate && c.Seen.Outcome() == "done" && g.Model.Total.Load() == 2, "got %s", c.Seen)
	restart(g)
	Check(t, slices.Equal(raw(g.Events("busy")), raw(busy.Seen.Stored())), "the log differs from what was sent")
}

func TestHugeOutputIsNotKeptInMemory(t *testing.T) {
	g := start(t, nil)
	c := g.Dial("a")
	peak := func() int {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Pid()))
		Must(t, err)
		return decode[int](t, regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	}
	c.Use("exec", M{"command": "true"})
	before := peak()
	contains(t, c.Use("exec", M{"command": "echo $((6*7))HEAD; yes | head -c 100000000; echo $((6*7))TAIL"}).Output, "42HEAD", "42TAIL")
	Check(t, len(g.LastRequest().Raw) < 200_000, "the model got %d bytes", len(g.LastRequest().Raw))
	Check(t, peak()-before < 70_000, "peak memory grew by %d kB", peak()-before)
}

func TestNoZombiesAsProcessOne(t *testing.T) {
	t.Parallel()
	container := []string{"--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if out, err := exec.Command("unshare", append(container, "true")...).CombinedOutput(); err != nil {
		t.Skipf("no process namespace: %v %s", err, out)
	}
	g := New(t, nil)
	g.WriteConfig()
	serve := g.Command("serve", "--config", g.ConfigPath)
	// The shell leaves the gateway a child that it has not started.
	cmd := exec.Command("unshare", slices.Concat(container, []string{"sh", "-c", "(" + untilGo + `) & exec "$0" "$@" > out 2>&1`}, serve.Args)...)
	cmd.Env, cmd.Dir = serve.Env, g.Workspace
	Must(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	children := func(pid string) []string {
		list, err := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
		Must(t, err)
		return strings.Fields(string(list))
	}
	Eventually(t, "the gateway serves", func() bool { return strings.Contains(g.Read("out"), "serving") })
	one := children(strconv.Itoa(cmd.Process.Pid))[0]
	Check(t, len(children(one)) > 0, "the gateway has no child")
	g.Write("go", "")
	Eventually(t, "the child is reaped", func() bool { return len(children(one)) == 0 })
}
