// Package gatewaytest runs the real binary against the scripted model, on
// loopback, and talks to it as a client would.
package gatewaytest

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
)

// The secrets in a gateway's environment.
const (
	Token  = "owner-token-0123456789abcdef"
	APIKey = "sk-test-0123456789abcdef"
)

// M is a JSON object.
type M = map[string]any

// Gateway is one gateway process with its own folders and model.
type Gateway struct {
	T                          testing.TB
	Model                      *fakemodel.Model
	Config                     M
	Env                        []string // further variables
	Dir, Workspace, ConfigPath string
	Addr                       string // known once it has run, and the same after a restart

	cmd  *exec.Cmd
	done chan struct{}
}

// Start is [New] and [Gateway.Run].
func Start(t testing.TB, config M) *Gateway {
	t.Helper()
	g := New(t, config)
	g.Run()
	return g
}

// New prepares a gateway. config is laid over settings under which commands
// run unsandboxed; a nil value removes its key. The test fails if the model
// gets an invalid history, or if the gateway logs a data race or a secret.
func New(t testing.TB, config M) *Gateway {
	t.Helper()
	dir := t.TempDir()
	g := &Gateway{T: t, Model: &fakemodel.Model{Record: true}, Dir: dir,
		Workspace: filepath.Join(dir, "workspace"), ConfigPath: filepath.Join(dir, "gateway.yaml")}
	Must(t, os.Mkdir(g.Workspace, 0o700))
	server := httptest.NewServer(g.Model)
	g.Config = merge(M{
		"listen":   OwnLoopback() + ":0",
		"data_dir": filepath.Join(dir, "data"),
		"model":    M{"base_url": server.URL + "/v1", "api_key": "${OPENAI_API_KEY}", "name": "fake"},
		"agents":   M{"default": M{"workspace": g.Workspace}},
		"tools":    M{"exec": M{"mode": "allow"}},
	}, config)
	t.Cleanup(func() {
		g.Kill()
		server.CloseClientConnections()
		server.Close()
		if n := g.Model.Rejected.Load(); n > 0 {
			t.Errorf("the model refused %d invalid histories", n)
		}
		log := g.Log()
		for _, never := range []string{"DATA RACE", Token, APIKey} {
			if strings.Contains(log, never) {
				t.Errorf("the gateway's output holds %q", never)
			}
		}
		if t.Failed() {
			t.Logf("the gateway's output:\n%s", log[max(0, len(log)-6000):])
		}
	})
	return g
}

func merge(base, over M) M {
	out := maps.Clone(base)
	for key, value := range over {
		a, aIsMap := out[key].(M)
		b, bIsMap := value.(M)
		switch {
		case value == nil:
			delete(out, key)
		case aIsMap && bIsMap:
			out[key] = merge(a, b)
		default:
			out[key] = value
		}
	}
	return out
}

// Command prepares the binary with a clean environment.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(g.T), args...)
	cmd.Dir = g.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.Dir, "GATEWAY_TOKEN=" + Token, "OPENAI_API_KEY=" + APIKey, "GORACE=atexit_sleep_ms=0"}
	cmd.Env = append(cmd.Env, g.Env...)
	return cmd
}

// WriteConfig saves Config to ConfigPath.
func (g *Gateway) WriteConfig() {
	config, err := json.MarshalIndent(g.Config, "", "  ")
	Must(g.T, err)
	Must(g.T, os.WriteFile(g.ConfigPath, config, 0o600))
}

// Run starts the process, or starts it again, and waits until it serves.
func (g *Gateway) Run() {
	g.T.Helper()
	if g.Addr != "" {
		g.Config["listen"] = g.Addr
	}
	g.WriteConfig()
	before := len(g.Log())
	log, err := os.OpenFile(filepath.Join(g.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(g.T, err)
	defer log.Close()
	cmd, done := g.Command("serve", "--config", g.ConfigPath), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	Must(g.T, cmd.Start())
	g.cmd, g.done = cmd, done
	go func() { _ = cmd.Wait(); close(done) }()
	serving := regexp.MustCompile(`serving.*https?://([^\s"]+)`)
	Eventually(g.T, "the gateway serves", func() bool {
		exited := g.exited()
		match := serving.FindStringSubmatch(g.Log()[before:])
		if match != nil {
			g.Addr = match[1]
		}
		Check(g.T, match != nil || !exited, "the gateway exited")
		return match != nil
	})
}

func (g *Gateway) exited() bool {
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// Pid is the running process's id.
func (g *Gateway) Pid() int { return g.cmd.Process.Pid }

// Signal signals the process.
func (g *Gateway) Signal(s syscall.Signal) { _ = g.cmd.Process.Signal(s) }

// Kill is kill -9.
func (g *Gateway) Kill() {
	if g.cmd != nil {
		g.Signal(syscall.SIGKILL)
		<-g.done
	}
}

// Wait returns the exit code.
func (g *Gateway) Wait() int {
	g.T.Helper()
	Eventually(g.T, "the gateway exits", g.exited)
	return g.cmd.ProcessState.ExitCode()
}

// Log is all that the process has printed.
func (g *Gateway) Log() string {
	text, _ := os.ReadFile(filepath.Join(g.Dir, "log"))
	return string(text)
}

// HTTP makes a request as the owner. A body that is not a string is sent as JSON.
func (g *Gateway) HTTP(method, path string, body any) (status int, reply string) {
	g.T.Helper()
	return g.HTTPAs(Token, method, path, body)
}

// HTTPAs makes a request with the given token, or none.
func (g *Gateway) HTTPAs(token, method, path string, body any) (status int, reply string) {
	g.T.Helper()
	payload, isText := body.(string)
	if body != nil && !isText {
		payload = JSON(body)
	}
	req, err := http.NewRequest(method, "http://"+g.Addr+path, bytes.NewBufferString(payload))
	Must(g.T, err)
	req.Close = true
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := (&http.Client{Timeout: Patience}).Do(req)
	Must(g.T, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	Must(g.T, err)
	return res.StatusCode, string(text)
}

// Events returns a session's stored log, which is empty if it has none.
func (g *Gateway) Events(session string) (log Frames) {
	g.T.Helper()
	status, body := g.HTTP("GET", "/api/sessions/"+url.PathEscape(session)+"/events", nil)
	if status == http.StatusNotFound {
		return nil
	}
	Check(g.T, status == http.StatusOK, "events of %q: status %d, %.200s", session, status, body)
	for line := range strings.Lines(body) {
		log = append(log, parse(g.T, []byte(strings.TrimSpace(line))))
	}
	return log
}

// Write puts a file into the workspace, whole at once, since a command may be polling for it.
func (g *Gateway) Write(name, content string) {
	draft := filepath.Join(g.Dir, "draft")
	Must(g.T, os.WriteFile(draft, []byte(content), 0o600))
	Must(g.T, os.Rename(draft, filepath.Join(g.Workspace, name)))
}

// Read returns a workspace file, or "" if there is none.
func (g *Gateway) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(g.Workspace, name))
	return string(text)
}

// LastRequest is the newest request that the model got.
func (g *Gateway) LastRequest() fakemodel.Request {
	g.T.Helper()
	all := g.Model.Requests()
	Check(g.T, len(all) > 0, "the model got no request")
	return all[len(all)-1]
}

// Patience is how long a test waits for what should happen at once.
const Patience = 30 * time.Second

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	Check(t, err == nil, "%v", err)
}

// Check fails the test unless ok.
func Check(t testing.TB, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Fatalf(format, args...)
	}
}

// Eventually waits until ok holds.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(Patience); !ok(); <-poll.C {
		Check(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}
