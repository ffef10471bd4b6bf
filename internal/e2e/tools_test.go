package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestToolsRunInOrder(t *testing.T) {
	g := start(t, nil)
	g.Dial("a").Turn(Calls(
		Call("write_file", M{"path": "notes/a.txt", "content": "alpha\r\nbeta\r\n"}),
		Call("read_file", M{"path": "notes/a.txt"}),
		Call("edit_file", M{"path": "notes/a.txt", "old": "beta", "new": "gamma"}),
		Call("grep", M{"pattern": "gamma"}),
		Call("list_dir", M{"path": "notes"}),
	))
	history := g.LastRequest().Messages
	for i, want := range []string{"", "beta", "", "gamma", "a.txt"} {
		contains(t, history[len(history)-5+i].Text(), want)
	}
	Check(t, g.Read("notes/a.txt") == "alpha\r\ngamma\r\n", "file: %q", g.Read("notes/a.txt"))
}

func TestToolsTellTheModelWhatHappened(t *testing.T) {
	g := start(t, nil)
	sleeper := NewSleeper(t)
	g.Write("photo.jpg", "\xff\xd8\xff\xe0\x00\x10JFIF\x00"+strings.Repeat("\x00\x01", 5000))
	Must(t, syscall.Mkfifo(filepath.Join(g.Workspace, "pipe"), 0o600))
	c := g.Dial("a")
	for _, try := range []struct{ call, status, output string }{
		{Call("no_such_tool", M{}), "error", "no_such_tool"},
		{Call("exec", M{}), "error", "command"},
		{Call("read_file", M{"path": "absent"}), "error", "absent"},
		{Call("read_file", M{"path": "pipe"}), "ok", "pipe"},
		{Call("read_file", M{"path": "photo.jpg"}), "error", "damaged"},
		{Exec("exit $((30+7))"), "error", "37"},
		{Exec("cat"), "ok", ""},
		{Exec("echo Error"), "ok", "Error"},
		{Exec(`printf 'a\377b'`), "ok", "a?b"},
		{Exec(sleeper.String() + " &"), "ok", "background_run"},
		{Call("exec", M{"command": fmt.Sprintf("echo $((6*7))abc; setsid %[1]s & %[1]s", sleeper), "timeout": 2}), "error", "42abc"},
	} {
		result := c.Turn(Calls(try.call)).Of("tool_result").Last()
		Check(t, result.Status == try.status && strings.Contains(result.Output, try.output) && len(result.Output) < 1000, "%s gave %s", try.call, result)
		Check(t, len(sleeper.Pids()) == 0, "%s left processes", try.call)
	}
}

func TestToolsStayInTheWorkspace(t *testing.T) {
	g := start(t, nil)
	outside := filepath.Join(g.Dir, "outside")
	Must(t, os.WriteFile(outside, []byte("private words"), 0o600))
	Must(t, os.Symlink(outside, filepath.Join(g.Workspace, "link")))
	c := g.Dial("a")
	for _, path := range []string{"../outside", outside, "link"} {
		result := c.Use("read_file", M{"path": path})
		Check(t, result.Status == "error" && !strings.Contains(result.Output, "private words"), "read %s", path)
	}
	c.Use("exec", M{"command": "env > seen"})
	env := g.Read("seen")
	Check(t, strings.Contains(env, "PATH=") && !strings.Contains(env, APIKey) && !strings.Contains(env, Token), "commands see the gateway's secrets")
}

func TestExecIsConfinedByDefault(t *testing.T) {
	g := start(t, M{"tools": nil})
	Must(t, os.WriteFile(filepath.Join(g.Dir, "outside"), []byte("private words"), 0o600))
	c := g.Dial("a")
	c.Say(Calls(Exec(fmt.Sprintf("echo ok > inside; cat ../outside ../gateway.yaml /proc/%d/environ > seen; echo x > ../escaped", g.Pid()))))
	for f := c.Next(); f.Type != "turn_end"; f = c.Next() {
		if f.Type == "approval" { // this OS offers no sandbox
			c.Send(M{"type": "approve", "call": f.Call, "allow": false})
		}
	}
	result := c.Seen.Of("tool_result").Last()
	Check(t, g.Read("seen")+g.Read("../escaped") == "", "escaped: %s", result)
	Check(t, result.Status == "denied" || g.Read("inside") == "ok\n", "ordinary work failed: %s", result)
}

