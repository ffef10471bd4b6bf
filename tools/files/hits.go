package files

import "fmt"

// hits collects the lines that are shown of one text, in grep's form:
// label:number:text for a match, and label-number-text for a line around one.
type hits struct {
	label   string
	context int

	lines  []string
	size   int
	last   int      // the number of the last line shown
	after  int      // how many more lines follow the last match
	before []string // the latest lines that are not shown
}

// add takes a line whose match starts at a byte, or that has none if at is negative.
func (h *hits) add(number int, line []byte, at int) {
	switch {
	case at >= 0:
		if h.context > 0 && h.last > 0 && number-len(h.before) > h.last+1 {
			h.show("--\n")
		}
		for i, text := range h.before {
			h.show(fmt.Sprintf("%s-%d-%s\n", h.label, number-len(h.before)+i, text))
		}
		h.show(fmt.Sprintf("%s:%d:%s\n", h.label, number, excerpt(line, at)))
		h.last, h.after, h.before = number, h.context, nil
	case h.after > 0:
		h.show(fmt.Sprintf("%s-%d-%s\n", h.label, number, excerpt(line, 0)))
		h.last, h.after = number, h.after-1
	default:
		h.before = append(h.before[max(len(h.before)+1-h.context, 0):], excerpt(line, 0))
	}
}

func (h *hits) show(line string) { h.lines, h.size = append(h.lines, line), h.size+len(line) }

// excerpt cuts a long line down to the part around a match, and says where read_file finds it.
func excerpt(line []byte, at int) string {
	const note = " [not UTF-8]"
	if len(line) <= shownBytes {
		return valid(line, note)
	}
	start := runeStart(line, max(at-shownBytes/3, 0))
	end := runeStart(line, min(start+shownBytes, len(line)))
	return fmt.Sprintf("%s [part of a long line: skip=%d]", valid(line[start:end], note), start)
}
