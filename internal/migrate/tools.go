package migrate

import (
	"path"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// An ability is some of the gateway's tools, with the names by which each peer allows or forbids the like.
type ability struct {
	tools                      string
	openClaw, picoClaw, hermes string // names and groups; keys under tools; toolsets
	nanobot                    string // a key under tools
}

var abilities = []ability{
	{"read_file list_dir grep", "read group:fs", "read_file", "file debugging", "file"},
	{"write_file", "write group:fs", "write_file", "file debugging", "file"},
	{"edit_file", "edit group:fs", "edit_file", "file debugging", "file"},
	{"send_file", "message group:messaging", "send_file", "", ""},
	{"exec background_*", "exec bash group:runtime", "exec", "terminal debugging", "exec"},
	{"web_fetch", "web_fetch group:web", "web_fetch", "web debugging", "web"},
	{"web_search", "web_search group:web", "web", "web search debugging", "web"},
	{"search_history", "memory_search group:memory", "", "session_search", ""},
	{"spawn_agent", "sessions_spawn group:sessions", "spawn subagent", "delegation", ""},
	{"schedule", "cron group:automation", "cron", "cronjob", ""},
	{"mcp_*", "bundle-mcp group:plugins", "", "", ""},
}

// limitTools keeps from an agent what the peer kept from it.
func (s *setup) limitTools(agent string, forbidden func(ability) bool) {
	kept, withheld := []string{}, []string{}
	for _, a := range abilities {
		if forbidden(a) {
			withheld = append(withheld, a.tools)
		} else {
			kept = append(kept, strings.Fields(a.tools)...)
		}
	}
	if len(withheld) > 0 {
		s.config.under("agents", agent)["tools"] = &kept // by a pointer, so that an empty list is written too
		s.leave("Tools like those that %s had switched off: %s. agents.%s.tools lists the others.", s.peer, strings.Join(withheld, " "), agent)
	}
}

// anyOf reports whether a pattern matches one of some names.
func anyOf(patterns []string, names string) bool {
	for name := range strings.FieldsSeq(names) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(strings.ToLower(pattern), name); return ok }) {
			return true
		}
	}
	return false
}

// tools applies the tool policy of an agent, and that of all agents.
func (o openClaw) tools(agent string, own tree) {
	all := o.c.at("tools")
	profile := map[string][]string{"minimal": {"session_status"}, "messaging": {"group:messaging", "bundle-mcp"}}[own.at("profile").or(all.at("profile")).text()]
	allowLists, added := [][]string{profile, all.at("allow").texts(), own.at("allow").texts()}, own.at("alsoAllow").or(all.at("alsoAllow")).texts()
	denied := slices.Concat(all.at("deny").texts(), own.at("deny").texts())
	exec := func(key string) string { return own.at("exec", key).or(all.at("exec", key)).text() }
	switch modes := []string{exec("mode"), exec("security"), exec("ask")}; {
	case slices.Contains(modes, "deny"):
		denied = append(denied, "exec")
	case anyOf(modes, "allowlist ask auto always on-miss"): // there is no list of commands here, so each needs approval
		o.config.under("tools", "exec")["mode"] = "ask"
	}
	o.limitTools(agent, func(a ability) bool {
		return anyOf(denied, a.openClaw) ||
			!anyOf(added, a.openClaw) && slices.ContainsFunc(allowLists, func(list []string) bool { return len(list) > 0 && !anyOf(list, a.openClaw) })
	})
}

// hermesTools allows what Hermes allows on the terminal and in every chat app that is brought, since tools are the same everywhere here.
func (s *source) hermesTools(c tree) {
	off, lists := c.at("agent", "disabled_toolsets").texts(), [][]string{}
	for _, platform := range []string{"cli", "telegram", "slack"} {
		if platform != "cli" && s.config.under("channels")[platform] == nil {
			continue
		}
		t := c.at("platform_toolsets", platform)
		isWhole := func(toolset string) bool { return toolset == "all" || strings.HasPrefix(toolset, "hermes-") }
		if t.value != nil && !slices.ContainsFunc(t.texts(), isWhole) {
			lists = append(lists, t.texts())
		}
	}
	s.limitTools(config.DefaultAgent, func(a ability) bool {
		return anyOf(off, a.hermes) || a.hermes != "" && slices.ContainsFunc(lists, func(list []string) bool { return !anyOf(list, a.hermes) })
	})
}
