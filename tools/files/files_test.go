package files_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
	"github.com/pulsegate/pulsegate/tools/files"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

type (
	args = map[string]any
	tree = map[string]string
)

type workspace struct {
	t interface {
		Helper()
		Context() context.Context
		Fatalf(format string, args ...any)
	}
	dir   string
	tools []tools.Tool
}

func newWorkspace(t testing.TB, content tree) workspace {
	w := workspace{t, filepath.Join(t.TempDir(), "workspace"), files.Tools(document.Reader{})}
	w.must(os.Mkdir(w.dir, 0o700))
	for name, text := range content {
		w.put(name, text)
	}
	return w
}

func (w workspace) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) put(name, text string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w workspace) holds(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.path(name)); string(got) != want || err != nil {
		w.t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func (w workspace) run(ctx context.Context, name string, a args) (tools.Result, error) {
	data, err := json.Marshal(a)
	if err != nil {
		return tools.Result{}, err
	}
	tool := w.tools[slices.IndexFunc(w.tools, func(t tools.Tool) bool { return t.Name == name })]
	return tool.Run(ctx, tools.Call{Call: session.Call{Args: data}, Workspace: w.dir})
}

func (w workspace) use(name string, a args) string {
	w.t.Helper()
	result, err := w.run(w.t.Context(), name, a)
	w.must(err)
	if len(result.Text) > 30_000 {
		w.t.Fatalf("%s gave %d bytes", name, len(result.Text))
	}
	return result.Text
}

func (w workspace) gives(name string, a args, want string) {
	w.t.Helper()
	if got := w.use(name, a); got != want {
		w.t.Fatalf("%s %v:\ngot  %q\nwant %q", name, a, got, want)
	}
}

func (w workspace) refuses(name string, a args, want string) {
	w.t.Helper()
	if result, err := w.run(w.t.Context(), name, a); err == nil || !strings.Contains(err.Error(), want) || result.Text != "" {
		w.t.Fatalf("%s %.200v: got %q, %v; want an error with %q", name, a, result.Text, err, want)
	}
}

// calls returns a call of each tool on a path.
func calls(path string) map[string]args {
	return map[string]args{
		"read_file":  {"path": path},
		"write_file": {"path": path, "content": "changed"},
		"edit_file":  {"path": path, "old": "private", "new": "changed"},
		"list_dir":   {"path": path},
		"grep":       {"path": path, "pattern": "private"},
	}
}

func TestOnlyReadersAreConcurrent(t *testing.T) {
	var got []string
	for _, tool := range files.Tools(document.Reader{}) {
		if tool.Concurrent {
			got = append(got, tool.Name)
		}
	}
	if !slices.Equal(got, []string{"read_file", "list_dir", "grep"}) {
		t.Errorf("concurrent: %v", got)
	}
}

func TestNothingLeadsOutside(t *testing.T) {
	w := newWorkspace(t, tree{"../secret": "private", "../workspace2/secret": "private"})
	for name, target := range map[string]string{"relative": "../secret", "absolute": w.path("../secret"), "up": "..", "dangling": "../new"} {
		w.must(os.Symlink(target, w.path(name)))
	}
	for _, path := range []string{"..", "../secret", "a/../../secret", w.path("../secret"), w.dir + "2/secret", "relative", "absolute", "up", "up/secret", "up/new", "dangling"} {
		for name, a := range calls(path) {
			w.refuses(name, a, "outside the workspace")
		}
	}
	w.gives("grep", args{"pattern": "private"}, "[No matches.]\n")
	w.holds("../secret", "private")
	if entries, _ := os.ReadDir(w.path("..")); len(entries) != 3 {
		t.Errorf("outside: %v", entries)
	}
}

func TestAbsolutePathsInsideWork(t *testing.T) {
	w := newWorkspace(t, tree{"a": "text"})
	resolved, err := filepath.EvalSymlinks(w.path("a"))
	w.must(err)
	w.must(os.Symlink(w.dir, w.dir+"-link"))
	w.dir += "-link"
	w.gives("read_file", args{"path": w.path("a")}, "text")
	w.gives("read_file", args{"path": resolved}, "text")
	w.gives("list_dir", args{"path": w.dir}, "a (4 bytes)\n")
}

func TestBadPaths(t *testing.T) {
	w := newWorkspace(t, tree{"file": ""})
	w.must(os.Symlink("loop", w.path("loop")))
	for path, want := range map[string]string{"loop": "symbolic links", "file/a": "not a directory", "a\x00": "invalid argument", strings.Repeat("a/", 5000): "too long"} {
		for name, a := range calls(path) {
			w.refuses(name, a, want)
		}
	}
	w.refuses("read_file", args{"path": "absent"}, "absent: no such file")
	w.refuses("write_file", args{"path": "folder/", "content": ""}, "a file's name")
	w.refuses("write_file", args{"path": "", "content": ""}, "a folder")
}

func TestNamedPipesHangNothing(t *testing.T) {
	w := newWorkspace(t, tree{"a": "text"})
	w.must(syscall.Mkfifo(w.path(".gitignore"), 0o600))
	w.gives("read_file", args{"path": ".gitignore"}, "[A named pipe, not a regular file.]")
	w.gives("list_dir", args{}, ".gitignore (named pipe)\na (4 bytes)\n")
	w.gives("grep", args{"pattern": "text"}, "a:1:text\n")
	for name, a := range calls(".gitignore") {
		if name != "read_file" {
			w.refuses(name, a, "not a")
		}
	}
}

func TestStoppedCallsDoNothing(t *testing.T) {
	w := newWorkspace(t, tree{"a": "private"})
	stopped := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(stopped)
	all := calls("a")
	all["list_dir"] = args{}
	for name, a := range all {
		if _, err := w.run(ctx, name, a); !errors.Is(err, stopped) {
			t.Errorf("%s: %v", name, err)
		}
	}
	w.holds("a", "private")
}
