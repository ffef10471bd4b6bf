package office

import (
	"fmt"
	"strings"
)

// pageBreak marks the start of a page until the text is split. XML cannot hold it.
const pageBreak = "\f"

type word struct {
	*archive
	links  links
	styles map[string]*node // by id
	lists  *lists
}

// word splits a document where its author or Word marked a new page. Notes, headers and footers follow the last.
func (a *archive) word(main part) (*Document, error) {
	related := map[string]*node{}
	for _, kind := range []string{"styles", "numbering", "footnotes", "endnotes", "comments", "header", "footer", "diagramData"} {
		var err error
		if related[kind], err = a.linked(main, kind); err != nil {
			return nil, err
		}
	}
	w := word{a, main.links, map[string]*node{}, newLists(related["numbering"])}
	for style := range related["styles"].all("style") {
		w.styles[style.attr("styleId")] = style
	}
	var pages []string
	for page := range strings.SplitSeq(w.blocks(main.node), pageBreak) {
		if strings.TrimSpace(page) != "" {
			pages = append(pages, strings.Trim(page, "\n")+"\n")
		}
	}
	if pages == nil {
		pages = []string{""}
	}
	w.links = nil // the other files have links of their own
	pages[len(pages)-1] += w.margins(related)

	doc := &Document{Unit: "Page"}
	for _, page := range pages {
		doc.Parts = append(doc.Parts, Part{Text: func() (string, error) { return page, nil }})
	}
	return doc, nil
}

// margins returns the text that stands around the body.
func (w word) margins(related map[string]*node) string {
	var out strings.Builder
	add := func(label string, n *node) {
		if text := strings.TrimSpace(w.unbroken(n)); text != "" {
			fmt.Fprintf(&out, "\n[%s]: %s\n", label, text)
		}
	}
	for _, kind := range []string{"footnote", "endnote", "comment"} {
		for note := range related[kind+"s"].all(kind) {
			add(strings.TrimSpace(kind+" "+note.attr("id")+" "+note.attr("author")), note)
		}
	}
	for _, kind := range []string{"header", "footer"} {
		for _, n := range related[kind].children {
			add(kind, n)
		}
	}
	for _, n := range related["diagramData"].children {
		add("diagram", n)
	}
	return out.String()
}

// blocks returns the paragraphs and tables in n.
func (w word) blocks(n *node) string {
	var out strings.Builder
	for _, child := range n.children {
		switch child.name {
		case "p":
			out.WriteString(w.paragraph(child))
		case "tbl":
			out.WriteString("\n" + w.table(child) + "\n")
		case "altChunk":
			out.WriteString("[An embedded file is left out here; saving the document in Word makes it readable.]\n")
		default:
			out.WriteString(w.blocks(child))
		}
	}
	return out.String()
}

func (w word) unbroken(n *node) string { return strings.ReplaceAll(w.blocks(n), pageBreak, "") }

func (w word) table(n *node) string {
	var rows [][]string
	for tr := range n.all("tr") {
		if tr.at("trPr", "del") != nil {
			continue
		}
		cells := blanks(tr.at("trPr", "gridBefore").number("val"))
		for tc := range tr.all("tc") {
			cells = append(cells, w.unbroken(tc))
			cells = append(cells, blanks(tc.at("tcPr", "gridSpan").number("val")-1)...)
		}
		rows = append(rows, cells)
	}
	return table(rows)
}

// blanks returns n empty cells, but no more than a table of Word's can have.
func blanks(n int) []string { return make([]string, min(max(n, 0), 63)) }

func (w word) paragraph(p *node) string {
	text := w.inline(p)
	body := strings.TrimLeft(text, pageBreak)
	if strings.TrimSpace(body) == "" {
		return text
	}
	prefix := text[:len(text)-len(body)]
	if on(w.property(p, "pageBreakBefore")) {
		prefix = pageBreak
	}
	if level := w.property(p, "outlineLvl"); level != nil && uint(level.number("val")) < 9 {
		prefix += "\n" + strings.Repeat("#", level.number("val")+1) + " "
	}
	return prefix + w.lists.next(w.property(p, "numPr", "numId").attr("val"), w.property(p, "numPr", "ilvl").number("val")) + body + "\n"
}

// property returns a paragraph's own property, or else that of its styles.
func (w word) property(p *node, path ...string) *node {
	found, style := p.at("pPr").at(path...), w.styles[p.at("pPr", "pStyle").attr("val")]
	for range 20 { // styles may be based on each other in a circle
		if found != nil || style == nil {
			break
		}
		found, style = style.at("pPr").at(path...), w.styles[style.at("basedOn").attr("val")]
	}
	return found
}

// inline returns the text inside a paragraph, with tracked changes accepted.
func (w word) inline(n *node) string {
	var out strings.Builder
	for _, child := range n.children {
		out.WriteString(w.piece(child))
	}
	return out.String()
}

func (w word) piece(n *node) string {
	switch n.name {
	case "t":
		return n.text
	case "tab":
		return "\t"
	case "noBreakHyphen":
		return "-"
	case "br", "cr", "lastRenderedPageBreak":
		if n.name == "lastRenderedPageBreak" || n.attr("type") == "page" {
			return pageBreak
		}
		return "\n"
	case "pPr", "del", "moveFrom":
		return ""
	case "r":
		if on(n.at("rPr", "vanish")) {
			return ""
		}
		return raised(w.inline(n), shift(n))
	case "sym":
		return symbol(n.attr("font"), n.attr("char"))
	case "sup", "sub", "f", "d", "rad", "nary":
		return w.formula(n)
	case "footnoteReference", "endnoteReference", "commentReference":
		return "[" + strings.TrimSuffix(n.name, "Reference") + " " + n.attr("id") + "]"
	case "hyperlink":
		if url := w.links.from(n); url != "" {
			return "[" + w.inline(n) + "](" + url + ")"
		}
	case "txbxContent":
		return "\n" + w.unbroken(n)
	case "pic":
		return picture(n.at("nvPicPr", "cNvPr"))
	case "chart":
		return "\n" + w.chart(w.links.from(n))
	}
	return w.inline(n)
}

// on reports whether a switch is there and not turned off.
func on(n *node) bool {
	return n != nil && (n.attr("val") == "" || n.is("val") || n.attr("val") == "on")
}
