package quota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/tools"
)

// maxEdit is the most that one call of edit_file can write.
const maxEdit = 64 << 20

type runFunc = func(context.Context, tools.Call) (tools.Result, error)

// Tools holds a user's tools to their quota, in place. If those can make
// files it adds delete_file, since commands are refused past the quota.
func (k *Keeper) Tools(user string, all []tools.Tool) []tools.Tool {
	a := k.account(user)
	if a == nil {
		return all
	}
	for i, tool := range all {
		switch tool.Name {
		case "background_cancel": // it may be what ends the writing
		case "write_file", "edit_file":
			all[i].Run = a.writing(tool.Name, tool.Run)
		case "exec", "background_run", "background_input":
			all[i].Run = a.commanding(tool.Run)
		default:
			all[i].Run = a.reading(tool.Run)
		}
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(all, func(t tools.Tool) bool { return slices.Contains(names, t.Name) })
	}
	if !has("write_file", "exec", "background_run") || has(deleteFile.Name) {
		return all
	}
	remove := deleteFile
	remove.Run = func(ctx context.Context, call tools.Call) (tools.Result, error) {
		defer a.removed()
		return deleteFile.Run(ctx, call)
	}
	return append(all, remove)
}

// reading is for a tool that takes space only with its result.
func (a *account) reading(run runFunc) runFunc {
	return func(ctx context.Context, call tools.Call) (tools.Result, error) {
		if err := a.checkLogs(ctx); err != nil {
			return tools.Result{}, err
		}
		result, err := run(ctx, call)
		if len(result.Images) > 0 {
			if refusal := a.check(ctx, imageBytes(result.Images)); refusal != nil {
				result.Images, err = nil, errors.Join(err, fmt.Errorf("the images are left out: %w", refusal))
			}
		}
		return result, err
	}
}

// writing is for a tool that replaces the file at its path. All of the new file is added to the estimate.
func (a *account) writing(name string, run runFunc) runFunc {
	return func(ctx context.Context, call tools.Call) (tools.Result, error) {
		var args struct{ Path, Content, Old, New string }
		err := json.Unmarshal([]byte(call.Args), &args)
		if shrinks := err == nil && name == "edit_file" && len(args.New) < len(args.Old); shrinks {
			err = a.checkLogs(ctx)
		} else {
			err = a.check(ctx, int64(len(call.Args)))
		}
		if err != nil {
			return tools.Result{}, err
		}
		result, err := run(ctx, call)
		if err == nil {
			a.add(written(call.Workspace, args.Path))
		}
		return result, err
	}
}

// written returns the most that writing a file can have taken, with the folders above it.
func written(workspace, path string) int64 {
	folders := int64(strings.Count(path, "/"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return maxEdit
	}
	return info.Size() + (folders+1)*block
}

// commanding is for a tool that runs a command, whose writes only a count can find.
func (a *account) commanding(run runFunc) runFunc {
	return func(ctx context.Context, call tools.Call) (tools.Result, error) {
		if err := a.check(ctx, 0); err != nil {
			return tools.Result{}, err
		}
		defer a.command()()
		call.Host = commandHost{call.Host, a}
		return run(ctx, call)
	}
}

// commandHost has a task count as a command for as long as it runs.
type commandHost struct {
	tools.Host
	account *account
}

func (h commandHost) StartTask(ctx context.Context, task tools.Task) (string, error) {
	run := task.Run
	task.Run = func(ctx context.Context) (string, error) {
		defer h.account.command()()
		return run(ctx)
	}
	return h.Host.StartTask(ctx, task)
}

type deleteArgs struct {
	Path string `json:"path"`
}

var deleteFile = tools.New("delete_file", "Delete a file, or a folder with all in it.", func(ctx context.Context, call tools.Call, args deleteArgs) (string, error) {
	name := filepath.Clean(strings.TrimPrefix(args.Path, call.Workspace+"/"))
	if name == "." || !filepath.IsLocal(name) {
		return "", fmt.Errorf("%.200q is not a file or folder inside the workspace", args.Path)
	}
	root, err := os.OpenRoot(call.Workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	defer keepUploadFolders(root)()
	if _, err := root.Lstat(name); err != nil {
		return "", err
	}
	var freed int64
	// This opens read-only folders, such as those of Go's module cache. Where it fails, RemoveAll may yet succeed.
	_ = walkEntry(ctx, root, name, 0o700, maxDepth, func(info fs.FileInfo) { freed += onDisk(info) })
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err := root.RemoveAll(name); err != nil {
		return "", err
	}
	return fmt.Sprintf("Deleted %s, which took %s.", name, megabytes(freed)), nil
})

// keepUploadFolders returns a function that makes the folders of attached files
// again, empty. A file whose folder is gone would be copied back for the next request.
func keepUploadFolders(root *os.Root) (restore func()) {
	folders, _ := fs.Glob(root.FS(), "uploads/"+strings.Repeat("[0-9a-f]", 8))
	return func() {
		for _, folder := range folders {
			_ = root.MkdirAll(folder, 0o700)
		}
	}
}
