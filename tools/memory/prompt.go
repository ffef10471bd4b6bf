// Package memory gives an agent what outlasts a context window: the
// instructions, memory and skills in its workspace.
package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// maxPart bounds each file in the prompt, and the list of skills, in bytes.
const maxPart = 32_000

const (
	coreFile    = "MEMORY.md"
	userFile    = "USER.md"
	notesFolder = "memory"
	savedFile   = "memory/saved.md"
)

// promptFile is a file of the prompt, and how much of it is shown.
type promptFile struct {
	name  string
	keep  end
	limit int
}

// The files of the prompt, also under the names that other agents give them.
var (
	agentsFiles  = []promptFile{{"AGENTS.md", head, maxPart}, {"CLAUDE.md", head, maxPart}} // the first that exists
	personaFiles = []promptFile{{"AGENT.md", head, maxPart}, {"SOUL.md", head, maxPart}, {"IDENTITY.md", head, maxPart}, {"TOOLS.md", head, maxPart}}
	// The end of these is kept, so that no fact is shown without the corrections that were added after it.
	// What was saved without anyone asking comes first, and so gives way to the others.
	memoryFiles = []promptFile{{savedFile, tail, maxPart / 8}, {userFile, tail, maxPart}, {"memory/MEMORY.md", tail, maxPart}, {coreFile, tail, maxPart}}
)

func inPrompt(name string) bool {
	return slices.ContainsFunc(memoryFiles, func(f promptFile) bool { return f.name == name })
}

const memoryRule = "Your memory follows. Where entries disagree, the one with the later date holds, or else the one further down. " +
	"What the user says now outranks them all."

// Prompt returns a workspace's part of the system prompt: its instructions, a
// list of its skills, and its memory. It is empty if there are none. The text
// changes only when those files do, and then at once.
func Prompt(workspace string) string {
	if kept, ok := cache().Get(workspace); ok && kept.current() {
		return kept.text
	}
	r, err := newReader(workspace)
	if err != nil {
		return ""
	}
	defer r.root.Close()
	start := time.Now()
	// Memory changes most often. It goes last, so that a provider's cache keeps the rest.
	text := join(r.instructions(), r.skills().prompt(), r.memory())
	if r.seen.settled(start) && !r.failed {
		cache().Add(workspace, snapshot{text, r.seen})
	}
	return text
}

func (r *reader) instructions() string {
	for _, file := range agentsFiles {
		if text := r.quote(file); text != "" {
			return join(text, r.quoteAll(personaFiles))
		}
	}
	return r.quoteAll(personaFiles)
}

func (r *reader) memory() string {
	if files := r.quoteAll(memoryFiles); files != "" {
		return memoryRule + "\n" + files
	}
	return ""
}

func (r *reader) quoteAll(files []promptFile) string {
	var parts []string
	for _, file := range files {
		parts = append(parts, r.quote(file))
	}
	return join(parts...)
}

// quote returns a file as the prompt shows it, or "" if it is missing or empty.
func (r *reader) quote(file promptFile) string {
	text, cut, err := r.read(file.name, file.limit, file.keep)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		text = fmt.Sprintf("[Left out: %v.]", err)
	case text == "":
		return ""
	case cut && file.keep == head:
		text += fmt.Sprintf("\n[Cut at %d bytes. read_file has the rest.]", file.limit)
	case cut:
		text = fmt.Sprintf("[Cut to the last %d bytes. search_history and read_file reach the rest.]\n%s", file.limit, text)
	}
	return fmt.Sprintf("<file name=%q>\n%s\n</file>", file.name, text)
}

// join makes a paragraph of each part that is not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
