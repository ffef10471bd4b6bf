package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits of the Agent Skills specification, in characters.
const (
	maxName        = 64
	maxDescription = 1024
)

// Limits on the search for skills.
const (
	maxEntries = 2000 // of all folders together
	maxDepth   = 6
	maxYAML    = 512 << 10 // bytes of all front matter together
)

// skillFolders are searched in this order. Of two skills with one name, the less deep wins, and else the first.
var skillFolders = []string{"skills", ".agents/skills", ".claude/skills"}

// skill is a folder with a SKILL.md, as https://agentskills.io/specification describes it.
type skill struct {
	name, path, description string
}

// catalog is what a search for skills found.
type catalog struct {
	skills  []skill
	skipped []string // each a path and the reason
	entries int      // that have been looked at
	yaml    int      // bytes of front matter that have been read
	length  int      // of the descriptions in the prompt, at most
}

func (r *reader) skills() *catalog {
	c := &catalog{}
	for _, folder := range skillFolders {
		c.search(r, folder, 0)
	}
	c.fit()
	return c
}

func (c *catalog) skip(path string, why error) {
	c.skipped = append(c.skipped, oneLine(fmt.Sprintf("%s: %v", path, why)))
}

// search adds the skills below a folder. What lies inside a skill belongs to it, and is not searched.
func (c *catalog) search(r *reader, folder string, depth int) {
	if depth > 0 && c.add(r, folder+"/SKILL.md") {
		return
	}
	names, err := r.list(folder, maxEntries+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		c.skip(folder, err)
	case depth == maxDepth:
		c.skip(folder, fmt.Errorf("skills lie at most %d folders deep", maxDepth))
		return
	}
	for _, name := range names {
		if c.entries++; c.entries == maxEntries+1 {
			c.skip(folder, fmt.Errorf("the search ended here, after %d files and folders", maxEntries))
		}
		switch {
		case c.entries > maxEntries:
			return
		case strings.EqualFold(name, "SKILL.md") && (name != "SKILL.md" || depth == 0):
			c.skip(folder+"/"+name, errors.New("a skill is a folder of its own with a file named exactly SKILL.md"))
		case name != ".git" && name != "node_modules":
			c.search(r, folder+"/"+name, depth+1)
		}
	}
}

// add lists or skips the skill in a file, and reports whether there is such a file.
func (c *catalog) add(r *reader, file string) bool {
	text, _, err := r.read(file, maxFrontMatter, head)
	if errors.Is(err, fs.ErrNotExist) {
		return r.opened[r.seen[len(r.seen)-1].file] // a link to a skill that is already known
	}
	var s skill
	if err == nil {
		s, err = c.parse(file, text)
	}
	if err != nil {
		c.skip(file, err)
		return true
	}
	i := slices.IndexFunc(c.skills, func(other skill) bool { return other.name == s.name })
	if i < 0 {
		c.skills = append(c.skills, s)
		return true
	}
	if strings.Count(s.path, "/") < strings.Count(c.skills[i].path, "/") { // a user's own skill outranks one in a set
		s, c.skills[i] = c.skills[i], s
	}
	c.skip(s.path, fmt.Errorf("%s has the same name", c.skills[i].path))
	return true
}

func (c *catalog) parse(file, text string) (skill, error) {
	if c.yaml += strings.Index(text, "\n---"); c.yaml > maxYAML {
		return skill{}, fmt.Errorf("the skills' front matter is over %d KiB in all", maxYAML>>10)
	}
	front, err := frontMatterOf(text)
	if err != nil {
		return skill{}, err
	}
	s := skill{
		name:        shorten(cmp.Or(front.field("name"), path.Base(path.Dir(file))), maxName),
		path:        file,
		description: shorten(front.field("description"), maxDescription),
	}
	switch {
	case s.description == "":
		return s, errors.New("its front matter has no description")
	case front.field("disable-model-invocation") == "true":
		return s, errors.New("disable-model-invocation is set; ask for the file to be read when you want it")
	}
	return s, nil
}

// fit keeps the list within maxPart. It shortens the longest descriptions before it gives up any skill.
func (c *catalog) fit() {
	const shortest = 64
	for c.length = maxDescription; c.length > shortest && c.fitting() < len(c.skills); {
		c.length = c.length * 3 / 4
	}
	n := c.fitting()
	for _, s := range c.skills[n:] {
		c.skip(s.path, fmt.Errorf("the list of skills is full, at %d bytes", maxPart))
	}
	c.skills = c.skills[:n]
}

// fitting returns how many of the skills have room in the list.
func (c *catalog) fitting() int {
	size := 0
	for i, s := range c.skills {
		if size += len(s.line(c.length)); size > maxPart {
			return i
		}
	}
	return len(c.skills)
}

func (s skill) line(length int) string {
	return oneLine(fmt.Sprintf("- %s (%s): %s", s.name, s.path, shorten(s.description, length))) + "\n"
}

// prompt returns the list as the model sees it.
func (c *catalog) prompt() string {
	if len(c.skills)+len(c.skipped) == 0 {
		return ""
	}
	return "<skills>\nWhen a skill fits the task, first read its file with read_file. Paths in it start at its folder.\n" +
		c.list(c.length, 5) + "</skills>"
}

// list has a line for each skill, and for the first few that were skipped.
func (c *catalog) list(length, skipped int) string {
	var list strings.Builder
	for _, s := range c.skills {
		list.WriteString(s.line(length))
	}
	for _, line := range c.skipped[:min(len(c.skipped), skipped)] {
		fmt.Fprintf(&list, "- Skipped %s.\n", line)
	}
	if more := len(c.skipped) - skipped; more > 0 {
		fmt.Fprintf(&list, "- Skipped %d more.\n", more)
	}
	return list.String()
}

// Skills describes a workspace's skills for a person, with those that were skipped and why.
func Skills(workspace string) string {
	c := &catalog{}
	if r, err := newReader(workspace); err == nil {
		defer r.root.Close()
		c = r.skills()
	}
	if len(c.skills)+len(c.skipped) == 0 {
		return "There are no skills. A skill is a folder with a SKILL.md, in the workspace's " + strings.Join(skillFolders, ", ") + "."
	}
	text := fmt.Sprintf("Skills: %d in use, %d skipped.\n%s", len(c.skills), len(c.skipped), c.list(min(c.length, 100), 200))
	if c.length < maxDescription {
		text += fmt.Sprintf("\nTo fit them into the prompt, descriptions are cut at %d characters.", c.length)
	}
	return strings.TrimSpace(text)
}

// shorten returns at most limit characters, and marks a cut.
func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}
