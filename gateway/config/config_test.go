package config_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/heartbeat"
)

const secret = "sk-hunter2-0123456789abcdefghij"

func TestMain(m *testing.M) {
	for name := range strings.FieldsSeq("OPENAI_API_KEY OPENAI_BASE_URL OPENAI_MODEL GATEWAY_TOKEN GATEWAY_CONFIG XDG_DATA_HOME XDG_CONFIG_HOME") {
		os.Unsetenv(name)
	}
	goleak.VerifyTestMain(m)
}

// home gives the test a home folder of its own.
func home(t testing.TB) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load reads text as the file ~/etc/gateway.yaml.
func load(t testing.TB, text string) (*config.Config, error) {
	path := filepath.Join(os.Getenv("HOME"), "etc", "gateway.yaml")
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Load(path)
}

func valid(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := load(t, text)
	must(t, err)
	return c
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	dir := home(t)
	t.Setenv("XDG_DATA_HOME", dir)
	c, err := config.Load("")
	must(t, err)
	same(t, c, &config.Config{
		Listen: "127.0.0.1:8765", DataDir: dir + "/pulsegate", Workspaces: dir + "/pulsegate/workspaces",
		Log: config.Log{Level: "info", Format: "text"}, MaxConcurrentTurns: 64, MaxConnections: 50_000, ShutdownGrace: 5 * time.Second,
		Agents: map[string]config.Agent{"default": {MaxIterations: 50}},
	})
	for _, empty := range []string{"", "# nothing\n", "---\n", "{}", "listen:\nagents:\nshutdown_grace: ~\n"} {
		got := valid(t, empty)
		got.Path = ""
		same(t, got, c)
	}

	t.Setenv("GATEWAY_TOKEN", secret)
	c = valid(t, "max_concurrent_turns: 0\nshutdown_grace: 0\ncluster: {postgres: p, nats: n}")
	same(t, []any{c.MaxConcurrentTurns, c.ShutdownGrace, c.Cluster.Lease, c.Token}, []any{0, time.Duration(0), 10 * time.Second, secret})
}

func TestDefaultFile(t *testing.T) {
	dir := home(t)
	path, err := config.DefaultPath()
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte("listen: localhost:1"), 0o600))
	c, err := config.Load("")
	must(t, err)
	same(t, c.Listen, "localhost:1")

	t.Setenv("GATEWAY_CONFIG", dir+"/missing.yaml")
	if _, err := config.Load(""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that is named but missing: %v", err)
	}
}

const sample = `# A comment.
data_dir: ~/data
shutdown_grace: 1.5
model: &main
  name: 007
  base_url: http://localhost:1/v1/chat/completions
  extra_body: {seed: 7, stop: [a], user: null}
models:
  cheap:
    <<: *main
    name: small
agents:
  default:
    workspace: work
    tools: []
    prompt: |
      It costs $5, $HOME, $$ or ${ 1 }.
      Write $${NAME}.
    heartbeat: {interval: 1h30m, act_every_n_ticks: 0, model: cheap}
`

func TestValues(t *testing.T) {
	dir := home(t)
	c := valid(t, sample)
	same(t, []any{c.DataDir, c.ShutdownGrace, c.Model.Name}, []any{dir + "/data", 1500 * time.Millisecond, "007"})
	same(t, c.Model.ExtraBody, map[string]any{"seed": uint64(7), "stop": []any{"a"}, "user": nil})
	same(t, []string{c.Models["cheap"].Name, c.Models["cheap"].BaseURL}, []string{"small", c.Model.BaseURL})
	beat := heartbeat.NewConfig("")
	beat.Interval, beat.ActEveryNTicks, beat.Model = 90*time.Minute, 0, "cheap"
	same(t, c.Agents["default"], config.Agent{
		Workspace: dir + "/etc/work", Tools: []string{}, MaxIterations: 50,
		Prompt:    "It costs $5, $HOME, $$ or ${ 1 }.\nWrite ${NAME}.\n",
		Heartbeat: &beat,
	})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	home(t)
	want, crlf := valid(t, sample), strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	must(t, err)
	for _, text := range []string{"\uFEFF" + sample, crlf, "\uFEFF" + crlf, utf16, "%YAML 1.2\n---\n" + sample + "...\n"} {
		same(t, valid(t, text), want)
	}
	c := valid(t, "{\n\t\"agents\": {\n\t\t\"default\":{\"prompt\":\"a\\/b \\ud83d\\ude00\\n\"}\n\t},\n\t\"shutdown_grace\":2, \"daily_tokens\": 1.0e6\n}")
	same(t, []any{c.Agents["default"].Prompt, c.ShutdownGrace, c.DailyTokens}, []any{"a/b 😀\n", 2 * time.Second, int64(1e6)})
}

