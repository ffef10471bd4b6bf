package office

import (
	"strconv"
	"strings"
)

const listLevels = 9

// lists works out the numbers of Word's lists and headings, which a file does not store.
type lists struct {
	byID map[string]*list
}

// list is one use of a numbering scheme.
type list struct {
	levels   [listLevels]*node
	counts   *[listLevels]int // shared by the lists of one scheme; 0 is a level that has not begun
	restarts map[int]int      // where levels begin, the first time that this list uses them
}

func newLists(numbering *node) *lists {
	schemes := map[string]list{}
	for scheme := range numbering.all("abstractNum") {
		l := list{counts: new([listLevels]int)}
		l.define(scheme)
		schemes[scheme.attr("abstractNumId")] = l
	}
	all := &lists{map[string]*list{}}
	for use := range numbering.all("num") {
		l, ok := schemes[use.at("abstractNumId").attr("val")]
		if !ok {
			continue
		}
		l.define(use)
		l.restarts = map[int]int{}
		for override := range use.all("lvlOverride") {
			if start := override.at("startOverride"); start != nil {
				l.restarts[override.number("ilvl")] = start.number("val")
			}
		}
		all.byID[use.attr("numId")] = &l
	}
	return all
}

func (l *list) define(n *node) {
	for level := range n.all("lvl") {
		if i := level.number("ilvl"); uint(i) < listLevels {
			l.levels[i] = level
		}
	}
}

// next counts an item, and returns what stands before its text.
func (all *lists) next(id string, depth int) string {
	l := all.byID[id]
	if l == nil || uint(depth) >= listLevels {
		return ""
	}
	indent := strings.Repeat("  ", depth)
	if l.levels[depth].at("numFmt").attr("val") == "bullet" {
		return indent + "- "
	}
	l.counts[depth]++
	clear(l.counts[depth+1:])
	if start, ok := l.restarts[depth]; ok {
		l.counts[depth] = start - l.levels[depth].at("start").number("val") + 1
		delete(l.restarts, depth)
	}
	label := l.levels[depth].at("lvlText").attr("val")
	for i, level := range l.levels[:depth+1] {
		value := level.at("start").number("val") + max(l.counts[i], 1) - 1
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), numeral(value, level.at("numFmt").attr("val")))
	}
	if label == "" {
		return ""
	}
	return indent + label + " "
}

func numeral(n int, format string) string {
	text := strconv.Itoa(n)
	switch {
	case n < 1 || n > 3999:
	case strings.HasSuffix(format, "Letter"):
		text = strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case strings.HasSuffix(format, "Roman"):
		text = roman(n)
	case format == "decimalZero" && n < 10:
		text = "0" + text
	}
	if strings.HasPrefix(format, "upper") {
		return strings.ToUpper(text)
	}
	return text
}

func roman(n int) string {
	var text strings.Builder
	values := []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	for i, letters := range strings.Fields("m cm d cd c xc l xl x ix v iv i") {
		text.WriteString(strings.Repeat(letters, n/values[i]))
		n %= values[i]
	}
	return text.String()
}
