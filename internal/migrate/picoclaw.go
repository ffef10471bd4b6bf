package migrate

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// picoclaw reads ~/.picoclaw, whose keys and tokens are in a file of their own.
func (s *source) picoclaw() {
	c, secrets := s.load("config.json"), s.load(".security.yml")
	defaults := c.at("agents", "defaults")
	workspace := s.path(cmp.Or(defaults.at("workspace").text(), "workspace"))
	s.folders = []folder{
		{agent: config.DefaultAgent, from: workspace, except: []string{"sessions", "cron", "state", "heartbeat.log"}},
		{agent: config.DefaultAgent, from: s.path("skills"), to: "skills"},
	}
	s.picoclawModels(c, secrets.at("model_list"))
	s.picoclawServers(c.at("tools", "mcp"), workspace)
	s.limitTools(config.DefaultAgent, func(a ability) bool {
		return slices.ContainsFunc(strings.Fields(a.picoClaw), func(key string) bool { return c.at("tools", key, "enabled").isFalse() })
	})
	channels := c.at("channel_list").or(c.at("channels"))
	for _, name := range channels.keys() {
		if t := channels.at(name); t.at("enabled").isTrue() {
			app, secret := cmp.Or(t.at("type").text(), name), secrets.at("channel_list").or(secrets.at("channels")).at(name)
			s.addChannel(app, s.tokens(app, secret.at("settings").or(secret).or(t.at("settings")).or(t)), t.at("allow_from").texts(), nil)
		}
	}
	c.ignore("channel_list", "channels", "version", "build_info")
	if beat := c.at("heartbeat"); !beat.at("enabled").isFalse() {
		added := s.addHeartbeat(config.DefaultAgent, duration(cmp.Or(beat.at("interval").number(), 30), time.Minute))
		if bytes.HasSuffix(s.text(filepath.Join(workspace, "HEARTBEAT.md")), []byte("tasks below this line:")) {
			delete(s.config.under("agents", config.DefaultAgent), "heartbeat")
			s.leave("The heartbeat (every %s): HEARTBEAT.md is the template with no tasks, on which each beat would spend tokens.", added["interval"])
		}
	}
	for _, t := range s.load(filepath.Join(workspace, "cron/jobs.json")).at("jobs").items() {
		s.addClawJob(t, config.DefaultAgent)
	}
	s.leaveHistory(filepath.Join(workspace, "sessions"))
	s.leaveUnread(c)
}

func (s *source) picoclawModels(c, secrets tree) {
	defaults, list := c.at("agents", "defaults"), c.at("model_list").items()
	keyOf := func(entry tree) tree {
		name := entry.at("model_name").text()
		return secrets.at(name+":0", "api_keys").or(secrets.at(name, "api_keys")).or(entry.at("api_keys")).or(entry.at("api_key")).first()
	}
	convert := func(name string) block {
		i := slices.IndexFunc(list, func(entry tree) bool { return entry.at("model_name").text() == name })
		if i < 0 {
			if name != "" {
				s.leave("The model %s, which model_list does not describe.", name)
			}
			return nil
		}
		entry := list[i]
		m := model{provider: entry.at("provider").text(), name: entry.at("model").text(), url: s.setting(entry.at("api_base")),
			key: s.setting(keyOf(entry)), window: defaults.at("context_window").number(), headers: s.settings(entry.at("custom_headers"))}
		if provider, rest, ok := strings.Cut(m.name, "/"); ok && m.provider == "" {
			m.provider, m.name = provider, rest
		}
		if m.provider = cmp.Or(m.provider, "openai"); m.provider == "anthropic-messages" {
			m.provider, m.api = "anthropic", "anthropic"
		}
		return s.modelBlock(m)
	}
	main := defaults.at("model_name").or(defaults.at("model")).text()
	models := []block{convert(main)}
	for _, name := range defaults.at("model_fallbacks").texts() {
		models = append(models, convert(name))
	}
	s.config["model"] = chain(models...)
	for _, entry := range list { // most are samples, which have no key
		if name := entry.at("model_name").text(); name != main && !keyOf(entry).empty() {
			s.addNamedModel(name, convert(name))
		}
	}
}

func (s *source) picoclawServers(mcp tree, workspace string) {
	for _, name := range mcp.at("servers").keys() {
		t := mcp.at("servers", name)
		server := s.addServer(name, t)
		server["disabled"] = !mcp.at("enabled").isTrue() || !t.at("enabled").isTrue()
		if file := t.at("env_file").text(); file != "" {
			if !filepath.IsAbs(file) {
				file = filepath.Join(workspace, file)
			}
			env := map[string]string{}
			for key, value := range s.loadEnv(file) {
				env[key] = literal(value)
			}
			maps.Copy(env, s.settings(t.at("env")))
			server["env"] = env
		}
	}
}