func TestVariables(t *testing.T) {
	home(t)
	const hostile = "x\"\nlisten: evil:1 # ${N} *a"
	t.Setenv("TEXT", hostile)
	t.Setenv("N", "12")
	c := valid(t, `
max_concurrent_turns: ${N}
shutdown_grace: ${N}m
agents:
  default:
    prompt: ${TEXT}
  other:
    prompt: ${UNSET:-x} ${env:N}
mcpServers:
  s: {command: ./run, timeout: 5, autoApprove: [], env: {A: "${env:N}", B: "${UNSET:-x}", C: 1.10}}
`)
	same(t, []any{c.MaxConcurrentTurns, c.ShutdownGrace, c.Listen}, []any{12, 12 * time.Minute, "127.0.0.1:8765"})
	same(t, []string{c.Agents["default"].Prompt, c.Agents["other"].Prompt}, []string{hostile, "${UNSET:-x} ${env:N}"})
	same(t, c.MCPServers["s"].Env, map[string]string{"A": "12", "B": "x", "C": "1.10"})
	same(t, c.MCPServers["s"].Command, filepath.Dir(c.Path)+"/run")
	if len(c.Warnings) != 2 || !strings.Contains(c.Warnings[0], `:10:23: mcpServers.s: unknown key "timeout"; the nearest known key is "call_timeout"`) {
		t.Errorf("warnings: %q", c.Warnings)
	}
}

