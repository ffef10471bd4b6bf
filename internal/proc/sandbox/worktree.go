package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// worktree returns what Git needs of the main repository, if the workspace is
// a linked worktree. The hooks and the config there stay read-only.
func worktree(workspace string) []rule {
	dotGit := filepath.Join(workspace, ".git")
	own := pathIn(dotGit, "gitdir: ")
	common := filepath.Dir(filepath.Dir(own))
	// Programs can write the workspace's side of the link, and perhaps all
	// of some folder that is named worktrees. They cannot make its parent a repository.
	if own == "" || (rule{path: own}).within(workspace) || filepath.Base(filepath.Dir(own)) != "worktrees" ||
		pathIn(filepath.Join(own, "gitdir"), "") != dotGit || !isRepository(common) {
		return nil
	}
	rules := []rule{{common, read}, {own, write}}
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs"} {
		rules = append(rules, rule{filepath.Join(common, name), write})
	}
	return rules
}

func isRepository(dir string) bool {
	_, noHead := os.Lstat(filepath.Join(dir, "HEAD"))
	_, noObjects := os.Lstat(filepath.Join(dir, "objects"))
	return noHead == nil && noObjects == nil
}

// pathIn returns the path that a small file holds after a prefix, or "".
func pathIn(name, prefix string) string {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, 4<<10)) // a part of it names nothing
	path, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	if !ok {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(name), path)
	}
	return resolve(path)
}
