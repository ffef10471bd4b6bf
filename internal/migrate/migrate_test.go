package migrate_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/gateway/config"
	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/migrate"
)

type tree = map[string]string

func put(t testing.TB, dir string, files tree) string {
	for name, text := range files {
		path := filepath.Join(dir, name)
		gt.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		gt.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func contents(dir string) tree {
	files := tree{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			files[name] = string(data)
		}
		return nil
	})
	return files
}

// newHome gives a test a home folder of its own, and returns the place of its config.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", filepath.Join(home, "data"))
	return filepath.Join(home, "gateway.yaml")
}

type outcome struct {
	*config.Config
	t    *testing.T
	plan string
}

// bring migrates a folder, checks that it is unchanged, and loads the new config.
func bring(t *testing.T, dir, configPath string) outcome {
	t.Helper()
	before := contents(dir)
	plan, err := migrate.New(dir, configPath)
	gt.Must(t, err)
	gt.Must(t, plan.Apply())
	if !maps.Equal(contents(dir), before) {
		t.Error("the source has changed")
	}
	if strings.Contains(plan.String(), "secret-") {
		t.Errorf("the plan shows a key:\n%s", plan)
	}
	cfg, err := config.Load(plan.ConfigPath)
	gt.Must(t, err)
	return outcome{cfg, t, plan.String()}
}

// is compares values with how they print.
func (o outcome) is(what, want string, got ...any) {
	o.t.Helper()
	if got := strings.TrimSpace(fmt.Sprintln(got...)); got != want {
		o.t.Errorf("%s:\ngot  %s\nwant %s", what, got, want)
	}
}

func (o outcome) files(agent, want string) {
	o.t.Helper()
	o.is("the files of "+agent, want, slices.Sorted(maps.Keys(contents(o.Workspace("", agent)))))
}

func (o outcome) says(parts ...string) {
	o.t.Helper()
	for _, part := range parts {
		if !strings.Contains(o.plan, part) {
			o.t.Errorf("the plan lacks %q:\n%s", part, o.plan)
		}
	}
}

