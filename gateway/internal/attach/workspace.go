package attach

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// uploadsDir starts each [session.File.Path].
const uploadsDir = "uploads"

// Deliver returns a model that is asked only once the files that its request tells of lie in the
// user's workspace. So they get there on whichever node runs a turn, also when they join one.
func (s Service) Deliver(model runner.Model, user, workspace string) runner.Model {
	return delivering{model, uploads{s.Store, user, workspace}}
}

type delivering struct {
	runner.Model
	uploads
}

func (d delivering) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	var notices []runner.Notice
	isNew := true // no reply has followed the message
	for _, m := range slices.Backward(req.Messages) {
		isNew = isNew && m.Role != session.RoleAssistant
		for _, file := range m.Files {
			if err := d.place(ctx, file, isNew); err != nil && isNew {
				text := fmt.Sprintf("%s could not be put in the workspace: %v.", file.Name, err)
				notices = append(notices, runner.Notice{Text: text, Note: "[" + text + "]"})
			}
		}
		if isNew && len(m.Files) > 0 {
			notices = append(notices, unheard(m.Text)...)
		}
	}
	reply, err := d.Model.Complete(ctx, req, out)
	reply.Notices = append(notices, reply.Notices...)
	return reply, err
}

// unheard returns a notice for each recording of a message that did not become text.
func unheard(text string) (notices []runner.Notice) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, untranscribed) {
			notices = append(notices, runner.Notice{Text: strings.Trim(line, "[]\n")})
		}
	}
	return notices
}

// uploads are the copies of a user's files in one workspace.
type uploads struct {
	store           session.Files
	user, workspace string
}

// place copies a file to its path. An earlier message's file is left alone if its folder is
// there, since the agent may have changed or moved it. A new one's changed copy is moved aside.
func (u uploads) place(ctx context.Context, file session.File, isNew bool) error {
	root, err := os.OpenRoot(u.workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	name, dir := file.Path(), path.Dir(file.Path())
	if _, err := root.Lstat(dir); err == nil && (!isNew || u.unchanged(ctx, root, file)) {
		return nil
	}
	if err := root.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft := path.Join(dir, ".part-"+rand.Text())
	err = u.write(ctx, root, draft, file)
	if err == nil && !u.unchanged(ctx, root, file) { // another session may just have placed it
		if err = root.Rename(name, path.Join(dir, "changed-"+rand.Text()[:6]+path.Ext(name))); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_, _ = root.Remove(draft), root.Remove(dir) // if they are there, and the folder is empty
	}
	return err
}

func (u uploads) write(ctx context.Context, root *os.Root, name string, file session.File) error {
	_, content, err := u.store.OpenFile(ctx, u.user, file.ID)
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Sync(), out.Close())
}

// unchanged reports whether a file's copy is there, and as it was uploaded.
func (u uploads) unchanged(ctx context.Context, root *os.Root, file session.File) bool {
	local, err := root.OpenFile(file.Path(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer local.Close()
	if info, err := local.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != file.Size {
		return false
	}
	_, stored, err := u.store.OpenFile(ctx, u.user, file.ID)
	if err != nil {
		return false
	}
	defer stored.Close()
	ours, theirs := sha256.New(), sha256.New()
	_, localErr := io.CopyN(ours, local, file.Size)
	_, storedErr := io.Copy(theirs, stored)
	return localErr == nil && storedErr == nil && bytes.Equal(ours.Sum(nil), theirs.Sum(nil))
}

// Remove removes the copies of a session's uploads from its workspace, but for those that were changed there.
// Another session that has the same file gets it again with its next turn.
func (s Service) Remove(ctx context.Context, head session.Head, workspace string) error {
	root, err := os.OpenRoot(workspace)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(uploadsDir); err != nil {
		return nil // which spares most sessions the reading of their log
	}
	u := uploads{s.Store, head.Key.User, workspace}
	for entry, err := range session.Entries(ctx, s.Store, head.Key, 0, head.Seq) {
		if err != nil {
			return err
		}
		for _, file := range attachedIn(entry) {
			if u.unchanged(ctx, root, file) {
				if err := root.Remove(file.Path()); err != nil {
					return err
				}
			}
			_ = root.Remove(path.Dir(file.Path())) // unless it holds something else
		}
	}
	return nil
}

func attachedIn(entry session.Entry) []session.File {
	if !bytes.Contains(entry.JSON, []byte(`"files":`)) {
		return nil
	}
	e, err := session.Decode(entry.JSON)
	if err != nil || e.Type != session.TypeMessage {
		return nil
	}
	if e.Options != nil {
		for _, m := range e.Options.History {
			if m != nil {
				e.Files = append(e.Files, m.Files...)
			}
		}
	}
	return e.Files
}
