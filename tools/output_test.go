package tools_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/tools"
)

// spilled returns the content of the file that an output's text names.
func spilled(workspace, text string) string {
	data, _ := os.ReadFile(filepath.Join(workspace, regexp.MustCompile(`\.pulsegate/\S+`).FindString(text)))
	return string(data)
}

func TestShortOutputTouchesNoFile(t *testing.T) {
	workspace := t.TempDir()
	o := (tools.Call{Workspace: workspace}).NewOutput()
	_, _ = o.Write([]byte("caf\xc3"))
	_, _ = o.Write([]byte("\xa9 \xff"))
	o.Close()
	if got := o.String(); got != "café ?" || o.Recent() != got || (tools.Call{Workspace: workspace}).Bound("café \xff") != got {
		t.Errorf("got %q", got)
	}
	if entries, _ := os.ReadDir(workspace); len(entries) != 0 {
		t.Errorf("the workspace holds %v", entries)
	}
}

func TestOutputIsTheSameHoweverItIsWritten(t *testing.T) {
	workspace := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]string{"line\n", "é", "日本", "a\xff"}).Draw(t, "unit")
		whole := "HEAD" + strings.Repeat(unit, rapid.IntRange(0, 20_000).Draw(t, "count")) + "TAIL"
		o := (tools.Call{Workspace: workspace}).NewOutput()
		for piece := range slices.Chunk([]byte(whole), rapid.IntRange(100, 70_000).Draw(t, "size")) {
			_, _ = o.Write(piece)
		}
		o.Close()
		text := o.String()
		if !utf8.ValidString(text) || !strings.HasPrefix(text, "HEAD") || !strings.HasSuffix(text, "TAIL") || !strings.HasSuffix(o.Recent(), "TAIL") {
			t.Fatalf("an end is lost or the text is invalid: %q", text)
		}
		if text != strings.ToValidUTF8(whole, "?") && spilled(workspace, text) != whole {
			t.Fatal("neither the text nor its file has all of the output")
		}
		if noted := text + strings.Repeat("n", 1<<10); (tools.Call{Workspace: workspace}).Bound(noted) != noted {
			t.Fatal("the text is cut a second time")
		}
	})
}

func TestOutputFileIsLimited(t *testing.T) {
	workspace := t.TempDir()
	o := (tools.Call{Workspace: workspace}).NewOutput()
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 3 {
				_, _ = o.Write([]byte(strings.Repeat("x", 1<<20)))
				_ = o.String()
			}
		})
	}
	writers.Wait()
	o.Close()
	text := o.String()
	if size := len(spilled(workspace, text)); size != tools.MaxSpill || len(text) > tools.MaxOutput || !strings.Contains(text, "first 10 MB") {
		t.Errorf("the file has %d bytes and the text %d", size, len(text))
	}
}

func TestOutputIsNotSavedOutsideTheWorkspace(t *testing.T) {
	workspace, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(workspace, tools.ScratchDir)); err != nil {
		t.Fatal(err)
	}
	text := (tools.Call{Workspace: workspace}).Bound(strings.Repeat("x", 1<<20) + "TAIL")
	if entries, _ := os.ReadDir(outside); len(entries) != 0 || !strings.Contains(text, "could not be saved") || !strings.HasSuffix(text, "TAIL") {
		t.Errorf("outside holds %v", entries)
	}
}

func TestOldOutputFilesArePruned(t *testing.T) {
	for _, c := range []struct {
		size int64
		age  time.Duration
		kept int
	}{{1, time.Hour, 12}, {1, 25 * time.Hour, 0}, {tools.MaxSpill, time.Hour, 9}} {
		workspace := t.TempDir()
		dir := filepath.Join(workspace, tools.ScratchDir, "output")
		_ = os.MkdirAll(dir, 0o700)
		for i := range 12 {
			path := filepath.Join(dir, fmt.Sprintf("output-%d.txt", i))
			_, _, _ = os.WriteFile(path, nil, 0o600), os.Truncate(path, c.size), os.Chtimes(path, time.Time{}, time.Now().Add(-c.age))
		}
		(tools.Call{Workspace: workspace}).Bound(strings.Repeat("x", tools.MaxOutput+1))
		if entries, _ := os.ReadDir(dir); len(entries) != c.kept+1 {
			t.Errorf("%+v: there are %d files", c, len(entries))
		}
	}
}
