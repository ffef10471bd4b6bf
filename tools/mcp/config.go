package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	defaultCallTimeout  = 5 * time.Minute
	defaultStartTimeout = 2 * time.Minute // npx and uvx download a server on its first start
)

// The ways to reach a server.
const (
	viaStdio = "stdio"
	viaHTTP  = "http"
	viaSSE   = "sse"
)

// ServerConfig is one entry of mcpServers. It takes the spellings of other MCP
// clients, but not their timeout key, which is seconds in some and milliseconds in others.
type ServerConfig struct {
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Cwd     string            `yaml:"cwd"`
	Sandbox bool              `yaml:"sandbox"` // run it as commands are, with Cwd as its workspace

	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	OAuth   OAuthConfig       `yaml:"oauth"`

	// Type is stdio, http or sse. Without it a URL is tried as http, then as sse.
	Type     string `yaml:"type"`
	Disabled bool   `yaml:"disabled"`

	CallTimeout  time.Duration `yaml:"call_timeout"`
	StartTimeout time.Duration `yaml:"start_timeout"` // also bounds each listing of the tools
	// Include, Exclude and Approve hold the server's own tool names, or patterns such as "delete_*".
	Include []string `yaml:"include"` // none: every tool
	Exclude []string `yaml:"exclude"`
	Approve []string `yaml:"approve"`
	Serial  bool     `yaml:"serial"` // one call at a time, over all sessions

	// Other clients' names for the keys above.
	ServerURL     string   `yaml:"serverUrl"`
	HTTPURL       string   `yaml:"httpUrl"`
	Transport     string   `yaml:"transport"`
	TransportType string   `yaml:"transportType"`
	IncludeTools  []string `yaml:"includeTools"`
	ExcludeTools  []string `yaml:"excludeTools"`
	DisabledTools []string `yaml:"disabledTools"`

	ForeignKeys `yaml:",inline"`

	place place
}

// OAuthConfig is for a server that does not let clients register themselves,
// or that needs certain scopes. Its keys are spelled as in other MCP clients.
type OAuthConfig struct {
	ClientID     string `yaml:"clientId"`
	ClientSecret string `yaml:"clientSecret"`
	Scopes       any    `yaml:"scopes"`       // a list, or one string with spaces
	CallbackPort int    `yaml:"callbackPort"` // short for the RedirectURI http://localhost:PORT/callback
	RedirectURI  string `yaml:"redirectUri"`
}

// Validate reports the first mistake. A disabled server has none.
func (c ServerConfig) Validate() error {
	_, _, toolsErr := toolLists(c.Tools)
	c = c.Native()
	switch via := c.via(); {
	case c.Disabled:
		return nil
	case toolsErr != nil:
		return toolsErr
	case (c.Command == "") == (c.address() == ""):
		return errors.New("set either command or url")
	case !slices.Contains([]string{"", viaStdio, viaHTTP, viaSSE}, via):
		return fmt.Errorf("type is %q; it must be stdio, http or sse", via)
	case (via == viaStdio) != (c.Command != ""):
		return errors.New("type stdio goes with command, and http or sse with url")
	case c.Command == "" && !isWebURL(c.address()):
		return errors.New("url must be a full http:// or https:// address")
	case c.Sandbox && c.Command == "":
		return errors.New("sandbox goes with command: a remote server runs elsewhere")
	case c.CallTimeout < 0 || c.StartTimeout < 0:
		return errors.New("call_timeout and start_timeout must not be negative")
	}
	for key, patterns := range map[string][]string{"include": c.Include, "exclude": c.excluded(), "approve": c.Approve} {
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("%s has the malformed pattern %q", key, pattern)
			}
		}
	}
	_, err := c.OAuth.redirect()
	return err
}

func isWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (c ServerConfig) address() string { return cmp.Or(c.HTTPURL, c.URL, c.ServerURL) }

// via returns "" for a URL whose transport has to be found out.
func (c ServerConfig) via() string {
	switch via := strings.ToLower(cmp.Or(c.Type, c.Transport, c.TransportType)); {
	case via == "streamablehttp", via == "streamable-http", via == "streamable_http":
		return viaHTTP
	case via == "remote":
		return ""
	case via == "local", via == "" && c.Command != "":
		return viaStdio
	default:
		return via
	}
}

func (c ServerConfig) excluded() []string {
	return slices.Concat(c.Exclude, c.ExcludeTools, c.DisabledTools)
}

func (c ServerConfig) offers(tool string) bool {
	return !c.Disabled && (len(c.Include) == 0 || matches(c.Include, tool)) && !matches(c.excluded(), tool)
}

func matches(patterns []string, tool string) bool {
	// A slash in a tool's name is no separator, so it must not stop a star.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(flat(pattern), flat(tool))
		return ok || pattern == tool
	})
}

func (c OAuthConfig) scopes() []string {
	if c.Scopes == nil {
		return nil
	}
	return strings.Fields(strings.Trim(fmt.Sprint(c.Scopes), "[]"))
}

// redirect returns where the browser is sent after a login. Port 0 stands for any.
func (c OAuthConfig) redirect() (*url.URL, error) {
	address := "http://127.0.0.1:0/callback"
	if c.CallbackPort < 0 || c.CallbackPort > 65535 {
		return nil, errors.New("oauth.callbackPort must be from 1 to 65535")
	} else if c.CallbackPort > 0 {
		address = fmt.Sprintf("http://localhost:%d/callback", c.CallbackPort)
	}
	u, err := url.Parse(cmp.Or(c.RedirectURI, address))
	if err != nil || u.Scheme != "http" || u.Port() == "" || (u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1") {
		return nil, errors.New("oauth.redirectUri must start with http://localhost:PORT or http://127.0.0.1:PORT")
	}
	return u, nil
}

func (c ServerConfig) startTimeout() time.Duration {
	return cmp.Or(c.StartTimeout, defaultStartTimeout)
}