func TestOpenClaw(t *testing.T) {
	dir := put(t, t.TempDir(), tree{
		"openclaw.json": `{ // JSON5
			agents: {
				defaults: {workspace: "/home/old/.openclaw/workspace", userTimezone: 'Europe/Paris',
					model: {primary: "anthropic/big", fallbacks: ["local", "openai-codex/gpt"]}, models: {"box/small": {alias: "local"}},
					heartbeat: {every: "1h", activeHours: {start: "08:00", end: "24:00"}}},
				entries: {main: {}, ops: {model: "box/small"}}},
			models: {providers: {box: {baseUrl: "http://box:11434", api: "ollama", models: [{id: "small", contextWindow: 9000}]}}},
			channels: {telegram: {botToken: {source: "env", id: "BOT"}, allowFrom: [42, "@ada"]}, irc: {}},
			commands: {ownerAllowFrom: ["telegram:42"]},
			mcp: {$include: "mcp.json5"},
			skills: {entries: {off: {enabled: false}}},
			tools: {deny: ["exec"]},
			talk: {voice: "x"},
		}`,
		"mcp.json5":                     `{servers: {docs: {command: "uvx", args: ["docs"], toolFilter: {exclude: ["admin_*"]}}}}`,
		".env":                          "export BOT='1:secret-bot'\n",
		"workspace/SOUL.md":             "Calm.",
		"workspace/memory/2026-01.md":   "A note.",
		"workspace/.git/HEAD":           "ref",
		"workspace/skills/off/SKILL.md": "Off.",
		"workspace-ops/AGENTS.md":       "Watch.",
		"skills/shared/SKILL.md":        "Shared.",
		"state/other":                   "",
	})
	db, err := sql.Open("sqlite", filepath.Join(dir, "state/openclaw.sqlite"))
	gt.Must(t, err)
	defer db.Close() // it stays open, so the rows are in the write-ahead log
	_, err = db.Exec(`PRAGMA journal_mode = wal;
		CREATE TABLE config_machine_state AS SELECT 'authProfiles.store' state_key,
			'{"profiles":{"a":{"type":"api_key","provider":"anthropic","key":"secret-a"}}}' value_json;
		CREATE TABLE channel_pairing_allow_entries AS SELECT 'telegram' channel_key, '77' entry;
		CREATE TABLE cron_job_scratch AS SELECT '' store_key, 'h' job_id, 'Check the mail.' content;
		CREATE TABLE cron_jobs (store_key, job_id, agent_id, payload_kind, sort_order, job_json);
		INSERT INTO cron_jobs VALUES ('', 'h', 'main', 'heartbeat', 0, '{"declarationKey":"heartbeat:main"}'),
			('', 'j', 'ops', 'agentTurn', 1, '{"name":"Daily brief","agentId":"ops","schedule":{"kind":"cron","expr":"0 9 * * *","tz":"Asia/Tokyo"},
				"payload":{"message":"Brief me."},"delivery":{"channel":"telegram","to":"-100:topic:5"}}')`)
	gt.Must(t, err)

	o := bring(t, dir, newHome(t))
	o.files("default", "[SOUL.md memory/2026-01.md skills/shared/SKILL.md]")
	o.files("ops", "[AGENTS.md skills/shared/SKILL.md]")
	o.is("model", "big https://api.anthropic.com/v1 secret-a 1", o.Model.Name, o.Model.BaseURL, o.Model.APIKey, len(o.Model.Fallbacks))
	for what, m := range map[string]config.Model{"fallback": o.Model.Fallbacks[0], "named model": o.Models["local"], "agent's model": *o.Agents["ops"].Model} {
		o.is(what, "small http://box:11434/v1 9000", m.Name, m.BaseURL, m.ContextWindow)
	}
	bot, beat, job, server := o.Channels.Telegram, o.Agents["default"].Heartbeat, o.Schedules["Daily-brief"], o.MCPServers["docs"]
	o.is("Telegram", "1:secret-bot 42 [77]", bot.Token, bot.Owner, bot.Allow)
	o.is("heartbeat", "1h0m0s 1 08:00-00:00 telegram:42 Check the mail.", beat.Interval, beat.ActEveryNTicks, beat.ActiveHours, beat.Notify, beat.Mission)
	o.is("schedule", "1 ops 0 9 * * * Asia/Tokyo telegram:-100/5 Brief me.", len(o.Schedules), job.Agent, job.Cron, job.Timezone, job.Notify, job.Prompt)
	o.is("MCP server", "uvx [docs] [admin_*]", server.Command, server.Args, server.Exclude)
	o.says("Found OpenClaw", `"openai-codex"`, "The channel irc", `"@ada"`, "The skill off", "talk")
}

func TestNanobot(t *testing.T) {
	o := bring(t, put(t, t.TempDir(), tree{
		"config.json": "\ufeff" + `{
			"agents": {"defaults": {"workspace": "~/.nanobot/workspace", "model": "anthropic/big", "provider": "auto", "fallbackModels": ["fast"]}},
			"modelPresets": {"fast": {"model": "deepseek-chat", "context_window_tokens": 64000}},
			"providers": {"anthropic": {"apiKey": null}, "openrouter": {"apiKey": "secret-r"}, "deepseek": {"api_key": "secret-d"}},
			"channels": {"sendProgress": true, "telegram": {"enabled": false, "token": "1:secret-t"},
				"slack": {"enabled": true, "botToken": "xoxb-secret-b", "appToken": "xapp-secret-a", "allowFrom": ["U1234567", "U7654321"]}},
			"gateway": {"heartbeat": {"enabled": true, "intervalS": 600}},
			"tools": {"mcpServers": {"none": {"command": "a", "enabledTools": []}, "broken": {"url": "ftp://x"},
				"web": {"type": "sse", "url": "https://x.example/sse", "toolTimeout": 30, "enabledTools": ["mcp_web_get"]}}}}`,
		"workspace/memory/MEMORY.md": "Likes tea.",
		"workspace/sessions/a.jsonl": "{}",
		"workspace/cron/jobs.json": `{"jobs": [
			{"name": "dream", "schedule": {"everyMs": 7200000}, "payload": {"kind": "system_event", "message": "x"}},
			{"name": "tea", "schedule": {"atMs": 4102444800000}, "payload": {"message": "Tea.", "originChannel": "slack", "originChatId": "C1"}},
			{"name": "old", "schedule": {"atMs": 1000}, "payload": {"message": "x"}},
			{"name": "off", "enabled": false, "schedule": {"everyMs": 60000}, "payload": {"message": "x"}},
			{"name": "odd", "schedule": {"expr": "at noon"}, "payload": {"message": "x"}}]}`,
	}), newHome(t))
	o.files("default", "[memory/MEMORY.md]")
	fast, web := o.Model.Fallbacks[0], o.MCPServers["web"]
	o.is("model", "anthropic/big https://openrouter.ai/api/v1 secret-r", o.Model.Name, o.Model.BaseURL, o.Model.APIKey)
	o.is("fallback", "deepseek-chat https://api.deepseek.com secret-d 64000", fast.Name, fast.BaseURL, fast.APIKey, fast.ContextWindow)
	o.is("chat apps", "<nil> xoxb-secret-b none [U1234567 U7654321]", o.Channels.Telegram, o.Channels.Slack.BotToken, o.Channels.Slack.Owner, o.Channels.Slack.Allow)
	o.is("MCP servers", "2 true sse 30s [get]", len(o.MCPServers), o.MCPServers["none"].Disabled, web.Type, web.CallTimeout, web.Include)
	o.is("heartbeat", "10m0s", o.Agents["default"].Heartbeat.Interval)
	o.is("schedules", "1 2100-01-01T00:00:00Z slack:C1", len(o.Schedules), o.Schedules["tea"].At, o.Schedules["tea"].Notify)
	o.says("Found nanobot", "Who you are on slack", "mcpServers.broken", "schedules.odd", `"old", whose time`, `"off", which is switched off`, "Past conversations")
}

