package memory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/cases"

	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/files"
)

const (
	maxFact      = 2000 // characters of an entry that is added
	maxForgotten = 10   // lines that one request removes
	maxNotes     = 20_000
	maxNote      = 4 << 20
	shownBytes   = 4000 // of each file, to a person
)

// Show describes a workspace's memory for a person.
func Show(workspace string) string {
	r, err := newReader(workspace)
	if err != nil {
		return "The memory is empty."
	}
	defer r.root.Close()
	var parts []string
	for _, file := range memoryFiles {
		switch text, cut, _ := r.read(file.name, shownBytes, tail); {
		case cut:
			parts = append(parts, fmt.Sprintf("%s, its last %d bytes:\n%s", file.name, shownBytes, text))
		case text != "":
			parts = append(parts, file.name+":\n"+text)
		}
	}
	if notes := slices.DeleteFunc(Paths(r.root), inPrompt); len(notes) > 0 {
		parts = append(parts, fmt.Sprintf("Notes in %s/, which are searched: %d.", notesFolder, len(notes)))
	}
	if len(parts) == 0 {
		return "The memory is empty."
	}
	return join(parts...)
}

// Paths returns the paths of the memory files and notes in a workspace.
func Paths(workspace *os.Root) (paths []string) {
	for _, place := range []string{userFile, coreFile, notesFolder} {
		_ = fs.WalkDir(workspace.FS(), place, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && slices.Contains([]string{".md", ".txt", ".jsonl"}, path.Ext(name)) {
				paths = append(paths, name)
			}
			if len(paths) == maxNotes {
				return fs.SkipAll
			}
			return nil
		})
	}
	return paths
}

// Add puts a fact at the end of MEMORY.md, where it outranks all that is known so far.
func Add(ctx context.Context, workspace string, day time.Time, fact string) error {
	if fact = oneLine(fact); fact == "" || shorten(fact, maxFact) != fact {
		return fmt.Errorf("a fact has 1 to %d characters", maxFact)
	}
	return addLines(ctx, workspace, coreFile, day, fact)
}

// addLines adds facts to a file, each on a line with its date.
func addLines(ctx context.Context, workspace, name string, day time.Time, facts ...string) error {
	if err := os.MkdirAll(workspace, 0o700); err != nil {
		return err
	}
	return files.Update(ctx, workspace, name, func(text string) (string, error) {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		for _, fact := range facts {
			text += fmt.Sprintf("- %s: %s\n", day.Format(time.DateOnly), fact)
		}
		return text, nil
	})
}

// Forget removes the lines that hold a text, in any letter case, from all memory files and notes.
// It returns them, each with its file's name. If there are more than a few, it removes none.
// Nothing that was said before is saved afterwards, since a model could put the same fact in other words.
func Forget(ctx context.Context, workspace, text string) (removed []string, err error) {
	if err := os.MkdirAll(workspace, 0o700); err != nil {
		return nil, err
	}
	r, err := newReader(workspace)
	if err != nil {
		return nil, err
	}
	defer r.root.Close()
	fold := cases.Fold()
	text = fold.String(text)
	holds := func(line string) bool { return strings.Contains(fold.String(line), text) }
	var names []string
	for _, name := range Paths(r.root) {
		content, _, _ := r.read(name, maxNote, tail)
		for line := range strings.Lines(content) {
			if holds(line) {
				names, removed = append(names, name), append(removed, name+": "+shorten(oneLine(line), 300))
			}
			if len(removed) > maxForgotten {
				return nil, fmt.Errorf("more than %d lines hold that text, so none was removed; give more of the line", maxForgotten)
			}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	err = files.Update(ctx, workspace, forgetFile, func(string) (string, error) { return time.Now().Format(time.RFC3339Nano), nil })
	for _, name := range slices.Compact(names) {
		err = errors.Join(err, files.Update(ctx, workspace, name, func(old string) (string, error) {
			return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(old)), holds), ""), nil
		}))
	}
	return removed, err
}

// forgetFile holds the time of the last [Forget].
const forgetFile = ".pulsegate/last-forget"

// lastForget returns the zero time if nothing was ever forgotten.
func lastForget(workspace string) time.Time {
	r, err := newReader(workspace)
	if err != nil {
		return time.Time{}
	}
	defer r.root.Close()
	text, _, _ := r.read(forgetFile, len(time.RFC3339Nano)+1, head)
	last, _ := time.Parse(time.RFC3339Nano, text)
	return last
}

// WarnOfCuts returns the tools, with write_file and edit_file saying when they leave a file too long for the prompt.
func WarnOfCuts(all []tools.Tool) []tools.Tool {
	all = slices.Clone(all)
	for i, tool := range all {
		if tool.Name == "write_file" || tool.Name == "edit_file" {
			all[i].Run = func(ctx context.Context, call tools.Call) (tools.Result, error) {
				result, err := tool.Run(ctx, call)
				if err == nil {
					result.Text += cutWarning(call)
				}
				return result, err
			}
		}
	}
	return all
}

func cutWarning(call tools.Call) string {
	var args struct{ Path string }
	_ = json.Unmarshal(call.Args, &args) // the tool has taken them
	name := strings.TrimPrefix(filepath.Clean(args.Path), call.Workspace+"/")
	for _, file := range slices.Concat(agentsFiles, personaFiles, memoryFiles) {
		if file.name != name {
			continue
		}
		if info, err := os.Stat(filepath.Join(call.Workspace, name)); err == nil && info.Size() > int64(file.limit) {
			return fmt.Sprintf("\nThe prompt has room for only the %s %d bytes of this file. "+
				"Move what is seldom needed to notes in %s/, which search_history finds.", file.keep, file.limit, notesFolder)
		}
	}
	return ""
}
