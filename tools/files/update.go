package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Update replaces a UTF-8 file in a workspace with what change makes of it, as
// edit_file does: atomically, and in turn with the tools' own changes. A missing
// file is empty to change, and is made with its folders.
func Update(ctx context.Context, workspace, path string, change func(old string) (string, error)) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	name, err := resolve(root, path)
	if err == nil {
		err = update(ctx, root, name, true, func(old string) (string, error) {
			if !utf8.ValidString(old) {
				return "", errors.New("the file is not UTF-8")
			}
			return change(old)
		})
	}
	if err != nil {
		return fmt.Errorf("%.200s: %w", path, withoutCall(err))
	}
	return nil
}

func update(ctx context.Context, root *os.Root, name string, create bool, change func(old string) (string, error)) error {
	unlock, err := lock(ctx, root, name)
	if err != nil {
		return err
	}
	defer unlock()
	old, info, err := readWhole(ctx, root, name)
	if create && errors.Is(err, fs.ErrNotExist) {
		err = makeFolder(root, filepath.Dir(name))
	}
	if err != nil {
		return err
	}
	changed, err := change(old)
	if err != nil {
		return err
	}
	return replace(root, name, changed, info)
}

func readWhole(ctx context.Context, root *os.Root, name string) (string, fs.FileInfo, error) {
	f, info, err := openFile(root, name)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	if info.Size() > maxEdit {
		return "", nil, errTooLarge
	}
	var content strings.Builder
	content.Grow(int(info.Size()))
	_, err = io.Copy(&content, stoppable{ctx, io.LimitReader(f, maxEdit+1)})
	if content.Len() > maxEdit {
		err = errTooLarge
	}
	return content.String(), info, err
}