func TestPicoClaw(t *testing.T) {
	o := bring(t, put(t, t.TempDir(), tree{
		"config.json": `{"version": 3, "agents": {"defaults": {"model_name": "mine"}},
			"model_list": [{"model_name": "sample", "provider": "zhipu", "model": "glm"},
				{"model_name": "mine", "model": "openai/m", "api_base": "http://box/v1"}, {"model_name": "other", "provider": "groq", "model": "a/b"}],
			"channel_list": {"bot": {"enabled": true, "type": "telegram", "allow_from": ["42|ada"]}},
			"tools": {"exec": {"enabled": false}, "mcp": {"enabled": true, "servers": {"a": {"enabled": true, "command": "a", "env_file": "a.env"}, "b": {"command": "b"}}}}}`,
		".security.yml":          "model_list:\n  mine:0:\n    api_keys: [secret-m]\n  other:0:\n    api_keys: [file://groq.key]\nchannel_list:\n  bot:\n    settings:\n      token: 1:secret-t\n",
		"groq.key":               "secret-g\n",
		"workspace/a.env":        "A=1",
		"workspace/AGENT.md":     "Be Pico.",
		"workspace/HEARTBEAT.md": "Rules.\nAdd your heartbeat tasks below this line:\n",
		"workspace/cron/jobs.json": `{"jobs": [{"name": "poll", "schedule": {"everyMs": 600000}, "payload": {"message": "Poll."}},
			{"name": "df", "schedule": {"everyMs": 600000}, "payload": {"message": "x", "command": "df"}}]}`,
	}), newHome(t))
	o.files("default", "[AGENT.md HEARTBEAT.md a.env]")
	o.is("models", "m http://box/v1 secret-m 1 a/b secret-g", o.Model.Name, o.Model.BaseURL, o.Model.APIKey, len(o.Models), o.Models["other"].Name, o.Models["other"].APIKey)
	o.is("Telegram", "1:secret-t 42", o.Channels.Telegram.Token, o.Channels.Telegram.Owner)
	o.is("MCP servers", "map[A:1] false true", o.MCPServers["a"].Env, o.MCPServers["a"].Disabled, o.MCPServers["b"].Disabled)
	o.is("the rest", "false <nil> 1 10m0s", slices.Contains(o.Agents["default"].Tools, "exec"), o.Agents["default"].Heartbeat, len(o.Schedules), o.Schedules["poll"].Every)
	o.says("Found PicoClaw", "the template with no tasks", `"df", which is a command`)
}

