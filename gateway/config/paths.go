package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// usersFolder holds the workspaces of all but the owner. No agent can have its name.
const usersFolder = "_users"

// Workspace returns the folder in which an agent works for a user, who is ""
// for the owner. It does not create it.
func (c *Config) Workspace(user, agent string) string {
	folder := agent
	if checkAgentName(agent) != nil { // an imported session can name any agent
		folder = "_" + folderName(agent)
	}
	if user == "" {
		return cmp.Or(c.Agents[agent].Workspace, filepath.Join(c.Workspaces, folder))
	}
	return filepath.Join(c.Workspaces, usersFolder, folderName(user), folder)
}

// folderName is a readable start of name, and a hash that tells it from all others on any disk.
func folderName(name string) string {
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.32s-%x", readable, sum[:16])
}

// fillPaths makes every path absolute.
func (c *Config) fillPaths() (first error) {
	resolve := func(path *string, keys ...string) {
		if *path != "" {
			var err error
			*path, err = absolute(*path, filepath.Dir(c.Path))
			first = cmp.Or(first, under(err, keys...))
		}
	}
	c.DataDir = cmp.Or(c.DataDir, defaultDataDir())
	resolve(&c.DataDir, "data_dir")
	c.Workspaces = cmp.Or(c.Workspaces, filepath.Join(c.DataDir, "workspaces"))
	resolve(&c.Workspaces, "workspaces")
	if c.TLS != nil {
		resolve(&c.TLS.Cert, "tls", "cert")
		resolve(&c.TLS.Key, "tls", "key")
	}
	for name, agent := range c.Agents {
		resolve(&agent.Workspace, "agents", name, "workspace")
		c.Agents[name] = agent
	}
	for name, server := range c.MCPServers {
		server = server.Native()
		// A bare name is looked up in PATH, and a relative path in cwd if there is one.
		if strings.HasPrefix(server.Command, "~/") || strings.HasPrefix(server.Command, ".") && server.Cwd == "" {
			resolve(&server.Command, "mcpServers", name, "command")
		}
		resolve(&server.Cwd, "mcpServers", name, "cwd")
		c.MCPServers[name] = server
	}
	exec := c.Tools.Exec
	for _, paths := range [][]string{exec.Readable, exec.Writable, exec.Hidden} {
		for i := range paths {
			resolve(&paths[i], "tools", "exec")
		}
	}
	return first
}

func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "pulsegate")
	}
	if runtime.GOOS == "darwin" {
		return "~/Library/Application Support/pulsegate"
	}
	return "~/.local/share/pulsegate"
}

// absolute expands a leading ~, and takes a relative path from base.
func absolute(path, base string) (string, error) {
	if strings.HasPrefix(path+"/", "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot find %s: %w", path, err)
		}
		path = home + path[1:]
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}

// checkWorkspaces makes sure that no agent can reach the gateway's own files.
func (c *Config) checkWorkspaces() error {
	if c.DataDir == "" || c.Workspaces == "" {
		return &Error{Err: errors.New("data_dir and workspaces must be set")}
	}
	private := []secret{newSecret("the config file", c.Path), newSecret("the data folder", c.DataDir)}
	if c.TLS != nil {
		private = append(private, newSecret("the TLS key", c.TLS.Key))
	}
	others := filepath.Join(c.Workspaces, usersFolder)
	if err := checkOutside(others, private); err != nil {
		return under(err, "workspaces")
	}
	private = append(private, newSecret("the folder of other users' workspaces", others))
	for name := range sorted(c.Agents) {
		if err := checkOutside(c.Workspace("", name), private); err != nil {
			return under(err, "agents", name, "workspace")
		}
	}
	for name, server := range sorted(c.MCPServers) {
		if server.Sandbox && server.Cwd != "" { // it becomes the server's workspace
			if err := checkOutside(server.Cwd, private); err != nil {
				return under(err, "mcpServers", name, "cwd")
			}
		}
	}
	return nil
}

// secret is a path that no workspace may hold. It need not exist.
type secret struct {
	what, path string
	above      map[string]os.FileInfo // the folders that hold it, or a link on the way to it; nil for a missing one
}

func newSecret(what, path string) secret {
	s := secret{what, path, map[string]os.FileInfo{}}
	if path == "" {
		return s
	}
	for _, step := range ancestors(path) {
		for _, folder := range ancestors(realPath(step)) {
			if _, seen := s.above[folder]; !seen {
				s.above[folder], _ = os.Stat(folder)
			}
		}
	}
	return s
}

func checkOutside(workspace string, private []secret) error {
	dir := realPath(workspace)
	dirInfo, _ := os.Stat(dir)
	for _, s := range private {
		for folder, info := range s.above {
			if folder == dir || os.SameFile(info, dirInfo) { // names may differ in letter case, or by a bind mount
				return fmt.Errorf("%s %s is inside the workspace %s, where an agent could read and change it; move one of them", s.what, s.path, workspace)
			}
		}
	}
	return nil
}

// ancestors returns path and each folder above it.
func ancestors(path string) []string {
	if parent := filepath.Dir(path); parent != path {
		return append(ancestors(parent), path)
	}
	return []string{path}
}

// realPath resolves the links in as much of path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
