package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// formula returns a part of an equation on one line, with the signs that the file only implies.
func (w word) formula(n *node) string {
	part := func(name string) string { return w.inline(cmp.Or(n.at(name), new(node))) }
	sign := func(name, usual string) string {
		if chosen := n.at(n.name+"Pr", name); chosen != nil {
			return chosen.attr("val")
		}
		return usual
	}
	switch n.name {
	case "sup":
		return raised(w.inline(n), 1)
	case "sub":
		return raised(w.inline(n), -1)
	case "f":
		return "(" + part("num") + ")/(" + part("den") + ")"
	case "rad":
		return "(" + part("e") + ")^(1/" + cmp.Or(part("deg"), "2") + ")"
	case "nary":
		return sign("chr", "∫") + raised(part("sub"), -1) + raised(part("sup"), 1) + " " + part("e")
	default: // brackets
		var items []string
		for e := range n.all("e") {
			items = append(items, w.inline(e))
		}
		return sign("begChr", "(") + strings.Join(items, sign("sepChr", "|")) + sign("endChr", ")")
	}
}

// symbol returns a character of a font that has codes of its own, or else names it.
func symbol(font, code string) string {
	n, _ := strconv.ParseUint(code, 16, 16)
	n &^= 0xF000 // Word moves the codes to a private range
	var known map[uint64]string
	switch font {
	case "Symbol":
		known = map[uint64]string{
			'-': "−", 'D': "Δ", 'W': "Ω", 'a': "α", 'b': "β", 'g': "γ", 'm': "μ", 'p': "π",
			0xA3: "≤", 0xB0: "°", 0xB1: "±", 0xB3: "≥", 0xB4: "×",
		}
	case "Wingdings":
		known = map[uint64]string{0xA8: "☐", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"}
	}
	return cmp.Or(known[n], fmt.Sprintf("[symbol %s of the font %s]", code, font))
}
