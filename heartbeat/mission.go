package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"unicode"
)

const (
	missionFile = "HEARTBEAT.md"
	maxMission  = 256 << 10
)

// strategy returns an agent's own strategy, or else the one that its settings describe.
func (s *Service) strategy(agent string, h Config) Strategy {
	if own := s.cfg.Strategies[agent]; own != nil {
		return hosted{own, s}
	}
	strategy := Default{Every: h.ActEveryNTicks}
	if h.Check != "" {
		strategy.HasPendingWork = func(ctx context.Context, agent string) (string, bool, error) {
			dir, ok := s.cfg.Workspace(agent)
			if !ok || s.spent(ctx, agent) { // a check may use up what it finds
				return "", false, nil
			}
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return "", false, err
			}
			return s.cfg.Check(ctx, dir, h.Check)
		}
	}
	return hosted{strategy, s}
}

func (s *Service) spent(ctx context.Context, agent string) bool {
	return s.cfg.Spent != nil && s.cfg.Spent(ctx, agent)
}

// hosted adds the token budget and the mission file to a strategy. Neither costs an idle tick anything.
type hosted struct {
	Strategy
	s *Service
}

func (h hosted) BuildPrompt(ctx context.Context, t *Tick) (prompt string, err error) {
	dir, ok := h.s.cfg.Workspace(t.Config.Agent)
	if !ok || h.s.spent(ctx, t.Config.Agent) {
		return "", nil
	}
	if t.Config.Mission == "" {
		if t.Config.Mission, err = readMission(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("%s: %w", missionFile, err)
		}
	}
	return h.Strategy.BuildPrompt(ctx, t)
}

// scaffolding matches Markdown's comments and both kinds of heading.
var scaffolding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?s:<!--.*?-->)|^ *#+(?:[ \t].*)?$|^.+\n(?:=+|--+)[ \t\r]*$`)
})

// readMission returns a workspace's mission, or "" if the file holds nothing to do.
func readMission(workspace string) (string, error) {
	// The agent writes here, so the file may be a link out of the workspace, or a pipe.
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(missionFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxMission {
		return "", errors.Join(err, fmt.Errorf("it must be a plain file of at most %d KiB", maxMission>>10))
	}
	data, err := io.ReadAll(io.LimitReader(file, maxMission))
	mission := strings.TrimPrefix(string(data), "\uFEFF")
	if err != nil || !strings.ContainsFunc(scaffolding().ReplaceAllString(mission, ""), unicode.IsLetter) {
		return "", err
	}
	return mission, nil
}
