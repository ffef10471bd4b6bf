package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// block is a part of the gateway's config. Empty values are left out when it is written.
type block map[string]any

// under returns the block below some keys, which it adds if need be.
func (b block) under(keys ...string) block {
	for _, key := range keys {
		if _, ok := b[key].(block); !ok {
			b[key] = block{}
		}
		b = b[key].(block)
	}
	return b
}

// setup is what a peer has, in the gateway's terms.
type setup struct {
	peer    string
	config  block
	folders []folder
	left    []string // what cannot be brought, and why
}

// folder is a file or folder that goes into an agent's workspace.
type folder struct {
	agent, from, to string
	except          []string // paths below it that are not the agent's
	disabled        []string // names of skills
}

func (s *setup) leave(format string, args ...any) {
	s.left = append(s.left, fmt.Sprintf(format, args...))
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

// freeName makes a key for b out of a peer's name for something.
func freeName(b block, name, otherwise string) string {
	name = cmp.Or(strings.Trim(fmt.Sprintf("%.48s", notInName.ReplaceAllString(name, "-")), "-._"), otherwise)
	free := name
	for n := 2; b[free] != nil; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

var zeroUnits = regexp.MustCompile(`([hm])(?:0[ms])+$`)

// duration is "" for none.
func duration(n int64, unit time.Duration) string {
	if n <= 0 {
		return ""
	}
	return zeroUnits.ReplaceAllString((time.Duration(n) * unit).String(), "$1")
}

// addServer brings the keys of an MCP server that the peers share, and returns its block.
func (s *source) addServer(name string, t tree) block {
	var args []string
	for _, arg := range t.at("args").items() {
		args = append(args, s.setting(arg))
	}
	server := block{
		"command": s.setting(t.at("command")), "args": args, "env": s.settings(t.at("env")), "cwd": s.setting(t.at("cwd")),
		"url": s.setting(t.at("url")), "headers": s.settings(t.at("headers")),
		"disabled": t.at("enabled").isFalse(),
	}
	if t.at("transport").or(t.at("type")).text() == "sse" {
		server["type"] = "sse"
	}
	if t.at("auth").text() == "oauth" {
		s.leave("The login to the MCP server %s. Run: gateway mcp login %[1]s", name)
	}
	s.config.under("mcpServers")[name] = server
	return server
}

// offersNoTool reports whether a server's list of allowed tools is there but empty, which here would allow all.
func offersNoTool(include tree) bool { return include.value != nil && len(include.texts()) == 0 }