func TestHermes(t *testing.T) {
	o := bring(t, put(t, t.TempDir(), tree{
		"config.yaml": "model: {default: a/big, provider: auto}\nfallback_providers: [{provider: 'custom:box', model: small}]\n" +
			"custom_providers: [{name: box, base_url: 'http://box/v1'}]\nTELEGRAM_ALLOWED_USERS: 42\n" +
			"mcp_servers:\n  git: {command: git-mcp, env: {TOKEN: '${GIT}'}, timeout: 120, tools: {include: [log]}}\n",
		".env":                        "OPENROUTER_API_KEY=secret-r\r\nTELEGRAM_BOT_TOKEN=1:secret-t\r\nGIT=secret-g\r\nDISCORD_BOT_TOKEN=x\r\n",
		"SOUL.md":                     "Calm.",
		"memories/MEMORY.md":          "Likes tea.",
		"memories/USER.md":            "Ada.",
		"skills/kitchen/tea/SKILL.md": "Tea.",
		"skills/.hub/lock.json":       "{}",
		"cron/jobs.json": `{"jobs": [{"name": "poll", "prompt": "Poll.", "skills": ["tea"], "schedule": {"minutes": 120},
			"deliver": "origin", "origin": {"platform": "telegram", "chat_id": "42"}}, {"name": "sh", "script": "a.sh"}]}`,
	}), newHome(t))
	o.files("default", "[MEMORY.md SOUL.md USER.md skills/kitchen/tea/SKILL.md]")
	git, poll := o.MCPServers["git"], o.Schedules["poll"]
	o.is("models", "a/big secret-r small http://box/v1", o.Model.Name, o.Model.APIKey, o.Model.Fallbacks[0].Name, o.Model.Fallbacks[0].BaseURL, o.Model.Fallbacks[0].APIKey)
	o.is("Telegram", "1:secret-t 42", o.Channels.Telegram.Token, o.Channels.Telegram.Owner)
	o.is("MCP server", "map[TOKEN:secret-g] 2m0s [log]", git.Env, git.CallTimeout, git.Include)
	o.is("schedule", "2h0m0s telegram:42 Poll.\nUse these skills: tea.", poll.Every, poll.Notify, poll.Prompt)
	o.says("Found Hermes", "The channel discord", `"sh", which runs a script`)
}

func TestRestrictionsStay(t *testing.T) {
	const (
		reading = "read_file list_dir grep"
		files   = reading + " write_file edit_file"
		rest    = "search_history spawn_agent schedule mcp_*"
	)
	for _, c := range []struct{ file, text, want string }{
		{"openclaw.json", `{tools: {profile: "coding"}}`, "all"},
		{"openclaw.json", `{tools: {profile: "minimal"}}`, "[]"},
		{"openclaw.json", `{tools: {profile: "minimal", alsoAllow: ["web_*"]}}`, "[web_fetch web_search]"},
		{"openclaw.json", `{tools: {allow: ["group:fs"], deny: ["Write", "edit"]}}`, "[" + reading + "]"},
		{"openclaw.json", `{agents: {list: [{id: "a", tools: {allow: ["read"]}}]}}`, "[" + reading + "]"},
		{"openclaw.json", `{tools: {deny: ["group:web"], exec: {mode: "deny"}}}`, "[" + files + " send_file " + rest + "]"},
		{"openclaw.json", `{tools: {exec: {security: "allowlist"}}}`, "ask all"},
		{"openclaw.json", `{tools: {exec: {ask: "always"}}}`, "ask all"},
		{"config.json", `{"tools": {"web": {"enable": false}, "exec": {"enable": false}}}`, "[" + files + " send_file " + rest + "]"},
		{"config.yaml", "agent: {disabled_toolsets: [web, terminal]}", "[" + files + " send_file " + rest + "]"},
		{"config.yaml", "platform_toolsets: {cli: [hermes-cli], slack: []}", "all"},
		{"config.yaml", "platform_toolsets: {cli: [file]}", "[" + files + " send_file mcp_*]"},
	} {
		o := bring(t, put(t, t.TempDir(), tree{c.file: c.text}), newHome(t))
		var tools any = "all"
		if list := o.Agents["default"].Tools; list != nil {
			tools = list
		}
		o.is(c.text, c.want, o.Tools.Exec.Mode, tools)
	}
	closed := `{channels: {telegram: {botToken: "1:secret-t", dmPolicy: "disabled", allowFrom: [42]}}}`
	o := bring(t, put(t, t.TempDir(), tree{"openclaw.json": closed}), newHome(t))
	o.is("the people of a bot that took no direct messages", "none []", o.Channels.Telegram.Owner, o.Channels.Telegram.Allow)
	o = bring(t, put(t, t.TempDir(), tree{"config.yaml": "mcp_servers: {a: {command: a, tools: {include: []}}}"}), newHome(t))
	o.is("whether a server with no allowed tool is off", "true", o.MCPServers["a"].Disabled)
}

