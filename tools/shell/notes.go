package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/internal/proc"
)

const (
	leftoversNote = "[Processes that the command left running were ended. To keep one going, run it with background_run, without &.]"
	deniedNote    = "[The cause may be the sandbox: commands can change only the workspace, $HOME and $TMPDIR, read only those and the system's folders, " +
		"and touch only their own processes. There is no UDP. If nothing else will do, ask the owner to add the path to " +
		"tools.exec.readable or tools.exec.writable in the config.]"
	tmpNote = "[On this machine the sandbox has no /tmp. Give the program $TMPDIR by its option or setting.]"
)

// notes tell the model what the sandbox had to do with how a command went. Together they stay under 1 kB.
func (r result) notes(c command, output string) (notes []string) {
	switch {
	case r.refusals != nil:
		notes = append(notes, fmt.Sprintf("[Not reached: %.800s.]", strings.Join(r.refusals, ". ")))
	case !c.sandboxed:
	case r.Code != 0 && namesTmp(c.script) && !hasOwnTmp():
		notes = append(notes, tmpNote)
	case looksDenied(output):
		notes = append(notes, deniedNote)
	}
	if r.Leftovers {
		notes = append(notes, leftoversNote)
	}
	return notes
}

func hasOwnTmp() bool {
	support, err := proc.Sandboxing()
	return err == nil && support.NoNamespaces == nil
}

func looksDenied(output string) bool {
	output = strings.ToLower(output)
	return slices.ContainsFunc([]string{"permission denied", "operation not permitted", "read-only file system", "protocol not supported"},
		func(words string) bool { return strings.Contains(output, words) })
}

// namesTmp finds the commonest denial, which many programs report in words of their own.
func namesTmp(script string) bool {
	words := strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=<>;(", r) })
	return slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word+"/", "/tmp/") })
}
