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

// The files of the prompt, under the names that other agents give them too.
var (
	instructionFiles = []string{"AGENT.md", "SOUL.md", "IDENTITY.md", "TOOLS.md"}
	memoryFiles      = []string{"USER.md", "memory/MEMORY.md", coreFile}
)

const (
	coreFile    = "MEMORY.md"
	notesFolder = "memory"
)

const memoryRule = "Your memory follows, oldest first. Where entries disagree, the later one holds, and what the user says now outranks them all."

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
	parts := []string{r.quote("AGENTS.md", head)}
	if parts[0] == "" {
		parts[0] = r.quote("CLAUDE.md", head)
	}
	for _, name := range instructionFiles {
		parts = append(parts, r.quote(name, head))
	}
	return join(parts...)
}

// memory keeps the end of a long file, so that no fact is shown without the corrections that were added after it.
func (r *reader) memory() string {
	var parts []string
	for _, name := range memoryFiles {
		parts = append(parts, r.quote(name, tail))
	}
	if files := join(parts...); files != "" {
		return memoryRule + "\n" + files
	}
	return ""
}

// quote returns a file as the prompt shows it, or "" if it is missing or empty.
func (r *reader) quote(name string, keep end) string {
	text, cut, err := r.read(name, maxPart, keep)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		text = fmt.Sprintf("[Left out: %v.]", err)
	case text == "":
		return ""
	case cut && keep == head:
		text += fmt.Sprintf("\n[Cut at %d bytes. read_file has the rest.]", maxPart)
	case cut:
		text = fmt.Sprintf("[Cut to the last %d bytes. search_history and read_file reach the rest.]\n%s", maxPart, text)
	}
	return fmt.Sprintf("<file name=%q>\n%s\n</file>", name, text)
}

// join makes a paragraph of each part that is not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
