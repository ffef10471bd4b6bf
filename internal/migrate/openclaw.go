package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// openClaw reads ~/.openclaw.
type openClaw struct {
	*source
	c      tree
	state  openClawState
	agents map[string]string // the gateway's name for each of its agents
}

func (s *source) openclaw() {
	c := newTree(s.include(s.load("openclaw.json").value, 0))
	for _, vars := range []tree{c.at("env"), c.at("env", "vars")} {
		for _, name := range vars.keys() {
			s.env[name] = cmp.Or(s.env[name], vars.at(name).text())
		}
	}
	o := openClaw{source: s, c: c, state: s.openClawState(), agents: map[string]string{}}
	defaults := c.at("agents", "defaults")
	s.config["timezone"] = defaults.at("userTimezone").text()
	s.config["model"] = o.modelChain(defaults.at("model"))
	for _, ref := range defaults.at("models").keys() {
		if alias := defaults.at("models", ref, "alias").text(); alias != "" {
			s.addNamedModel(alias, o.model(ref))
		}
	}
	o.servers()
	o.channels()
	o.allAgents()
	for _, t := range o.state.jobs {
		if t.at("declarationKey").empty() { // the others are its own heartbeats and upkeep
			s.addClawJob(t, cmp.Or(o.agents[t.at("agentId").text()], config.DefaultAgent))
		}
	}
	c.ignore("meta", "wizard", "auth", "models", "env", "channels")
	s.leaveHistory("agents")
	s.leaveUnread(c)
}

// include puts the files that a value's $include keys name in their place.
func (s *source) include(value any, depth int) any {
	const maxDepth = 10 // OpenClaw's own limit
	fields, ok := value.(map[string]any)
	if !ok || depth > maxDepth {
		return value
	}
	merged := map[string]any{}
	for _, file := range (tree{value: fields["$include"]}).texts() {
		if !s.has(file) {
			s.leave("The included file %s, which is missing.", file)
		}
		included, _ := s.include(s.load(file).value, depth+1).(map[string]any)
		maps.Copy(merged, included)
	}
	for key, field := range fields {
		if key != "$include" {
			merged[key] = s.include(field, depth)
		}
	}
	return merged
}

// modelChain reads "provider/model", or a primary one with fallbacks.
func (o openClaw) modelChain(t tree) block {
	var models []block
	for _, ref := range append(t.at("primary").or(t).texts(), t.at("fallbacks").texts()...) {
		models = append(models, o.model(ref))
	}
	return chain(models...)
}

func (o openClaw) model(ref string) block {
	known := o.c.at("agents", "defaults", "models")
	for _, full := range known.keys() {
		if known.at(full, "alias").text() == ref {
			ref = full
		}
	}
	provider, name, ok := strings.Cut(ref, "/")
	if !ok {
		provider, name = append(familyOf(ref), "")[0], ref
	}
	p := o.c.at("models", "providers", provider)
	m := model{provider: provider, name: name, url: o.setting(p.at("baseUrl")), api: p.at("api").text(),
		key: o.setting(p.at("apiKey").or(o.state.keys[provider])), headers: o.settings(p.at("headers"))}
	if m.api == "ollama" { // its own API, beside which it serves OpenAI's
		m.url = strings.TrimSuffix(strings.TrimSuffix(m.url, "/"), "/v1") + "/v1"
	}
	for _, entry := range p.at("models").items() {
		if entry.at("id").text() == name {
			m.window = entry.at("contextWindow").number()
		}
	}
	return o.modelBlock(m)
}

func (o openClaw) servers() {
	servers := o.c.at("mcp", "servers")
	for _, name := range servers.keys() {
		t := servers.at(name)
		maps.Copy(o.addServer(name, t), block{
			"include": t.at("toolFilter", "include").texts(), "exclude": t.at("toolFilter", "exclude").texts(),
			"call_timeout": duration(t.at("requestTimeoutMs").number(), time.Millisecond),
		})
	}
}

