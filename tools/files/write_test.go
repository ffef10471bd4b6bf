package files_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/tools/files"
)

func TestWriteMakesFoldersAndKeepsTheMode(t *testing.T) {
	w := newWorkspace(t, nil)
	w.gives("write_file", args{"path": "a/b/run", "content": ""}, "Wrote 0 bytes to a/b/run.")
	for _, mode := range []fs.FileMode{0o777, 0o600} {
		w.must(os.Chmod(w.path("a/b/run"), mode))
		w.use("write_file", args{"path": "a/b/run", "content": "one\r\n"})
		w.use("edit_file", args{"path": "a/b/run", "old": "one", "new": "two"})
		if info, err := os.Stat(w.path("a/b/run")); err != nil || info.Mode() != mode {
			t.Errorf("got %v, %v; want mode %v", info, err, mode)
		}
	}
	w.holds("a/b/run", "two\r\n")
	w.gives("list_dir", args{"path": "a/b"}, "run (5 bytes)\n")
}

func TestWriteGoesThroughLinks(t *testing.T) {
	w := newWorkspace(t, tree{"deep/er/x": ""})
	for name, target := range (tree{"deep/er/up": "../file", "short": "deep/er", "absolute": w.path("short/up")}) {
		w.must(os.Symlink(target, w.path(name)))
	}
	for _, path := range []string{"short/up", "deep/er/up", "absolute"} {
		w.use("write_file", args{"path": path, "content": "by " + path})
		w.use("edit_file", args{"path": path, "old": "by", "new": "through"})
		w.holds("deep/file", "through "+path)
	}
}

func TestEdit(t *testing.T) {
	w := newWorkspace(t, nil)
	for _, c := range []struct {
		text, old, new string
		all            bool
		want           string
	}{
		{"a\nb\nc\n", "b\n", "", false, "a\nc\n"},
		{"a b a", "a", "$1", true, "$1 b $1"},
		{"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", false, "x\r\ny\r\nz\r\nc\r\n"},
		{"a\r\nb", "b", "b\nc", false, "a\r\nb\r\nc"},
		{"a\r\nb\r\n", "\nb", "", false, "a\r\n"},
		{"a\r\nb\r\n", "a\r\nb", "x\r\ny", false, "x\r\ny\r\n"},
		{"a\r\nb\r\n", "\r\n", "\n", true, "a\nb\n"},
		{"a\r\nb\r\na\r\n", "a\n", "", true, "b\r\n"},
		{"a\nb\r\nc\nd\n", "c", "x\ny", false, "a\nb\r\nx\ny\nd\n"},
		{"\ufeffa\r\nb\r\n", "a\nb", "c", false, "\ufeffc\r\n"},
		{"caf\xe9 a", " a", " b", false, "caf\xe9 b"},
	} {
		w.put("f", c.text)
		w.use("edit_file", args{"path": "f", "old": c.old, "new": c.new, "all": c.all})
		w.holds("f", c.want)
	}
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	const text = "same\n\tfirst\n\tsecond\nsame\nxxx\n"
	w := newWorkspace(t, tree{"f": text, "huge": ""})
	for old, want := range map[string]string{
		"same":              "2 times, first at line 1 and last at line 4",
		"xx":                "2 times",
		"  first\n  second": "starts like line 2",
		"absent":            "not found",
		"":                  "write_file",
	} {
		w.refuses("edit_file", args{"path": "f", "old": old, "new": "new"}, want)
	}
	w.holds("f", text)
	w.put("huge", strings.Repeat("a", 10_000))
	w.refuses("edit_file", args{"path": "huge", "old": "a", "new": strings.Repeat("b", 10_000), "all": true}, "64 MiB")
	w.must(os.Truncate(w.path("huge"), 1<<30))
	w.refuses("edit_file", args{"path": "huge", "old": "a", "new": ""}, "64 MiB")
}

func TestEditsAtOnceAreAllKeptAndNeverSeenHalfDone(t *testing.T) {
	const editors = 20
	var text string
	for i := range editors {
		text += fmt.Sprintf("todo %d.\n", i)
	}
	w := newWorkspace(t, tree{"list": text})
	w.must(os.Symlink("list", w.path("alias")))
	var group errgroup.Group
	for i := range editors {
		group.Go(func() error {
			a := args{"path": []string{"list", "alias"}[i%2], "old": fmt.Sprintf("todo %d.", i), "new": fmt.Sprintf("done %d.", i)}
			if _, err := w.run(t.Context(), "edit_file", a); err != nil {
				return err
			}
			seen, err := os.ReadFile(w.path("list"))
			if err == nil && len(seen) != len(text) {
				err = fmt.Errorf("saw %q", seen)
			}
			return err
		})
	}
	w.must(group.Wait())
	w.holds("list", strings.ReplaceAll(text, "todo", "done"))
}

func TestPathsForAShellAreRefused(t *testing.T) {
	w := newWorkspace(t, nil)
	for _, path := range []string{"~/notes/todo", "~", "~ann/todo", "$HOME/todo", "${HOME}/todo", `C:\todo`, `%TEMP%\todo`, "file:///todo"} {
		for name, a := range calls(path) {
			w.refuses(name, a, "not expanded")
		}
	}
	w.gives("list_dir", args{}, "[An empty folder.]")
	for _, path := range []string{"./~/todo", "~$draft.docx", "$id/page.tsx"} {
		w.use("write_file", args{"path": path, "content": "x"})
		w.holds(path, "x")
	}
}

func TestUpdate(t *testing.T) {
	w := newWorkspace(t, tree{"latin": "th\xe9"})
	add := func(old string) (string, error) { return old + "é", nil }
	w.must(files.Update(t.Context(), w.dir, "new/file", add))
	w.must(files.Update(t.Context(), w.dir, "new/file", add))
	w.holds("new/file", "éé")
	if err := files.Update(t.Context(), w.dir, "latin", add); err == nil {
		t.Error("UTF-8 was added to a file in Latin-1")
	}
}
