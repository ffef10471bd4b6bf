package config_test

import (
	"strings"
	"testing"
)

func TestSecretValues(t *testing.T) {
	home(t)
	c := valid(t, `
model: {name: a-long-model-name-20260101, api_key: hidden-model, headers: {X-Title: My assistant}, fallbacks: [{name: b, api_key: hidden-fallback}]}
users: {ann: {token: hidden-ann-0123456789abcdef, secrets: [SHOP]}}
secrets: {SHOP: {value: hidden-shop, hosts: [shop.example]}, OTHER: {value: hidden-other, hosts: [shop.example]}}
tools: {exec: {env: {TOKEN: hidden-env, NODE_ENV: production, ODD: hidden0a1b2c3d4e5f6a7b, HTTPS_PROXY: "http://me:hidden-proxy@proxy:3128"}}}
mcpServers:
  local: {command: server, args: [--token, hidden-flag, ordinary-word, --api-key=hidden-joined, --header, "Authorization: hidden-header"], env: {DB_PASS: hidden-pass}}
`)
	same(t, c.SecretValues(), []string{"hidden-ann-0123456789abcdef", "hidden-env", "hidden-fallback", "hidden-flag", "hidden-header", "hidden-joined",
		"hidden-model", "hidden-other", "hidden-pass", "hidden-proxy", "hidden-shop", "hidden0a1b2c3d4e5f6a7b"})
	same(t, []int{len(c.SecretsOf("")), len(c.SecretsOf("ann")), len(c.SecretsOf("bob"))}, []int{2, 1, 0})
}

func TestMistakesInHostsAndSecretsHaveTheirLine(t *testing.T) {
	home(t)
	for text, want := range map[string]string{
		"tools:\n  allow_hosts:\n    - a.example\n    - https://b.example": `:4:7: tools.allow_hosts.1: "https://b.example" is not a host`,
		"tools:\n  exec:\n    allow_networks: [10.1.2.3]":                  ":3:5: tools.exec: allow_networks",
		"secrets:\n  A:\n    value: hidden-value\n    hosts: [a/b]":        ":4:5: secrets.A: hosts",
		"secrets:\n  A:\n    value: hidden-value\n    hosts: ['*']":        ":4:5: secrets.A: hosts",
		"secrets:\n  A:\n    value: hidden-value":                          ":2:3: secrets.A: hosts is missing",
		"secrets:\n  A:\n    hosts: [a.example]\n    value: hidden":        ":4:5: secrets.A: value",
		"secrets:\n  A-B: {value: hidden-value, hosts: [a.example]}":       ":2:3: secrets.A-B: a secret's name",
		"user_defaults:\n  secrets: [A]":                                   `:2:13: user_defaults.secrets.0: no secret is named "A"`,
		"mcpServers:\n  a:\n    command: a\n    sandbox: true\n    cwd: .": ":5:5: mcpServers.a.cwd: the config file",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
