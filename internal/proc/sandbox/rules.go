package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A rule gives access to a file, or to a folder and all beneath it.
type rule struct {
	path   string
	access access
}

type access int

const (
	list access = iota
	read
	use // of a device: reading and writing it, but no change to its attributes
	write
)

// withoutHidden returns some grants, less what is hidden. Landlock cannot deny beneath a
// folder that it allows, so a folder that holds something hidden is allowed entry by entry.
func (s *Sandbox) withoutHidden(grants []rule) []rule {
	var hidden, hiddenFolders []string
	for _, path := range s.policy.Hidden {
		target := resolve(path)
		hidden = append(hidden, target)
		if info, err := os.Stat(target); err != nil || info.IsDir() {
			hiddenFolders = append(hiddenFolders, target)
		} else {
			hidden = slices.Concat(hidden, companions(path), companions(target))
		}
	}
	hidden = append(hidden, s.secrets...)

	var rules []rule
	for pending := slices.Clone(grants); len(pending) > 0; pending = pending[1:] {
		switch r := pending[0]; {
		case slices.ContainsFunc(hidden, r.within):
		case !slices.ContainsFunc(hidden, r.holds):
			rules = append(rules, r)
		default:
			if !slices.ContainsFunc(hiddenFolders, r.holds) {
				rules = append(rules, rule{r.path, list})
			}
			entries, _ := os.ReadDir(r.path) // what cannot be listed stays denied
			for _, entry := range entries {
				if entry.Type() != os.ModeSymlink { // a link is judged by its target
					pending = append(pending, rule{filepath.Join(r.path, entry.Name()), r.access})
				}
			}
		}
	}
	return rules
}

// companions returns the files beside a hidden one that tend to hold the same
// secrets: the copies that editors and installers leave, and environment files.
func companions(path string) (paths []string) {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(dir) // what cannot be listed is not allowed entry by entry either
	for _, entry := range entries {
		other := strings.TrimLeft(entry.Name(), ".#")
		suffix, copied := strings.CutPrefix(other, strings.TrimLeft(name, "."))
		if !entry.IsDir() && (copied && strings.IndexAny(suffix, ".~#") == 0 || other == "env" || filepath.Ext(other) == ".env") {
			paths = append(paths, resolve(dir+entry.Name()))
		}
	}
	return paths
}

func (r rule) within(path string) bool { return r.path == path || beneath(r.path, path) }

func (r rule) holds(path string) bool { return beneath(path, r.path) }

func beneath(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && len(rest) > 1 && rest[0] == '/'
}

// withoutRepeats drops the rules that others cover.
func withoutRepeats(rules []rule) (kept []rule) {
	slices.SortFunc(rules, func(a, b rule) int { return len(a.path) - len(b.path) })
	for _, r := range rules {
		if !slices.ContainsFunc(kept, func(k rule) bool { return k.access >= r.access && r.within(k.path) }) {
			kept = append(kept, r)
		}
	}
	return kept
}

// resolve follows the symbolic links in as much of a path as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