func (o openClaw) channels() {
	owners := o.c.at("commands", "ownerAllowFrom").texts()
	for _, app := range o.c.at("channels").keys() {
		t := o.c.at("channels", app)
		if app == "defaults" || app == "modelByChannel" || t.at("enabled").isFalse() {
			continue
		}
		if len(t.at("accounts").keys()) > 1 {
			o.leave("All accounts on %s but the default one.", app)
		}
		account := t.at("accounts", "default").or(t)
		allowed := slices.Concat(account.at("allowFrom").or(t.at("allowFrom")).or(t.at("dm", "allowFrom")).texts(), o.state.paired[app])
		ownersHere := slices.DeleteFunc(slices.Clone(owners), func(owner string) bool { return !strings.HasPrefix(owner, app+":") })
		if account.at("dmPolicy").or(t.at("dmPolicy")).or(t.at("dm", "policy")).text() == "disabled" {
			allowed, ownersHere = nil, nil
		}
		tokens := o.tokens(app, account)
		if file := account.at("tokenFile").text(); file != "" && app == "telegram" {
			tokens["token"] = literal(string(o.text(file)))
		}
		o.addChannel(app, tokens, slices.Compact(slices.Sorted(slices.Values(allowed))), ownersHere)
	}
}

func (o openClaw) allAgents() {
	entries := map[string]tree{}
	for _, id := range o.c.at("agents", "entries").keys() {
		entries[id] = o.c.at("agents", "entries", id)
	}
	for _, entry := range o.c.at("agents", "list").items() {
		entries[entry.at("id").text()] = entry
	}
	if len(entries) == 0 {
		entries["main"] = tree{}
	}
	ids := slices.Sorted(maps.Keys(entries))
	marked := slices.IndexFunc(ids, func(id string) bool { return entries[id].at("default").isTrue() })
	if marked < 0 {
		marked = max(slices.Index(ids, "main"), 0)
	}
	for i, id := range ids {
		name, workspace := config.DefaultAgent, cmp.Or(o.c.at("agents", "defaults", "workspace").text(), "workspace")
		if i != marked {
			name, workspace = freeName(block{config.DefaultAgent: true}, id, "agent"), "workspace-"+id
		}
		o.agent(id, name, entries[id], workspace)
	}
}

func (o openClaw) agent(id, name string, t tree, workspace string) {
	o.agents[id] = name
	t.ignore("name", "agentDir", "identity")
	var disabled []string
	for _, skill := range o.c.at("skills", "entries").keys() {
		if o.c.at("skills", "entries", skill, "enabled").isFalse() {
			disabled = append(disabled, skill)
		}
	}
	o.folders = append(o.folders,
		folder{agent: name, from: o.path(cmp.Or(t.at("workspace").text(), workspace)), except: []string{".openclaw", "BOOTSTRAP.md"}, disabled: disabled},
		folder{agent: name, from: o.path("skills"), to: "skills", disabled: disabled})
	o.config.under("agents", name)["model"] = o.modelChain(t.at("model"))
	o.tools(name, t.at("tools"))
	if name == config.DefaultAgent || !t.at("heartbeat").empty() {
		o.heartbeat(id, func(keys ...string) tree {
			return t.at("heartbeat").at(keys...).or(o.c.at("agents", "defaults", "heartbeat").at(keys...))
		})
	}
}

func (o openClaw) heartbeat(id string, setting func(keys ...string) tree) {
	every := cmp.Or(setting("every").text(), "30m")
	if strings.Trim(every, "0123456789") == "" {
		every += "m"
	}
	if period, err := time.ParseDuration(every); err == nil && period == 0 {
		return
	}
	beat := o.addHeartbeat(o.agents[id], every)
	beat["mission"] = literal(strings.TrimSpace(setting("prompt").text() + "\n\n" + o.state.checklists[id]))
	if target := setting("target").text(); target == "none" {
		delete(beat, "notify")
	} else if chat := o.chat("the heartbeat's reports", target, setting("to").text()); chat != "" {
		beat["notify"] = chat
	}
	if start := setting("activeHours", "start").text(); start != "" {
		beat["active_hours"] = start + "-" + strings.Replace(setting("activeHours", "end").text(), "24:00", "00:00", 1)
	}
	if zone := setting("activeHours", "timezone").text(); zone != "user" && zone != "local" {
		beat["timezone"] = zone
	}
}
