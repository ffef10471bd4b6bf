package memory_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/tools/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type tree = map[string]string

func put(t testing.TB, dir string, files tree) string {
	for name, text := range files {
		path := filepath.Join(dir, name)
		gt.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		gt.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func sample() tree {
	return tree{
		"AGENTS.md":            "Be brief.\nBe kind.\n",
		"CLAUDE.md":            "Only for want of an AGENTS.md.",
		"SOUL.md":              "Be calm.",
		"USER.md":              "Zoë",
		"MEMORY.md":            "Likes tea.\n",
		"memory/MEMORY.md":     "Has a cat.\n",
		"memory/2026-03-01.md": "A note, which is only searched.\n",
		"skills/a/SKILL.md":    "---\nname: pdf\ndescription: Use when: a PDF comes\nlicense: MIT\n---\nThe body.",
		"skills/d/SKILL.md":    "No front matter.\ndescription: not this",
		"skills/e/other.md":    "No skill.",
		"skills/README.md":     "No skill.",
	}
}

func utf16LE(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// savings are the ways in which editors save a text.
var savings = map[string]func(string) string{
	"plain":   func(text string) string { return text },
	"Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"bare CR": func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"UTF-16":  func(text string) string { return utf16LE(strings.ReplaceAll(text, "\n", "\r\n")) },
}

func TestPrompt(t *testing.T) {
	const want = `<file name="AGENTS.md">
Be brief.
Be kind.
</file>

<file name="SOUL.md">
Be calm.
</file>

<skills>
When a skill fits the task, first read its file with read_file. Paths in it start at its folder.
- pdf (skills/a/SKILL.md): Use when: a PDF comes
- Skipped skills/d/SKILL.md: it does not start with front matter between lines of ---.
</skills>

Your memory follows. Where entries disagree, the one with the later date holds, or else the one further down. What the user says now outranks them all.
<file name="USER.md">
Zoë
</file>

<file name="memory/MEMORY.md">
Has a cat.
</file>

<file name="MEMORY.md">
Likes tea.
</file>`
	for way, save := range savings {
		files := sample()
		for name, text := range files {
			files[name] = save(text)
		}
		if got := memory.Prompt(put(t, t.TempDir(), files)); got != want {
			t.Errorf("%s: got:\n%s", way, got)
		}
	}
}

func TestClaudeFileServesWithoutAgentsFile(t *testing.T) {
	if got, want := memory.Prompt(put(t, t.TempDir(), tree{"CLAUDE.md": "Be brief."})), "<file name=\"CLAUDE.md\">\nBe brief.\n</file>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongFilesKeepTheirInstructionsAndTheNewestFacts(t *testing.T) {
	filler := strings.Repeat("é is filler\n", 50_000)
	var plain string
	for _, way := range []string{"plain", "Windows", "UTF-16"} {
		got := memory.Prompt(put(t, t.TempDir(), tree{
			"AGENTS.md": savings[way]("First rule.\n" + filler + "Last rule."),
			"MEMORY.md": savings[way]("Lives in Oslo.\n" + filler + "Moved to Lima."),
		}))
		for text, want := range map[string]bool{"First rule.": true, "Last rule.": false, "Oslo": false, "Moved to Lima.": true, "[Cut at": true, "[Cut to": true} {
			if strings.Contains(got, text) != want {
				t.Errorf("%s: %q is in the prompt: %v, want %v", way, text, !want, want)
			}
		}
		if len(got) > 64_500 {
			t.Errorf("%s: the prompt has %d bytes", way, len(got))
		}
		if plain = cmp.Or(plain, got); got != plain {
			t.Errorf("%s moved the cut", way)
		}
	}
}

func TestNotesAndMemoryLeaveTheStartOfThePromptAlone(t *testing.T) {
	dir := put(t, t.TempDir(), sample())
	before := memory.Prompt(dir)
	if memory.Prompt(put(t, dir, tree{"memory/2026-03-02.md": "Another note."})) != before {
		t.Error("a note changed the prompt")
	}
	after := memory.Prompt(put(t, dir, tree{"MEMORY.md": "Likes tea.\nAnd cake."}))
	if !strings.HasPrefix(after, strings.TrimSuffix(before, "</file>")) {
		t.Errorf("a new fact changed more than the end:\n%s", after)
	}
}

func TestPromptReadsOnlyFilesInside(t *testing.T) {
	outer := put(t, t.TempDir(), tree{"secret": "private", "in/notes": "linked"})
	dir := filepath.Join(outer, "in")
	gt.Must(t, os.Symlink("../secret", filepath.Join(dir, "AGENTS.md")))
	gt.Must(t, syscall.Mkfifo(filepath.Join(dir, "MEMORY.md"), 0o600))
	gt.Must(t, syscall.Mkfifo(filepath.Join(dir, "skills"), 0o600))
	const want = "<file name=\"AGENTS.md\">\n[Left out: it is a link that is absolute or leaves the workspace.]\n</file>"
	if got := memory.Prompt(dir) + memory.Prompt(filepath.Join(outer, "absent")); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	gt.Must(t, os.Remove(filepath.Join(dir, "AGENTS.md")))
	gt.Must(t, os.Symlink("notes", filepath.Join(dir, "AGENTS.md")))
	if got := memory.Prompt(dir); !strings.Contains(got, "linked") {
		t.Errorf("got %q", got)
	}
}

func TestPromptSeesQuickChanges(t *testing.T) {
	dir := t.TempDir()
	for i := range 100 {
		text := fmt.Sprintf("note %03d", i)
		if got := memory.Prompt(put(t, dir, tree{"MEMORY.md": text})); !strings.Contains(got, text) {
			t.Fatalf("got %q, want %q", got, text)
		}
	}
}

func TestKeptPromptSeesChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * 24 * time.Hour) // every file now counts as old, so its prompt is kept
		dir := put(t, t.TempDir(), tree{"skills/a/other.md": ""})
		for i, name := range []string{"MEMORY.md", "MEMORY.md", "AGENTS.md", "skills/a/SKILL.md", "skills/a/SKILL.md"} {
			if first := memory.Prompt(dir); memory.Prompt(dir) != first {
				t.Fatal("the prompt is not stable")
			}
			text := "version " + strings.Repeat("I", i+1)
			if got := memory.Prompt(put(t, dir, tree{name: "---\ndescription: " + text + "\n---"})); !strings.Contains(got, text) {
				t.Fatalf("got %q, want %q", got, text)
			}
		}
		gt.Must(t, os.RemoveAll(dir))
		if got := memory.Prompt(dir); got != "" {
			t.Errorf("got %q", got)
		}
	})
}

func BenchmarkPrompt(b *testing.B) {
	empty, full := b.TempDir(), put(b, b.TempDir(), sample())
	time.Sleep(2 * time.Second) // until the files count as unchanged
	for name, dir := range map[string]string{"empty": empty, "notes and skills": full} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				memory.Prompt(dir)
			}
		})
	}
}
