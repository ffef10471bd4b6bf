package mcp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulsegate/pulsegate/tools"
)

// Playwright's server saves snapshots, screenshots and downloads in its working
// folder, and names them in its results. That cannot be a workspace: the server
// serves them all, and npx runs what it finds there. So it gets a folder of its
// own, from which each caller is given the files that its results name.

const (
	browserFolder = "browser" // in a workspace's scratch folder
	maxSaved      = 100 << 20
	keepSaved     = 24 * time.Hour
)

// ownFolder returns where a server runs if it is Playwright's and its entry names no folder, or else "".
func (c ServerConfig) ownFolder() string {
	isPlaywright := func(word string) bool {
		return strings.Contains(word, "@playwright/mcp") || strings.HasSuffix(word, "playwright-mcp")
	}
	if c.Cwd != "" || c.place.pool == nil || !isPlaywright(c.Command) && !slices.ContainsFunc(c.Args, isPlaywright) {
		return ""
	}
	return filepath.Join(c.place.pool.tokenDir, "files", url.PathEscape("_"+c.place.name))
}

// savedFile matches the ways in which a result names a file: as a link's target, or in the server's own subfolder.
var savedFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\]\((?:\./)?([^():#\n]+)\)|"(?:\./)?(\.playwright-mcp/[^"\n]+)"|(\.playwright-mcp/[^\s#]+)`)
})

// handOver copies the files that text names from folder to the workspace, and returns text with their new paths.
func handOver(text, folder, workspace string) string {
	from, err := os.OpenRoot(folder)
	if err != nil {
		return text
	}
	defer from.Close()
	return savedFile().ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Join(savedFile().FindStringSubmatch(match)[1:], "")
		if dir := path.Dir(name); dir != "." && dir != ".playwright-mcp" {
			return match
		}
		switch err := copySaved(from, name, workspace); {
		case errors.Is(err, fs.ErrNotExist): // some other link
			return match
		case err != nil:
			return fmt.Sprintf("%s (which could not be put in the workspace: %v)", match, err)
		}
		return strings.Replace(match, name, path.Join(tools.ScratchDir, browserFolder, path.Base(name)), 1)
	})
}

func copySaved(from *os.Root, name, workspace string) error {
	in, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxSaved {
		return fmt.Errorf("it is not a file of up to %d MiB", maxSaved>>20)
	}
	to, err := tools.OpenScratch(workspace, browserFolder)
	if err != nil {
		return err
	}
	defer to.Close()
	removeOld(to, ".")
	removeOld(from, ".playwright-mcp")
	_ = to.Remove(path.Base(name)) // an earlier copy
	out, err := to.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, maxSaved))
	return errors.Join(err, out.Close())
}

// removeOld removes a folder's old files. What it fails to remove is tried again next time.
func removeOld(root *os.Root, dir string) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepSaved {
			_ = root.Remove(path.Join(dir, entry.Name()))
		}
	}
}
