package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulsegate/pulsegate/tools"
)

// maxEdit bounds a file before and after an edit, since it is held in memory.
const maxEdit = 64 << 20

var errTooLarge = errors.New("edit_file works on files of up to 64 MiB")

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
	All  bool   `json:"all,omitempty" jsonschema:"replace every occurrence"`

	Encoding string `json:"encoding,omitempty"`
}

func (a editArgs) path() string { return a.Path }

func editFile(ctx context.Context, root *os.Root, name string, args editArgs) (tools.Result, error) {
	if args.Old == "" {
		return tools.Result{}, errors.New("old is empty; to create or replace a whole file, use write_file")
	}
	if args.Old == args.New {
		return tools.Result{}, errors.New("old and new are the same, so nothing would change")
	}
	var summary string
	err := update(ctx, root, name, false, func(old string) (edited string, err error) {
		edited, summary, err = args.applyEncoded(old)
		return edited, err
	})
	if err != nil {
		return tools.Result{}, err
	}
	return textf("Edited %s: %s.", name, summary), nil
}

// apply makes the edit. A line break in old matches both LF and CRLF, unless
// old spells out a CR that the file has.
func (a editArgs) apply(text string) (edited, summary string, err error) {
	plain, old := toLF(text), toLF(a.Old)
	exact := strings.Contains(a.Old, "\r") && strings.Contains(text, a.Old)
	if exact {
		plain, old = text, a.Old
	}
	first, count := strings.Index(plain, old), strings.Count(plain, old)
	switch last := strings.LastIndex(plain, old); {
	case count == 0:
		return "", "", missing(plain, old)
	case first != last && !a.All:
		return "", "", fmt.Errorf("old occurs %d times, first at line %d and last at line %d; add the text around it, or set all",
			max(count, 2), lineAt(plain, first), lineAt(plain, last)) // Count leaves out overlaps
	case len(text)+count*(len(a.New)-len(old)) > maxEdit:
		return "", "", errTooLarge
	}
	summary = fmt.Sprintf("%d replaced, from line %d", count, lineAt(plain, first))
	if len(plain) == len(text) {
		return strings.ReplaceAll(text, old, a.New), summary, nil
	}
	return replaceAcrossCRLF(text, plain, old, a.New), summary, nil
}

// replaceAcrossCRLF replaces in text what old matches in plain, its LF form.
// The new lines end as most of the file's do, and all others stay as they are.
func replaceAcrossCRLF(text, plain, old, replacement string) string {
	if crlf := len(text) - len(plain); 2*crlf >= strings.Count(plain, "\n") {
		replacement = strings.ReplaceAll(toLF(replacement), "\n", "\r\n")
	}
	take := func(n int) string { // what stands for the next n bytes of plain
		end := 0
		for range n {
			if strings.HasPrefix(text[end:], "\r\n") {
				end++
			}
			end++
		}
		taken := text[:end]
		text, plain = text[end:], plain[n:]
		return taken
	}
	var out strings.Builder
	for i := strings.Index(plain, old); i >= 0; i = strings.Index(plain, old) {
		out.WriteString(take(i))
		out.WriteString(replacement)
		take(len(old))
	}
	out.WriteString(text)
	return out.String()
}

// missing points to where old was probably meant to be.
func missing(text, old string) error {
	start, _, _ := strings.Cut(strings.TrimSpace(old), "\n")
	if i := strings.Index(text, strings.TrimSpace(start)); i >= 0 && start != "" {
		return fmt.Errorf("old was not found, though it starts like line %d; read the file there and copy it exactly, with its spaces and tabs", lineAt(text, i))
	}
	return errors.New("old was not found; read the file and copy the text exactly")
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func lineAt(text string, i int) int { return strings.Count(text[:i], "\n") + 1 }