func TestABadModelCostsOnlyItself(t *testing.T) {
	for address, want := range map[string]string{"http://box/v1": "model: name good", "box?key=secret-b": "none is set up"} {
		o := bring(t, put(t, t.TempDir(), tree{"workspace/SOUL.md": "Calm.", "config.json": `{
			"agents": {"defaults": {"model": "bad", "provider": "a"}},
			"modelPresets": {"first": {"model": "bad", "provider": "a"}, "second": {"model": "good", "provider": "b"}},
			"providers": {"a": {"apiBase": "box?key=secret-a"}, "b": {"apiBase": "` + address + `"}}}`}), newHome(t))
		o.files("default", "[SOUL.md]")
		o.says("model, which is not valid", want)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	path := newHome(t)
	mine := tree{"gateway.yaml": "agents: {default: {workspace: desk}}\n", "desk/SOUL.md": "Mine.", "desk/USER.md": "Same."}
	home := put(t, filepath.Dir(path), mine)
	dir := put(t, t.TempDir(), tree{"config.json": "{}", "workspace/SOUL.md": "Theirs.", "workspace/USER.md": "Same.", "workspace/a/b": "New.", "key": "k"})
	gt.Must(t, os.Symlink(filepath.Join(dir, "workspace/a"), filepath.Join(dir, "workspace/in")))
	gt.Must(t, os.Symlink("../key", filepath.Join(dir, "workspace/out")))
	o := bring(t, dir, path)
	for name, text := range mine {
		o.is(name, strings.TrimSpace(text), contents(home)[name])
	}
	link, _ := os.Readlink(filepath.Join(home, "desk/in"))
	o.is("the new config and a link", "gateway.nanobot-1.yaml a", filepath.Base(o.Path), link)
	o.files("default", "[SOUL.md USER.md a/b]")
	o.says("SOUL.md exists and differs", "out, a link that leads out")
}

func TestUnsetVariablesAreNamed(t *testing.T) {
	dir := put(t, t.TempDir(), tree{"config.json": `{"agents": {"defaults": {"model": "groq/m"}}, "providers": {"groq": {"apiKey": "${NO_SUCH_KEY}"}}}`})
	plan, err := migrate.New(dir, newHome(t))
	gt.Must(t, err)
	outcome{t: t, plan: plan.String()}.says("model: name m", "before you start the gateway:\n  - NO_SUCH_KEY")
}

func TestRefusals(t *testing.T) {
	for want, files := range map[string]tree{
		"has no openclaw.json":         {"other": ""},
		"openclaw.json: invalid":       {"openclaw.json": `{key: "secret-a" oops}`},
		"config.yaml: [":               {"config.yaml": "key: secret-a\n  oops: ["},
		".env: a line is not":          {"config.yaml": "", ".env": "KEY='secret-a"},
		"openclaw.sqlite: file is not": {"openclaw.json": "{}", "state/openclaw.sqlite": strings.Repeat("x", 4096)},
	} {
		_, err := migrate.New(put(t, t.TempDir(), files), newHome(t))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret-") {
			t.Errorf("got %v, want an error with %q and no key", err, want)
		}
	}
	dir := put(t, t.TempDir(), tree{"config.json": "{}"})
	if _, err := migrate.New(dir, filepath.Join(dir, "new/gateway.yaml")); err == nil || !strings.Contains(err.Error(), "must stay as it is") {
		t.Errorf("a config inside the source: got %v", err)
	}
}

func TestAnyPromptArrivesAsItWas(t *testing.T) {
	path, dir := newHome(t), put(t, t.TempDir(), tree{"config.json": "{}"})
	pieces := rapid.OneOf(rapid.StringN(0, 4, -1), rapid.SampledFrom([]string{"${HOME}", "$${", "$", "\n", ": ", " #", `"`, `\`, "null", "- ", "*a"}))
	rapid.Check(t, func(r *rapid.T) {
		prompt := "a" + strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(r, "pieces"), "")
		text, _ := json.Marshal(prompt)
		put(t, dir, tree{"cron/jobs.json": fmt.Sprintf(`{"jobs": [{"name": "j", "schedule": {"everyMs": 60000}, "payload": {"message": %s}}]}`, text)})
		defer os.Remove(path)
		if got := bring(t, dir, path).Schedules["j"].Prompt; got != prompt {
			r.Errorf("got %q, want %q", got, prompt)
		}
	})
}
