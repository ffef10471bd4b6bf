package files

import (
	"context"
	"os"
	"path"
)

// folder gives s the wanted files, in the order of their names, of the folder that has
// a name in parent and the path at in the workspace. It follows no link.
func (s *search) folder(parent *os.Root, name, at string, rules []rule) error {
	dir, err := parent.OpenRoot(name + "/.") // only a folder has a ".", so this cannot wait on a FIFO
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := readFolder(s.ctx, dir, ".")
	if err != nil {
		return err
	}
	rules = append(rules, readRules(dir, ".gitignore", at)...)
	for _, entry := range entries {
		name, child := entry.Name(), path.Join(at, entry.Name())
		var err error
		switch {
		case s.ctx.Err() != nil:
			return context.Cause(s.ctx)
		case skipped(s.ctx, rules, child, entry.IsDir()):
		case entry.IsDir():
			err = s.folder(dir, name, child, rules)
		case entry.Type().IsRegular() && s.wanted(child):
			err = s.file(dir, name, child)
		}
		if err != nil {
			s.skip(child, err)
		}
	}
	return nil
}
