package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/session"
)

// saveFolder is where the agent's files go by default: not the current
// folder itself, where a name of its choosing could get a file run.
const saveFolder = "pulsegate-files"

func addSaveFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "save-to", saveFolder, "the `folder` for the files that the agent sends")
}

// upload returns the id of a local file's upload.
func upload(ctx context.Context, c *client.Client, path string) (string, error) {
	local, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer local.Close()
	if info, err := local.Stat(); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder; attach its files, or an archive of it", path)
	}
	file, err := c.Upload(ctx, filepath.Base(path), local)
	return file.ID, err
}

// save downloads a file into dir, beside any of the same name, and returns its path.
func save(ctx context.Context, c *client.Client, dir string, file session.File) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	name := filepath.Base(file.Name)
	ext := filepath.Ext(name)
	for n, path := 2, filepath.Join(dir, name); ; n++ {
		local, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			path = filepath.Join(dir, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, ext), n, ext))
			continue
		} else if err != nil {
			return "", err
		}
		if err := errors.Join(c.Download(ctx, file.ID, local), local.Close()); err != nil {
			return "", errors.Join(err, os.Remove(path))
		}
		return path, nil
	}
}

// attach serves /attach: it uploads a file, which goes with the next message.
func (c *chat) attach(ctx context.Context, path string) {
	path = strings.Trim(strings.TrimSpace(path), `"'`) // as a terminal quotes a file that is dropped on it
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	if path == "" {
		c.line(dim, "/attach FILE adds a file to your next message.")
		return
	}
	id, err := upload(ctx, c.session.Client(), path)
	if err != nil {
		c.refused(err)
		return
	}
	c.attached = append(c.attached, id)
	c.line(dim, "(%s goes with your next message)", filepath.Base(path))
}

// saveSent saves the files that the agent sends while the chat is open.
func (c *chat) saveSent(ctx context.Context, f *client.Frame) {
	if f.Type == session.TypeMessage {
		return
	}
	for _, file := range f.Files {
		if f.Seq <= c.opened {
			c.line(dim, "(sent earlier: %s, at /api/files/%s)", file.Name, file.ID)
		} else if path, err := save(ctx, c.session.Client(), c.saveTo, file); err != nil {
			c.line(red, "%s could not be saved: %v", file.Name, err)
			c.fail(err)
		} else {
			c.line(yellow, "Saved %s", path)
		}
	}
}
