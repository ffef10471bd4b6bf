//go:build mcpreal

// These tests need Node, and `npm ci` in testdata.

package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

const packages = "testdata/node_modules/@modelcontextprotocol/"

// listening starts server-everything on loopback and returns its address.
func listening(t *testing.T, mode string) string {
	output := newBench(t)
	p, err := proc.Start(proc.Spec{
		Path: "node", Args: []string{"--require", "./testdata/loopback.cjs", packages + "server-everything/dist/index.js", mode},
		Env: proc.BasicEnv(), Stdout: output, Stderr: t.Output(),
	})
	gt.Must(t, err)
	t.Cleanup(p.Stop)
	var match []string
	gt.Eventually(t, "the server listens", func() bool {
		match = regexp.MustCompile(`bound to (\S+)\n`).FindStringSubmatch(output.record())
		return match != nil
	})
	return "http://" + match[1]
}

func TestRealEverything(t *testing.T) {
	t.Run("stdio", func(t *testing.T) {
		tryEverything(t, mcp.ServerConfig{Command: "node", Args: []string{packages + "server-everything/dist/index.js"}})
	})
	t.Run("http", func(t *testing.T) { tryEverything(t, mcp.ServerConfig{URL: listening(t, "streamableHttp") + "/mcp"}) })
	t.Run("sse", func(t *testing.T) { tryEverything(t, mcp.ServerConfig{URL: listening(t, "sse") + "/sse"}) })
}

func tryEverything(t *testing.T, config mcp.ServerConfig) {
	b := start(t, config)
	contains(t, b.use("mcp_s_echo", `{"message":"héllo"}`), "héllo")
	contains(t, b.fail("mcp_s_get-sum", `{"a":"one"}`), "reported an error")
	equal(t, strings.Count(b.use("mcp_s_get-structured-content", `{"location":"Chicago"}`), "humidity"), 1)
	contains(t, b.use("mcp_s_get-resource-links", `{"count":1}`), "[resource link] demo://")
	result, err := b.run(t.Context(), b.tool("mcp_s_get-tiny-image"), "{}")
	gt.Must(t, err)
	equal(t, len(result.Images), 1)

	first, _, _ := strings.Cut(b.use("mcp_list_resources", `{"server":"s"}`), " | ")
	contains(t, b.use("mcp_read_resource", fmt.Sprintf(`{"server":"s","uri":%q}`, first)), "[resource "+first+"]\n#")

	cancel := b.begin("mcp_s_trigger-long-running-operation", `{"duration":30,"steps":300}`)
	gt.Eventually(t, "progress is heard", func() bool { return strings.Contains(b.record(), " 2/300") })
	equal(t, cancel(), context.Canceled)
	contains(t, b.use("mcp_s_get-sum", `{"a":1,"b":2}`), "3")
	lacks(t, b.record(), "is down")
}

func TestRealFilesystem(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	gt.Must(t, err)
	b := start(t, mcp.ServerConfig{Command: "node", Args: []string{packages + "server-filesystem/dist/index.js", dir}})
	b.use("mcp_s_write_file", fmt.Sprintf(`{"path":%q,"content":"one\ntwo"}`, dir+"/a.txt"))
	equal(t, b.use("mcp_s_read_text_file", fmt.Sprintf(`{"path":%q}`, dir+"/a.txt")), "one\ntwo")
	b.fail("mcp_s_read_text_file", fmt.Sprintf(`{"path":%q}`, dir+"/missing"))
	equal(t, b.tool("mcp_s_read_text_file").Concurrent, true)
	equal(t, b.tool("mcp_s_write_file").Concurrent, false)

	gt.Must(t, os.WriteFile(dir+"/a.png", []byte("\x89PNG\r\n\x1a\n"), 0o600))
	equal(t, b.use("mcp_s_read_media_file", fmt.Sprintf(`{"path":%q}`, dir+"/a.png")), "[image/png, 8 bytes]")
}

func TestRealPlaywright(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip(err)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script>document.write("<h1>Made by " + "a script</h1>")</script>`)
	}))
	defer site.Close()
	program, err := filepath.Abs("testdata/node_modules/@playwright/mcp/cli.js")
	gt.Must(t, err)
	g := gt.Start(t, gt.M{"mcpServers": gt.M{"browser": gt.M{
		"command": "node", "args": []string{program, "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium},
	}}})
	c := g.Dial("a")
	gt.Eventually(t, "the server is ready", func() bool { return strings.Contains(c.Command("/tools"), "browser_navigate") })
	saved := func(tool string, args gt.M) string {
		output := c.Use("mcp_browser_"+tool, args).Output
		path := regexp.MustCompile(`\]\((\S+)\)`).FindStringSubmatch(output)
		gt.Check(t, path != nil, "%s names no file: %s", tool, output)
		return c.Use("read_file", gt.M{"path": path[1]}).Output
	}
	contains(t, saved("browser_navigate", gt.M{"url": site.URL}), "Made by a script")
	contains(t, saved("browser_take_screenshot", gt.M{"filename": "shot.png", "type": "png", "scale": "css"}), "An image: image/png")
}
