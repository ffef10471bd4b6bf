package migrate

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// hermes reads ~/.hermes, which has no workspace: the agent's files lie among the program's.
func (s *source) hermes() {
	c := s.load("config.yaml")
	const agent = config.DefaultAgent
	s.folders = []folder{
		{agent: agent, from: s.path("SOUL.md"), to: "SOUL.md"},
		{agent: agent, from: s.path("memories/MEMORY.md"), to: "MEMORY.md"},
		{agent: agent, from: s.path("memories/USER.md"), to: "USER.md"},
		{agent: agent, from: s.path("scripts"), to: "scripts"},
		{agent: agent, from: s.path("skills"), to: "skills", except: []string{".hub", ".archive"}, disabled: c.at("skills", "disabled").texts()},
	}
	s.config["timezone"] = cmp.Or(c.at("timezone").text(), s.env["HERMES_TIMEZONE"])
	models := []block{s.hermesModel(c, c.at("model"))}
	for _, fallback := range c.at("fallback_providers").or(c.at("fallback_model")).items() {
		models = append(models, s.hermesModel(c, fallback))
	}
	s.config["model"] = chain(models...)
	for _, name := range c.at("mcp_servers").keys() {
		t := c.at("mcp_servers", name)
		server := s.addServer(name, t)
		if offersNoTool(t.at("tools", "include")) {
			server["disabled"] = true
		}
		maps.Copy(server, block{
			"include": t.at("tools", "include").texts(), "exclude": t.at("tools", "exclude").texts(),
			"call_timeout": duration(t.at("timeout").number(), time.Second), "start_timeout": duration(t.at("connect_timeout").number(), time.Second),
		})
	}
	s.hermesChannels(c)
	s.hermesTools(c)
	for _, t := range s.load("cron/jobs.json").at("jobs").items() {
		s.hermesJob(t)
	}
	if s.has("profiles") {
		s.leave("The further profiles. Migrate each folder in %s by itself.", s.path("profiles"))
	}
	c.ignore("_config_version", "custom_providers", "providers")
	s.leaveHistory("state.db")
	s.leaveUnread(c)
}

func (s *source) hermesModel(c, t tree) block {
	m := model{name: t.at("default").or(t.at("model")).or(t).text(), provider: t.at("provider").text(), window: t.at("context_length").number()}
	name := strings.TrimPrefix(m.provider, "custom:")
	custom := c.at("providers", name)
	for _, entry := range c.at("custom_providers").items() {
		if strings.EqualFold(entry.at("name").text(), name) {
			custom = entry
		}
	}
	m.url = s.setting(t.at("base_url").or(custom.at("base_url")).or(custom.at("api")).or(custom.at("url")))
	m.api, m.key = t.at("api_mode").or(custom.at("api_mode")).text(), s.setting(t.at("api_key").or(custom.at("api_key")))
	if variable := t.at("key_env").or(custom.at("key_env")).text(); m.key == "" && variable != "" {
		m.key = s.variable(variable)
	}
	switch m.provider {
	case "", "auto":
		m.provider = "openrouter"
	case "gemini":
		m.key = cmp.Or(m.key, literal(s.env["GOOGLE_API_KEY"]))
	case "anthropic":
		m.name, m.api = strings.TrimPrefix(m.name, "anthropic/"), "anthropic"
	case "nous", "openai-codex", "copilot": // logins, whose address takes no key
		m.url = ""
	}
	return s.modelBlock(m)
}

// hermesChannels reads the chat apps, which are set up by variables, in .env or at the top of the config.
func (s *source) hermesChannels(c tree) {
	variable := func(name string) string { return cmp.Or(s.env[name], c.at(name).text()) }
	for _, app := range []string{"telegram", "slack", "discord", "matrix", "mattermost", "signal", "whatsapp", "email"} {
		prefix := strings.ToUpper(app) + "_"
		allowed := strings.FieldsFunc(variable(prefix+"ALLOWED_USERS"), func(r rune) bool { return r == ',' || r == ' ' })
		if len(allowed) > 0 || s.env[prefix+"BOT_TOKEN"] != "" {
			s.addChannel(app, s.tokens(app, tree{}), allowed, nil)
		}
	}
}

func (s *source) hermesJob(t tree) {
	when := t.at("schedule")
	j := job{name: t.at("name").text(), prompt: t.at("prompt").text(), paused: t.at("enabled").isFalse(),
		cron: when.at("expr").text(), every: time.Duration(when.at("minutes").number()) * time.Minute}
	j.at, _ = time.Parse(time.RFC3339, when.at("run_at").text())
	if j.app, j.to, _ = strings.Cut(t.at("deliver").text(), ":"); j.app == "origin" {
		j.app, j.to = t.at("origin", "platform").text(), t.at("origin", "chat_id").text()
	}
	if skills := t.at("skills").texts(); len(skills) > 0 {
		j.prompt = strings.TrimSpace(j.prompt + "\nUse these skills: " + strings.Join(skills, ", ") + ".")
	}
	switch {
	case !t.at("script").empty():
		s.leave("The schedule %q, which runs a script. A heartbeat's check can do that.", j.name)
	case j.at.IsZero() && t.at("repeat", "times").number() > 0:
		s.leave("The schedule %q, which ends after a number of runs.", j.name)
	default:
		s.addJob(j)
	}
}
