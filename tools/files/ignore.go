package files

import (
	"bufio"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pulsegate/pulsegate/tools"
)

const maxIgnoreFile = 128 << 10

// rule is a line of a .gitignore file.
type rule struct {
	dir        string // the file's folder, with its slash; "" for the workspace
	glob       string
	negated    bool
	folderOnly bool
	anchored   bool // the glob is for the path below dir, not for the last name
}

func newRule(dir, line string) rule {
	var r rule
	if dir != "." {
		r.dir = dir + "/"
	}
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.folderOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	r.glob = strings.TrimPrefix(line, "/")
	if strings.HasSuffix(r.glob, "/**") {
		r.glob += "/*" // what is inside, but not the folder
	}
	return r
}

func (r rule) matches(file string) bool {
	if r.anchored {
		return doublestar.MatchUnvalidated(r.glob, file[len(r.dir):])
	}
	return doublestar.MatchUnvalidated(r.glob, path.Base(file))
}

// skipped reports whether a walk leaves out a path: .git, the tools' own files and what git would ignore.
func skipped(ctx context.Context, rules []rule, file string, folder bool) bool {
	return path.Base(file) == ".git" || file == tools.ScratchDir || ignored(ctx, rules, file, folder)
}

// inheritedRules returns the rules of the folders above start, or none if they ignore start itself.
func inheritedRules(ctx context.Context, root *os.Root, start string) (rules []rule) {
	for dir := start; dir != "." && ctx.Err() == nil; {
		dir = path.Dir(dir)
		rules = append(readRules(root, path.Join(dir, ".gitignore"), dir), rules...)
	}
	if ignored(ctx, rules, start, true) {
		return nil
	}
	return rules
}

// ignored lets the last rule that matches decide.
func ignored(ctx context.Context, rules []rule, file string, folder bool) bool {
	for _, r := range slices.Backward(rules) {
		if ctx.Err() != nil {
			break
		}
		if (folder || !r.folderOnly) && r.matches(file) {
			return !r.negated
		}
	}
	return false
}

// readRules reads the .gitignore of dir. One that cannot be read hides nothing.
func readRules(root *os.Root, name, dir string) (rules []rule) {
	if dir == tools.ScratchDir { // whose .gitignore is only for git
		return nil
	}
	f, _, err := openFile(root, name)
	if err != nil {
		return nil
	}
	defer f.Close()
	plain := strings.NewReplacer(bom, "", "{", `\{`, "}", `\}`) // git knows no {a,b}
	for lines := bufio.NewScanner(io.LimitReader(f, maxIgnoreFile)); lines.Scan(); {
		if line := strings.TrimRight(plain.Replace(lines.Text()), " "); line != "" && line[0] != '#' && len(line) <= maxGlob {
			rules = append(rules, newRule(dir, line))
		}
	}
	return rules
}
