package migrate

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// nanobot reads ~/.nanobot.
func (s *source) nanobot() {
	c := s.load("config.json")
	defaults := c.at("agents", "defaults")
	workspace := s.path(cmp.Or(defaults.at("workspace").text(), "workspace"))
	s.folders = []folder{{agent: config.DefaultAgent, from: workspace, disabled: defaults.at("disabledSkills").texts(),
		except: []string{"sessions", "cron", "prompts", "memory/.dream_cursor", "memory/.cursor"}}}
	s.config["timezone"] = defaults.at("timezone").text()
	if defaults.at("timezoneMode").text() == "auto" { // it only records the machine's
		delete(s.config, "timezone")
	}
	s.nanobotModels(c)
	s.nanobotServers(c.at("tools", "mcpServers"))
	s.limitTools(config.DefaultAgent, func(a ability) bool { return c.at("tools", a.nanobot, "enable").isFalse() })
	for _, app := range c.at("channels").keys() {
		if t := c.at("channels", app); t.at("enabled").isTrue() && app != "websocket" { // that serves its own page
			s.addChannel(app, s.tokens(app, t), slices.Concat(t.at("allowFrom").texts(), t.at("dm", "allowFrom").texts()), nil)
		}
	}
	c.ignore("channels", "providers", "modelPresets")
	if beat := c.at("gateway", "heartbeat"); !beat.at("enabled").isFalse() {
		s.addHeartbeat(config.DefaultAgent, duration(cmp.Or(beat.at("intervalS").number(), 1800), time.Second))
	}
	for _, t := range s.load(filepath.Join(workspace, "cron/jobs.json")).at("jobs").or(s.load("cron/jobs.json").at("jobs")).items() {
		if t.at("payload", "kind").text() != "system_event" { // its own heartbeat and upkeep
			s.addClawJob(t, config.DefaultAgent)
		}
	}
	s.leaveHistory("sessions", filepath.Join(workspace, "sessions"))
	s.leaveUnread(c)
}

func (s *source) nanobotModels(c tree) {
	defaults, presets := c.at("agents", "defaults"), c.at("modelPresets")
	convert := func(preset tree) block {
		m := model{name: preset.at("model").text(), provider: preset.at("provider").text(), window: preset.at("contextWindowTokens").number()}
		prefix, rest, prefixed := strings.Cut(m.name, "/")
		if m.provider == "" || m.provider == "auto" {
			m.provider = nanobotProvider(c.at("providers"), prefix)
		}
		if prefixed && sameKey(prefix, m.provider) {
			m.name = rest
		}
		p := c.at("providers", m.provider)
		m.url, m.key, m.headers = s.setting(p.at("apiBase")), s.setting(p.at("apiKey")), s.settings(p.at("extraHeaders"))
		if strings.Contains(m.provider, "anthropic") {
			m.api = "anthropic"
		}
		return s.modelBlock(m)
	}
	models := []block{convert(presets.at(defaults.at("modelPreset").text()).or(defaults))}
	for _, fallback := range defaults.at("fallbackModels").items() {
		models = append(models, convert(presets.at(fallback.text()).or(fallback)))
	}
	s.config["model"] = chain(models...)
	for _, name := range presets.keys() {
		s.addNamedModel(name, convert(presets.at(name)))
	}
}

// nanobotProvider stands in for nanobot's choice: the provider that a model's name
// starts with if that is set up, else the first that is, gateways before others.
func nanobotProvider(providers tree, prefix string) string {
	for _, name := range slices.Concat([]string{prefix}, familyOf(prefix), []string{"openrouter", "custom"}, providers.keys()) {
		if !providers.at(name, "apiKey").or(providers.at(name, "apiBase")).empty() {
			return name
		}
	}
	return append(familyOf(prefix), prefix)[0]
}

func (s *source) nanobotServers(servers tree) {
	for _, name := range servers.keys() {
		t := servers.at(name)
		server := s.addServer(name, t)
		server["call_timeout"] = duration(t.at("toolTimeout").number(), time.Second)
		var include []string
		for _, tool := range t.at("enabledTools").texts() {
			include = append(include, strings.TrimPrefix(tool, "mcp_"+name+"_"))
		}
		server["include"] = include
		if offersNoTool(t.at("enabledTools")) {
			server["disabled"] = true
		}
	}
}
