package office

import (
	"cmp"
	"strings"
)

func (a *archive) presentation(main part) *Document {
	doc := &Document{Unit: "Slide"}
	for slide := range main.at("sldIdLst").all("sldId") {
		doc.Parts = append(doc.Parts, Part{Text: func() (string, error) { return a.slide(main.links.from(slide)) }})
	}
	return doc
}

func (a *archive) slide(name string) (string, error) {
	slide, err := a.part(name)
	if err != nil {
		return "", err
	}
	text := a.shapes(slide.node, slide.links)
	if slide.attr("show") != "" && !slide.is("show") {
		text = "[Hidden]\n" + text
	}
	diagrams, err := a.linked(slide, "diagramData")
	if err != nil {
		return "", err
	}
	text += paragraphs(diagrams)
	notes, err := a.linked(slide, "notesSlide")
	for shape := range notes.all("sp") {
		if note := paragraphs(shape); note != "" && placeholder(shape) != "sldNum" {
			text += "\n[Notes]: " + note
		}
	}
	return text, err
}

// shapes returns the text of the shapes in n, from the back to the front.
func (a *archive) shapes(n *node, links links) string {
	var out strings.Builder
	for _, child := range n.children {
		switch child.name {
		case "sp":
			text := paragraphs(child)
			if kind := placeholder(child); text != "" && (kind == "title" || kind == "ctrTitle") {
				text = "# " + text
			}
			out.WriteString(text)
		case "tbl":
			out.WriteString("\n" + slideTable(child) + "\n")
		case "pic":
			out.WriteString(picture(child.at("nvPicPr", "cNvPr")) + "\n")
		case "chart":
			out.WriteString("\n" + a.chart(links.from(child)) + "\n")
		default:
			out.WriteString(a.shapes(child, links))
		}
	}
	return out.String()
}

func placeholder(shape *node) string { return shape.at("nvSpPr", "nvPr", "ph").attr("type") }

func slideTable(n *node) string {
	var rows [][]string
	for tr := range n.all("tr") {
		var cells []string
		for tc := range tr.all("tc") {
			cells = append(cells, paragraphs(tc))
		}
		rows = append(rows, cells)
	}
	return table(rows)
}

// paragraphs returns the text in a shape, indented by its level.
func paragraphs(n *node) string {
	var out strings.Builder
	for p := range n.all("p") {
		var line strings.Builder
		for _, run := range p.children {
			if run.name == "br" {
				line.WriteByte('\n')
			}
			line.WriteString(raised(run.at("t").content(), cmp.Compare(run.at("rPr").number("baseline"), 0)))
		}
		if strings.TrimSpace(line.String()) != "" {
			out.WriteString(strings.Repeat("  ", min(max(p.at("pPr").number("lvl"), 0), listLevels)) + line.String() + "\n")
		}
	}
	return out.String()
}
