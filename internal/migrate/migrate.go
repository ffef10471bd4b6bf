// Package migrate brings the set-up of another agent over: that of OpenClaw, nanobot, PicoClaw or Hermes.
//
// A reader for each peer turns its folder into a setup, which is in the gateway's terms. A [Plan]
// works out what that means here. Nothing in the peer's folder is changed, and nothing is overwritten.
package migrate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/session"
)

// Plan is what a migration would do.
type Plan struct {
	// ConfigPath is where the config goes: beside the one that was asked for, if that exists.
	ConfigPath string

	setup
	from      string
	text      string   // of the config; "" if there is none to write
	unset     []string // the variables that it needs and this environment lacks
	transfers []transfer
	planned   map[string]bool // their targets
}

// New reads a peer's folder, and plans to bring it to the gateway whose config is, or is to be, at configPath.
func New(dir, configPath string) (*Plan, error) {
	s, err := read(dir)
	if err != nil {
		return nil, err
	}
	p := &Plan{ConfigPath: configPath, setup: s.setup, from: s.dir, planned: map[string]bool{}}
	target, err := p.target()
	if err != nil {
		return nil, err
	}
	for _, f := range p.folders {
		workspace := target.Workspace(session.Owner, f.agent)
		if inside(p.from, workspace) && !inside(f.from, workspace) {
			return nil, fmt.Errorf("the workspace %s lies inside %s, which must stay as it is", workspace, p.from)
		}
		p.config.under("agents", f.agent)["workspace"] = literal(workspace)
		if err := p.planFolder(f, workspace); err != nil {
			return nil, err
		}
	}
	if p.peer == bareWorkspace {
		p.ConfigPath = configPath
		return p, nil
	}
	if p.text, p.unset, err = p.render(); err != nil {
		return nil, fmt.Errorf("the converted config is not valid: %w", err)
	}
	p.text = fmt.Sprintf("# Brought over from %s. It may hold keys, so keep it private.\n%s", p.peer, p.text)
	p.placeConfig()
	return p, nil
}

const bareWorkspace = "a workspace"

// read tells from a folder's files whose it is, and reads it.
func read(dir string) (*source, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.ReadDir(dir)
	}
	if err != nil {
		return nil, err
	}
	s := &source{dir: dir, setup: setup{config: block{}}}
	s.env = s.loadEnv(".env")
	switch {
	case s.has("openclaw.json"):
		s.peer = "OpenClaw"
		s.openclaw()
	case s.has("config.json") && (s.has(".security.yml") || !s.load("config.json").at("model_list").empty()):
		s.peer = "PicoClaw"
		s.picoclaw()
	case s.has("config.json"):
		s.peer = "nanobot"
		s.nanobot()
	case s.has("config.yaml") || s.has("memories"):
		s.peer = "Hermes"
		s.hermes()
	case slices.ContainsFunc([]string{"AGENTS.md", "AGENT.md", "SOUL.md", "MEMORY.md"}, s.has):
		s.peer, s.folders = bareWorkspace, []folder{{agent: config.DefaultAgent, from: dir}}
	default:
		return nil, fmt.Errorf("%s has no openclaw.json, config.json or config.yaml; name a folder such as ~/.openclaw, ~/.nanobot, ~/.picoclaw or ~/.hermes", dir)
	}
	return s, s.err
}

// target returns where the gateway keeps things: as its config says if it has one, and else by default.
func (p *Plan) target() (*config.Config, error) {
	path, err := filepath.Abs(p.ConfigPath)
	if err != nil {
		return nil, err
	}
	if inside(p.from, path) {
		return nil, fmt.Errorf("the config %s would lie inside %s, which must stay as it is", path, p.from)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return config.LoadKeys(os.DevNull, "data_dir")
	}
	target, err := config.LoadKeys(path, "listen", "data_dir", "workspaces", "agents")
	if err == nil {
		p.config["listen"], p.config["data_dir"], p.config["workspaces"] = target.Listen, literal(target.DataDir), literal(target.Workspaces)
	}
	return target, err
}

// placeConfig picks a name that is free.
func (p *Plan) placeConfig() {
	stem := strings.TrimSuffix(p.ConfigPath, filepath.Ext(p.ConfigPath))
	for n := 1; ; n++ {
		if _, err := os.Lstat(p.ConfigPath); err != nil {
			return
		}
		p.ConfigPath = fmt.Sprintf("%s.%s-%d.yaml", stem, strings.ToLower(p.peer), n)
	}
}

// String describes the plan for a person.
func (p *Plan) String() string {
	var out strings.Builder
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s\n  - %s\n", title, strings.Join(lines, "\n  - "))
		}
	}
	fmt.Fprintf(&out, "Found %s in %s.\n", p.peer, p.from)
	for _, workspace := range p.workspaces() {
		list("Copy into "+workspace+":", p.copies(workspace))
	}
	if p.text != "" {
		list("Write "+p.ConfigPath+":", p.summary())
	}
	list("Not brought:", p.left)
	list("Set these variables before you start the gateway:", p.unset)
	return out.String()
}

func (p *Plan) workspaces() (all []string) {
	for _, t := range p.transfers {
		if !slices.Contains(all, t.workspace) {
			all = append(all, t.workspace)
		}
	}
	return all
}

// copies lists the top of what goes into a workspace.
func (p *Plan) copies(workspace string) (lines []string) {
	counts := map[string]int{}
	for _, t := range p.transfers {
		if t.workspace == workspace {
			top := strings.SplitAfter(t.name, "/")[0]
			if counts[top]++; counts[top] == 1 {
				lines = append(lines, top)
			}
		}
	}
	for i, top := range lines {
		if strings.HasSuffix(top, "/") {
			lines[i] = fmt.Sprintf("%s (files: %d)", top, counts[top])
		}
	}
	return lines
}

// Apply carries the plan out. It goes on after a file that fails, and a later plan brings what is missing.
func (p *Plan) Apply() error {
	var errs []error
	for _, t := range p.transfers {
		if err := t.do(); err != nil {
			errs = append(errs, fmt.Errorf("copying %s: %w", t.from, err))
		}
	}
	if p.text != "" {
		errs = append(errs, config.Create(p.ConfigPath, p.text))
	}
	return errors.Join(errs...)
}
