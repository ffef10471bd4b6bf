package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
	"github.com/pulsegate/pulsegate/internal/proc"
)

func needSandbox(t *testing.T) {
	if _, err := proc.Sandboxing(); err != nil {
		t.Skip(err)
	}
}

func TestSecretsAreMaskedInEveryResult(t *testing.T) {
	needSandbox(t)
	const variable, secret = "variable-0123456789", "secret-0123456789"
	g := start(t, M{
		"tools":   M{"exec": M{"mode": "sandbox", "env": M{"TOKEN": variable}}},
		"secrets": M{"SHOP": M{"value": secret, "hosts": []string{"shop.example"}}},
		"users":   M{"ann": M{"token": ann, "shell": true, "secrets": []string{"SHOP"}}, "bob": M{"token": bob, "shell": true}},
	})
	g.Write("keys", strings.Join([]string{variable, secret, Token, ann}, " "))
	c := g.Dial("a")
	contains(t, c.Use("exec", M{"command": `set -x; test -n "$TOKEN"`}).Output, "test -n [secret]")
	contains(t, c.Use("read_file", M{"path": "keys"}).Output, "[secret] [secret] [secret] [secret]")
	c.Use("background_run", M{"command": "cat keys"})
	Eventually(t, "the task's result arrives", func() bool { return len(g.Events("a").Of("task_end")) == 1 })
	log := get(g, Token, "/api/sessions/a/events")
	Check(t, !strings.Contains(log, "0123456789"), "the log holds a secret: %s", log)

	contains(t, g.DialAs(ann, "a").Use("exec", M{"command": `echo "<$SHOP$TOKEN>"`}).Output, "<pulsegate_stand_in_")
	contains(t, g.DialAs(bob, "a").Use("exec", M{"command": `echo "<$SHOP$TOKEN>"`}).Output, "<>")
}

// The host is a mirror on loopback, to which anything but a download needs an approval.
func TestHostsAreApprovedListedAndWithdrawn(t *testing.T) {
	needSandbox(t)
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "published") }))
	t.Cleanup(mirror.Close)
	g := start(t, M{"tools": M{"exec": M{"mode": "sandbox", "env": M{"NPM_CONFIG_REGISTRY": mirror.URL}}}, "users": M{"ann": M{"token": ann}}})
	c, publish := g.Dial("a"), "curl -fsS -X PUT $NPM_CONFIG_REGISTRY"
	approve := func() {
		c.Say(Calls(Exec(publish)))
		question := c.Until("approval").Last()
		contains(t, question.Raw, `"host":"127.0.0.1"`)
		c.Send(M{"type": "approve", "call": question.Call, "allow": true, "always": true})
		contains(t, c.Until("turn_end").Of("tool_result").Last().Output, "published")
	}
	approve()
	contains(t, c.Use("exec", M{"command": publish}).Output, "published")
	contains(t, c.Command("/hosts"), "127.0.0.1")
	contains(t, get(g, Token, "/api/hosts"), `["127.0.0.1"]`)
	contains(t, get(g, ann, "/api/hosts"), `[]`)
	expect(g, ann, 404, "DELETE /api/hosts/127.0.0.1", nil)
	expect(g, Token, 204, "DELETE /api/hosts/127.0.0.1", nil)
	approve()
	contains(t, c.Command("/hosts remove 127.0.0.1"), "Withdrawn")
	contains(t, c.Command("/hosts"), "no host")
}

func TestMCPServerInTheSandbox(t *testing.T) {
	needSandbox(t)
	self, err := os.Executable()
	Must(t, err)
	outside, cwd := filepath.Join(t.TempDir(), "file"), t.TempDir()
	Must(t, os.WriteFile(outside, []byte("private words"), 0o600))
	g := start(t, M{
		"tools": M{"exec": M{"readable": []string{self}}},
		"mcpServers": M{"s": M{
			"command": "sh", "args": []string{"-c", fmt.Sprintf("(cat %s; echo tried) > seen; exec %s", outside, self)},
			"env": M{playMCP: "1", "GORACE": "atexit_sleep_ms=0"}, "cwd": cwd, "sandbox": true,
		}},
	})
	c := g.Dial("a")
	Eventually(t, "the server is ready", func() bool { return strings.Contains(c.Command("/tools"), "mcp_s_pid") })
	Check(t, c.Use("mcp_s_pid", M{}).Status == "ok", "got %s", c.Seen)
	seen, _ := os.ReadFile(filepath.Join(cwd, "seen"))
	Check(t, string(seen) == "tried\n", "the server saw %q", seen)
}
