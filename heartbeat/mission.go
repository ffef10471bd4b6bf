package heartbeat

import (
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

// mission returns the mission of the config, or else that of the workspace, or "" if there is none.
func (s *Service) mission(cfg Config) (string, error) {
	dir, ok := s.host.Workspace(cfg.Agent)
	if !ok || cfg.Mission != "" {
		return cfg.Mission, nil
	}
	mission, err := readMission(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", missionFile, err)
	}
	return mission, nil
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