func TestApprovalWaitsWithoutASlot(t *testing.T) {
	g := start(t, M{"max_concurrent_turns": 1, "tools": M{"exec": M{"mode": "ask"}}})
	c := g.Dial("a")
	for _, try := range []struct {
		answer func(call string)
		status string
	}{
		{func(call string) { g.Dial("a").Send(M{"type": "approve", "call": call, "allow": false}) }, "denied"},
		{func(string) { c.Say("/deny") }, "denied"},
		{func(string) { c.Say("/stop") }, "cancelled"},
		{func(call string) {
			expect(g, Token, 204, "POST /api/sessions/a/approve", M{"call": call, "allow": true})
		}, "ok"},
	} {
		c.Say(Calls(Exec("echo ran > file")))
		ask := c.Until("approval").Last()
		g.Dial("other").Turn("hello")
		Check(t, g.Read("file") == "" && ask.Name == "exec" && ask.Args["command"] == "echo ran > file", "ran without approval: %s", ask)
		try.answer(ask.Call)
		result := c.Until("turn_end").Of("tool_result").Last()
		Check(t, result.Status == try.status && (g.Read("file") != "") == (try.status == "ok"), "got %s, not %s", result, try.status)
		expect(g, Token, 400, "POST /api/sessions/a/approve", M{"call": ask.Call, "allow": true})
	}
	contains(t, expect(g, Token, 200, completions, chat(Calls(Exec("true")))), "nobody to ask")
}

func TestFetchRefusesLocalAddresses(t *testing.T) {
	g := start(t, nil)
	var hits atomic.Int32
	local := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer local.Close()
	c := g.Dial("a")
	for _, address := range []string{local.URL, strings.Replace(local.URL, "127.0.0.1", "localhost", 1)} {
		Check(t, c.Use("web_fetch", M{"url": address}).Status == "error" && hits.Load() == 0, "fetched %s", address)
	}
	Check(t, slices.Contains(offered(g), "web_fetch"), "web_fetch is not offered")
}

// playMCP, in its environment, makes the test binary an MCP server.
const playMCP = "E2E_PLAY_MCP"

func serveMCP() {
	s := mcpserver.NewMCPServer("e2e", "1")
	s.AddTool(mcp.NewTool("pid"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(strconv.Itoa(os.Getpid())), nil
	})
	_ = mcpserver.ServeStdio(s)
}

func TestMCPServersAndWhoHasThem(t *testing.T) {
	self, err := os.Executable()
	Must(t, err)
	g := start(t, M{
		"mcpServers": M{
			"good":   M{"command": self, "env": M{playMCP: "1", "GORACE": "atexit_sleep_ms=0"}},
			"broken": M{"command": "sh", "args": []string{"-c", "echo no licence >&2; exit 1"}},
		},
		"users": M{"ann": M{"token": ann, "mcp_servers": []string{"good", "broken"}}, "bob": M{"token": bob}},
	})
	c, granted, other := g.Dial("a"), g.DialAs(ann, "a"), g.DialAs(bob, "a")
	Eventually(t, "/tools shows both servers", func() bool {
		list := c.Command("/tools")
		return strings.Contains(list, "mcp_good_pid") && strings.Contains(list, "no licence")
	})
	contains(t, get(g, Token, "/api/status"), `"state":"ready"`)
	pid := c.Use("mcp_good_pid", M{}).Output
	Check(t, granted.Use("mcp_good_pid", M{}).Output == pid, "the server is not shared")
	Check(t, !strings.Contains(granted.Command("/tools"), "no licence"), "a user sees a server's output")
	Check(t, other.Use("mcp_good_pid", M{}).Status == "error" && !strings.Contains(other.Command("/tools"), "good"), "a user has a server with no grant")

	delete(g.Config, "mcpServers")
	delete(g.Config, "users")
	Check(t, reload(g), "the config was refused")
	Eventually(t, "the server has gone", func() bool { return syscall.Kill(decode[int](t, pid), 0) != nil })
	Check(t, c.Use("mcp_good_pid", M{}).Status == "error", "the tool is still there")
}
