package quota

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/pulsegate/pulsegate/session"
)

const (
	block    = 4096 // the least that a file or folder counts for
	maxDepth = 256  // of folders, each of which is open during a walk
)

// usage is the result of a count, in bytes.
type usage struct {
	session.Space
	workspaces int64
	fault      error // why the workspaces could not be counted, and so are taken to fill the quota
}

func (u usage) total() int64 { return u.Logs + u.Files + u.workspaces }

func (u usage) describe(limit int64) string {
	workspaces := megabytes(u.workspaces)
	if u.fault != nil {
		workspaces = "taken to be full, since " + u.fault.Error()
	}
	return fmt.Sprintf("%s of %d MB (logs %s, files %s, workspace %s)",
		megabytes(u.total()), limit>>20, megabytes(u.Logs), megabytes(u.Files), workspaces)
}

func megabytes(size int64) string { return fmt.Sprintf("%.1f MB", float64(size)/(1<<20)) }

func measure(ctx context.Context, cfg *Config, user string) (u usage, err error) {
	if u.Space, err = cfg.Store.Space(ctx, user); err != nil {
		return u, err
	}
	for _, folder := range cfg.Folders(user) {
		root, err := os.OpenRoot(folder)
		if err == nil {
			err = walk(ctx, root, 0o500, maxDepth, func(info fs.FileInfo) { u.workspaces += onDisk(info) })
			root.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			u.workspaces, u.fault = max(u.workspaces, cfg.Limit(user)), err
		}
	}
	return u, context.Cause(ctx)
}

// onDisk leaves out the holes of a sparse file, and shares a file out among its hard links.
func onDisk(info fs.FileInfo) int64 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || info.IsDir() {
		return max(info.Size(), block)
	}
	return max(stat.Blocks*512/max(int64(stat.Nlink), 1), block) //nolint:gosec // link counts are small
}

// walk visits all that lies below root, and follows no link out of it. It gives
// each folder the permissions in need, which a command may have taken away.
func walk(ctx context.Context, root *os.Root, need fs.FileMode, depth int, visit func(fs.FileInfo)) error {
	if depth == 0 {
		return fmt.Errorf("folders are nested more than %d deep", maxDepth)
	}
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(1000)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := walkEntry(ctx, root, name, need, depth, visit); err != nil && !replaced(err) {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// replaced reports whether a command has removed an entry, or put a file in a folder's place, during the walk.
func replaced(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// walkEntry is [walk] for one name and all below it.
func walkEntry(ctx context.Context, root *os.Root, name string, need fs.FileMode, depth int, visit func(fs.FileInfo)) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	visit(info)
	if !info.IsDir() {
		return nil
	}
	if info.Mode()&need != need {
		if err := root.Chmod(name, info.Mode()|need); err != nil {
			return err
		}
	}
	folder, err := root.OpenRoot(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return walk(ctx, folder, need, depth-1, visit)
}