func TestModelFromTheEnvironment(t *testing.T) {
	const local = "http://localhost:1/v1"
	for _, tc := range []struct {
		key, base, name, file string
		want                  string // URL, key and name; or part of the error
	}{
		{key: "k", name: "m", want: "https://api.openai.com/v1" + " k m"},
		{key: "k", base: local, name: "m", want: local + " k m"},
		{key: "k", base: local, name: "m", file: "model: {context_window: 9000}", want: local + " k m"},
		{key: "k", file: "model: {name: own}", want: "https://api.openai.com/v1" + " k own"},
		{key: "k", file: "model: {name: own, base_url: 'https://api.openai.com/v1/'}", want: "/v1/ k own"},
		{key: "k", name: "m", file: "model: {base_url: '" + local + "'}", want: local + "  m"},
		{key: "k", file: "model: {name: own, base_url: 'https://api.openai.com.example/v1'}", want: "example/v1  own"},
		{key: "k", file: "agents: {default: {model: {name: own}}}", want: " k own"},
		{key: "k", want: "no model at all"},
		{base: local, want: "OPENAI_MODEL"},
		{file: "model: {api_key: k}", want: "name is missing"},
		{file: "agents: {other: {model: {name: m}}}", want: "the default agent has no model"},
	} {
		home(t)
		t.Setenv("OPENAI_API_KEY", tc.key)
		t.Setenv("OPENAI_BASE_URL", tc.base)
		t.Setenv("OPENAI_MODEL", tc.name)
		c, err := load(t, tc.file)
		got := fmt.Sprint(err)
		if err == nil && c.Model == nil {
			got = "no model at all"
		} else if err == nil {
			got = c.Model.BaseURL + " " + c.Model.APIKey + " " + c.Model.Name
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}

	t.Setenv("OPENAI_API_KEY", "k")
	m := valid(t, "model: {name: a, fallbacks: [{name: b}, {name: c, base_url: '"+local+"'}]}").Model
	same(t, []any{m.Fallbacks[0].APIKey, m.Fallbacks[1].APIKey}, []any{"k", ""})
}

func TestMistakes(t *testing.T) {
	home(t)
	t.Setenv("SECRET", secret)
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for text, want := range map[string]string{
		"max_concurent_turns: 3":                                         `:1:1: unknown key "max_concurent_turns"; the nearest known key is "max_concurrent_turns"`,
		"mcp_servers: {}":                                                `the nearest known key is "mcpServers"`,
		"model:\n  name: m\n  api_key: ${NO_SUCH}":                       ":3:12: model.api_key: the environment variable NO_SUCH is not set",
		"shutdown_grace: soon":                                           `:1:17: shutdown_grace: "soon" is not a duration`,
		"shutdown_grace: 1e99":                                           "is not a duration",
		"shutdown_grace: ${SECRET}":                                      `"${SECRET}" is not a duration`,
		"\nshutdown_grace: -1":                                           ":2:1: shutdown_grace: must not be negative",
		"max_connections: 1.5":                                           "is not a whole number",
		"daily_tokens: 128.000":                                          "is not a whole number",
		"listen: 8765":                                                   "listen: \"8765\" is not a host and port",
		"- a":                                                            "expected a block of keys, but found a list",
		"listen: a:1\nlisten: b:1":                                       ":2:1: ",
		"listen: a:1\n---\nlisten: b:1":                                  "a second document",
		"model:\n  api_key: \"" + secret:                                 ":2:12: not valid YAML",
		"model:\n\tapi_key: " + secret:                                   ":2:1: not valid YAML",
		"model:\n  name: m\n api_key: " + secret:                         ":3:2: not valid YAML",
		"model: {name: m, api_key: ${SECRET}}":                           `write "${VAR}" in quotes`,
		"model: {name: m, api_key=" + secret + "}":                       `unknown key "api_key…"`,
		"model: {name: m, api: '${SECRET}'}":                             `:1:18: model: api is "${SECRET}"`,
		"model: {name: m, fallbacks: [{api: chat}]}":                     "model.fallbacks.0: name is missing",
		"model: *nothing":                                                "no anchor",
		"users: {ann: " + secret + "}":                                   "users.ann: expected a block of keys",
		"users: {ann: {" + secret + "}}":                                 "users.ann: unknown key",
		"{listen: ':80', users: {ann: {token: eleven-long}}}":            "users.ann.token: a token needs at least 16",
		"users: {ann: {token: short}}":                                   "users.ann.token: a token needs at least 16",
		"users: {ann: {agents: [nobody]}}":                               `:1:24: users.ann.agents.0: no agent is named "nobody"`,
		"users: {'': {}}":                                                "a user's name",
		"users: {'slack:U1': {token: '${SECRET}'}}":                      "a name with a colon",
		"users: {a: &u {token: " + secret + "}, b: *u}":                  `users.b.token: "a" has the same token`,
		"agents: {'../up': {}}":                                          "an agent's name",
		"agents: {Default: {}}":                                          "only in letter case",
		"agents: {a: {mcp_servers: [s]}}":                                `no MCP server is named "s"`,
		"agents: {a: {tools: ['[']}}":                                    "malformed",
		"agents: {a: {heartbeat: {model: m}}}":                           `agents.a.heartbeat.model: no entry of models is named "m"`,
		"agents:\n a:\n  heartbeat:\n   interval: 0":                     ":4:4: agents.a.heartbeat: interval",
		"schedules: {s: {agent: x, prompt: p, every: 60}}":               `no agent is named "x"`,
		"tools:\n  exec:\n    mode: yolo":                                ":3:5: tools.exec: mode",
		"mcpServers: {s: {}}":                                            "mcpServers.s: set either command or url",
		"channels: {telegram: {}}":                                       "channels.telegram: token",
		"allowed_origins: ['https://a.example/chat']":                    "an origin is",
		"cluster: {postgres: p, nats: n}":                                "set GATEWAY_TOKEN",
		"agents: {a: {prompt: caf\xe9}}":                                 ":1:25: this is not UTF-8",
		"agents: {default: {workspace: .}}":                              "the config file",
		"agents: {default: {workspace: ~/.local}}\ndata_dir: ~/.local/d": "the data folder",
		strings.Repeat("[", 1000):                                        "nested more than",
		strings.Repeat("#", 5<<20):                                       "larger than 4 MiB",
		strings.Repeat("a: b\n", 60_000):                                 "more than 50000 keys",
		"model:\n  name:\u00a0m\n  api: chat":                            "a plain space after each colon",
		bomb:                                                             "values",
	} {
		_, err := load(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "gateway.yaml") || strings.Contains(got, "hunter2") {
			t.Errorf("%.80q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestLinksIntoAWorkspace(t *testing.T) {
	dir := home(t)
	must(t, cmp.Or(os.MkdirAll(dir+"/work/sub", 0o700), os.Mkdir(dir+"/safe", 0o700),
		os.Symlink(dir+"/work/sub", dir+"/in"), os.Symlink(dir+"/safe", dir+"/work/out"), os.Symlink(dir, dir+"/all")))
	for _, text := range []string{
		"data_dir: ~/in/new\nagents: {default: {workspace: ~/work}}",
		"data_dir: ~/work/out\nagents: {default: {workspace: ~/work}}", // the agent could bend the link
		"data_dir: ~/safe\nagents: {default: {workspace: ~/all}}",
	} {
		if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), "is inside the workspace") {
			t.Errorf("%q: %v", text, err)
		}
	}
	valid(t, "data_dir: ~/work2\nagents: {default: {workspace: ~/work}}\nusers: {'slack:U1': {shell: true}}")
}

func TestLoadKeysNeedsNoSecrets(t *testing.T) {
	dir := home(t)
	_, _ = load(t, "data_dir: ~/d\nmodel:\n  api_key: ${NO_SUCH}")
	c, err := config.LoadKeys(dir+"/etc/gateway.yaml", "data_dir")
	must(t, err)
	same(t, c.DataDir, dir+"/d")
}

func TestDecode(t *testing.T) {
	var h heartbeat.Config
	must(t, config.Decode([]byte(`{"jitter": 2, "check": "echo ${HOME} $${x}"}`), &h))
	same(t, h, heartbeat.Config{Jitter: 2 * time.Second, Check: "echo ${HOME} $${x}"})
	same(t, fmt.Sprint(config.Decode([]byte(`{"intervall": 2}`), &h)), `line 1, column 2: unknown key "intervall"; the nearest known key is "interval"`)
}

func FuzzLoad(f *testing.F) {
	home(f)
	f.Add(sample)
	f.Add(`{"mcpServers": {"s": {"url": "http://a", "oauth": {"scopes": [1, {a: b}]}}}, "users": {? a : !!str &x}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if config.Decode([]byte(text), new(config.Config)) != nil {
			return // far quicker than a file
		}
		c, err := load(t, text)
		if err == nil {
			must(t, c.Validate())
		} else if e, ok := errors.AsType[*config.Error](err); !ok || e.File == "" {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
