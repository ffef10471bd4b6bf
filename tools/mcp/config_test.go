package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

func parseConfig(t *testing.T, text string) (config mcp.ServerConfig) {
	gt.Must(t, yaml.Unmarshal([]byte(text), &config))
	return config
}

func TestOtherClientsEntriesWork(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{
		`{"type": "http", "url": "URL/mcp", "include": ["l*", "env"], "exclude": ["e*"], "oauth": {"scopes": "a b"}}`,
		`{"type": "streamableHttp", "url": "URL/mcp", "timeout": 60, "autoApprove": [], "include": ["look"]}`,
		`{"transportType": "sse", "url": "URL/sse", "include": ["look"]}`,
		`{"serverUrl": "URL/sse", "include": ["look", "env"], "disabledTools": ["env"]}`,
		`{"httpUrl": "URL/mcp", "timeout": 30000, "includeTools": ["look", "env"], "excludeTools": ["env"], "oauth": {"scopes": ["a"]}}`,
	} {
		config := parseConfig(t, strings.ReplaceAll(entry, "URL", serve(t, newSite(t))))
		equal(t, fmt.Sprint(start(t, config).names()), "[mcp_s_look]")
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	for entry, want := range map[string]string{
		`{disabled: true}`:                                   "<nil>",
		`{command: x, url: "http://h"}`:                      "either command or url",
		`{url: "h/mcp?key=hunter2"}`:                         "url must be",
		`{url: "http://h", type: ws}`:                        `type is "ws"`,
		`{command: x, type: sse}`:                            "type stdio goes with command",
		`{command: x, call_timeout: -1s}`:                    "call_timeout",
		`{command: x, approve: ["["]}`:                       "approve has",
		`{command: x, oauth: {callbackPort: 70000}}`:         "oauth.callbackPort",
		`{command: x, oauth: {redirectUri: "https://h:1/"}}`: "oauth.redirectUri",
	} {
		text := fmt.Sprint(parseConfig(t, entry).Validate())
		contains(t, text, want)
		lacks(t, text, "hunter2")
	}
}

func TestOtherClientsRestrictionsHold(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`"type": "remote", "tools": ["look"]`:                         "[mcp_s_look]",
		`"tools": {"include": ["look", "env"], "exclude": ["env"]}`:   "[mcp_s_look]",
		`"enabled_tools": ["look", "env"], "disabled_tools": ["env"]`: "[mcp_s_look]",
		`"enabled": true, "allowedTools": ["look"]`:                   "[mcp_s_look]",
		`"enabled": false`:   "[]",
		`"isActive": false`:  "[]",
		`"enabledTools": []`: "[]",
		`"tools": []`:        "[]",
	} {
		config := parseConfig(t, `{"url": "`+serve(t, newSite(t))+`/mcp", `+keys+`}`)
		gt.Must(t, config.Validate())
		equal(t, keys+fmt.Sprint(start(t, config).names()), keys+want)
	}
	local := parseConfig(t, `{"type": "local", "command": "x", "environment": {"A": "b"}, "sandboxEnabled": true}`)
	gt.Must(t, local.Validate())
	equal(t, fmt.Sprint(local.Native().Env, local.Native().Sandbox), "map[A:b] true")
	contains(t, fmt.Sprint(parseConfig(t, `{"command": "x", "tools": {"delete": false}}`).Validate()), "write include")
}
