package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/tools/memory"
)

func front(yaml string) string { return "---\n" + yaml + "\n---\nThe body.\n" }

func nestedAliases() string {
	yaml := "description: \"x\"\ra0: &a0 [x,x,x,x,x,x,x,x,x]"
	for i := 1; i < 12; i++ {
		yaml += fmt.Sprintf("\ra%d: &a%[1]d [%sx]", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return front(yaml)
}

const listed, skipped = "- a (skills/a/SKILL.md): ", "- Skipped skills/a/SKILL.md: "

// skillLines maps a SKILL.md to its line in the prompt.
var skillLines = map[string]string{
	front("description: Use when: a PDF comes"):                  listed + "Use when: a PDF comes",
	front("description: Plain # a comment"):                      listed + "Plain",
	front("description: For C# and R&D, in *bold*"):              listed + "For C# and R&D, in *bold*",
	front("description: Starts here\n  and goes on."):            listed + "Starts here and goes on.",
	front("description:\n  On the next line."):                   listed + "On the next line.",
	front("description: \"Quoted\" and more"):                    listed + `"Quoted" and more`,
	front("description: [Beta] A tool"):                          listed + "[Beta] A tool",
	front(`"description": "Say \"hi\" \u00e9"`):                  listed + `Say "hi" é`,
	front("metadata:\n  name: inner\ndescription: >-\n  A\n  B"): listed + "A B",
	front("description: |\n  One: 1\n\n  # Two\nlicense: MIT"):   listed + "One: 1 # Two",
	front("description: " + strings.Repeat("茶", 1024)):           listed + strings.Repeat("茶", 1024),
	front("description: " + strings.Repeat("茶", 1025)):           listed + strings.Repeat("茶", 1023) + "…",
	front("name: 'it''s'\ndescription: x"):                       "- it's (skills/a/SKILL.md): x",

	front("name: a"):         skipped + "its front matter has no description.",
	front("description: |"):  skipped + "its front matter has no description.",
	front(`description: ""`): skipped + "its front matter has no description.",
	nestedAliases():          skipped + "its front matter uses YAML aliases; write the values out.",
	"---\ndescription: x\n":  skipped + "no line of --- ends its front matter within 16000 bytes.",
	"":                       skipped + "it does not start with front matter between lines of ---.",
	front("description: x\ndisable-model-invocation: true"): skipped + "disable-model-invocation is set; ask for the file to be read when you want it.",
}

func TestFrontMatter(t *testing.T) {
	for text, want := range skillLines {
		if got := strings.Split(memory.Prompt(put(t, t.TempDir(), tree{"skills/a/SKILL.md": text})), "\n")[2]; got != want {
			t.Errorf("%.80q:\ngot  %.200q\nwant %.200q", text, got, want)
		}
	}
}

func TestSkillsAreFoundAsSetsLayThemOut(t *testing.T) {
	skill := front("description: d")
	outer := put(t, t.TempDir(), tree{"outside/SKILL.md": skill})
	dir := put(t, filepath.Join(outer, "workspace"), tree{
		"skills/kitchen/tea/SKILL.md":         skill,
		"skills/kitchen/tea/sample/SKILL.md":  skill,
		"skills/set/.curated/pdf/SKILL.md":    skill,
		"skills/set/node_modules/x/SKILL.md":  skill,
		"skills/a-set/mine/SKILL.md":          skill,
		"skills/mine/SKILL.md":                skill,
		"skills/lower/skill.md":               skill,
		"skills/1/2/3/4/5/6/7/SKILL.md":       skill,
		".agents/skills/mail/SKILL.md":        skill,
		".agents/skills/mail/sample/SKILL.md": skill,
		".claude/skills/docs/SKILL.md":        skill,
		".claude/skills/tea/SKILL.md":         skill,
	})
	gt.Must(t, os.Symlink("../../.agents/skills/mail", filepath.Join(dir, ".claude/skills/mail")))
	gt.Must(t, os.Symlink("../../outside", filepath.Join(dir, "skills/away")))
	gt.Must(t, os.Symlink(".", filepath.Join(dir, "skills/loop")))
	const want = `Skills: 5 in use, 5 skipped.
- mine (skills/mine/SKILL.md): d
- tea (skills/kitchen/tea/SKILL.md): d
- pdf (skills/set/.curated/pdf/SKILL.md): d
- mail (.agents/skills/mail/SKILL.md): d
- docs (.claude/skills/docs/SKILL.md): d
- Skipped skills/1/2/3/4/5/6: skills lie at most 6 folders deep.
- Skipped skills/away/SKILL.md: it is a link that is absolute or leaves the workspace.
- Skipped skills/lower/skill.md: a skill is a folder of its own with a file named exactly SKILL.md.
- Skipped skills/a-set/mine/SKILL.md: skills/mine/SKILL.md has the same name.
- Skipped .claude/skills/tea/SKILL.md: skills/kitchen/tea/SKILL.md has the same name.`
	if got := memory.Skills(dir); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestManySkillsShareTheList(t *testing.T) {
	for count, want := range map[int]string{100: "100 in use, 0 skipped", 300: "221 in use, 79 skipped"} {
		files := tree{}
		for i := range count {
			files[fmt.Sprintf("skills/%d/SKILL.md", i)] = front("description: " + strings.Repeat("é", 1000))
		}
		dir := put(t, t.TempDir(), files)
		if got := memory.Skills(dir); !strings.Contains(got, want) || !strings.Contains(got, "descriptions are cut at") {
			t.Errorf("%d skills: /skills says %.100q…, want %q and word of the cut", count, got, want)
		}
		prompt := memory.Prompt(dir)
		if len(prompt) > 33_000 {
			t.Errorf("%d skills take %d bytes", count, len(prompt))
		}
		if told := strings.Contains(prompt, "- Skipped"); told != (count > 100) {
			t.Errorf("%d skills: the model is told of skipped ones: %v", count, told)
		}
	}
}

func FuzzFrontMatter(f *testing.F) {
	for text := range skillLines {
		f.Add(text)
	}
	for _, unit := range []string{"[", "{a: ", "- ", "? ", "&a ", "!t ", "\n a:", `"\`, "\n", " \n", "<", "|\n "} {
		f.Add(front("description: " + strings.Repeat(unit, 15_000/len(unit))))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		put(t, dir, tree{"skills/a/SKILL.md": text})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := memory.Prompt(dir)
		runtime.ReadMemStats(&after)
		if strings.Count(got, "\n") != 3 || utf8.RuneCountInString(got) > 1300 || !utf8.ValidString(got) {
			t.Errorf("want one short line of valid text for the skill, got %q", got)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20 {
			t.Errorf("reading it allocated %d bytes", used)
		}
	})
}

func TestTheSearchForSkillsEnds(t *testing.T) {
	files := tree{}
	for i := range 2001 {
		files[fmt.Sprint("skills/", i)] = ""
	}
	if got := memory.Skills(put(t, t.TempDir(), files)); !strings.Contains(got, "the search ended here, after 2000") {
		t.Errorf("got %q", got)
	}
}
