package office

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/pulsegate/pulsegate/tools/document/internal/numfmt"
)

// maxSheet bounds the text of one sheet.
const maxSheet = 32 << 20

type workbook struct {
	*archive
	strings []string        // that cells refer to
	formats []numfmt.Format // by a cell's style
}

func (a *archive) workbook(main part) (*Document, error) {
	w := &workbook{archive: a}
	for _, name := range main.links.ofType("sharedStrings") {
		if err := a.each(name, "si", func(n *node) { w.strings = append(w.strings, richText(n)) }); err != nil {
			return nil, err
		}
	}
	styles, err := a.linked(main, "styles")
	if err != nil {
		return nil, err
	}
	codes := map[int]string{}
	for format := range styles.at("styleSheet", "numFmts").all("numFmt") {
		codes[format.number("numFmtId")] = format.attr("formatCode")
	}
	for style := range styles.at("styleSheet", "cellXfs").all("xf") {
		id := style.number("numFmtId")
		w.formats = append(w.formats, numfmt.Parse(cmp.Or(codes[id], numfmt.Builtin(id)), main.at("workbookPr").is("date1904")))
	}

	doc := &Document{Unit: "Sheet"}
	for sheet := range main.all("sheet") {
		name := sheet.attr("name")
		if state := sheet.attr("state"); state != "" && state != "visible" {
			name += " (hidden)"
		}
		doc.Parts = append(doc.Parts, Part{name, func() (string, error) { return w.annotated(main.links.from(sheet)) }})
	}
	return doc, nil
}

// annotated returns a sheet's table, and after it the comments on its cells and the text in its shapes.
func (w *workbook) annotated(name string) (string, error) {
	cells, err := w.sheet(name)
	if err != nil {
		return "", err
	}
	links, err := w.links(name)
	if err != nil {
		return cells, err
	}
	var notes strings.Builder
	for _, file := range links.ofType("comments") {
		err = cmp.Or(err, w.each(file, "comment", func(n *node) {
			fmt.Fprintf(&notes, "\n[comment on %s]: %s\n", n.attr("ref"), richText(cmp.Or(n.at("text"), n)))
		}))
	}
	for _, file := range links.ofType("drawing") {
		err = cmp.Or(err, w.each(file, "txBody", func(n *node) {
			if text := paragraphs(n); text != "" {
				notes.WriteString("\n[text box]: " + text)
			}
		}))
	}
	return cells + notes.String(), err
}

// sheet returns a table with the sheet's own column letters and row numbers. Empty rows are left out.
func (w *workbook) sheet(name string) (string, error) {
	var body strings.Builder
	number, width, leftOut := 0, 0, 0
	err := w.each(name, "row", func(r *node) {
		number = cmp.Or(r.number("r"), number+1)
		cells := w.cells(r)
		switch {
		case cells == nil:
		case body.Len() > maxSheet:
			leftOut++
		default:
			label := strconv.Itoa(number)
			if r.is("hidden") {
				label += " (hidden)"
			}
			body.WriteString(row(append([]string{label}, cells...)))
			width = max(width, len(cells))
		}
	})
	if err != nil || width == 0 {
		return "", err
	}
	if leftOut > 0 {
		fmt.Fprintf(&body, "[The sheet is too large; its last %d rows are left out.]\n", leftOut)
	}
	header := []string{""}
	for column := range width {
		header = append(header, columnName(column))
	}
	return table([][]string{header}) + body.String(), nil
}

// cells returns a row's values by column, up to the last that is not empty.
func (w *workbook) cells(r *node) (cells []string) {
	column := -1
	for c := range r.all("c") {
		column = columnOf(c.attr("r"), column+1)
		if value := w.value(c); value != "" && column < maxColumns {
			cells = append(cells, make([]string, max(column+1-len(cells), 0))...)
			cells[column] = value
		}
	}
	return cells
}

// value returns what a cell shows. A formula that was never calculated shows as itself.
func (w *workbook) value(c *node) string {
	raw := c.at("v").content()
	switch kind := c.attr("t"); {
	case kind == "inlineStr":
		return richText(c.at("is"))
	case raw == "" && kind != "str" && c.at("f").content() != "":
		return "=" + c.at("f").content()
	case raw == "" || kind == "str" || kind == "e" || kind == "d":
		return unescape(raw)
	case kind == "b":
		return strings.ToUpper(strconv.FormatBool(raw == "1" || raw == "true"))
	case kind == "s":
		if i, err := strconv.Atoi(raw); err == nil && uint(i) < uint(len(w.strings)) {
			return w.strings[i]
		}
		return "#REF!"
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(raw), 64)
	if err != nil {
		return raw
	}
	var format numfmt.Format
	if style := c.number("s"); uint(style) < uint(len(w.formats)) {
		format = w.formats[style]
	}
	return format.Show(number)
}

// richText joins the runs of a string, and leaves out hints on how to say it.
func richText(n *node) string {
	var text strings.Builder
	text.WriteString(n.at("t").content())
	for run := range n.all("r") {
		text.WriteString(raised(run.at("t").content(), shift(run)))
	}
	return unescape(text.String())
}

var escaped = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`_x[[:xdigit:]]{4}_`) })

// unescape undoes Excel's way to write characters that XML cannot hold.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escaped().ReplaceAllStringFunc(text, func(code string) string {
		r, _ := strconv.ParseUint(code[2:6], 16, 16)
		return string(rune(r))
	})
}

// columnOf returns the column, from 0, of a reference such as "AB12", or next if there is none.
func columnOf(reference string, next int) int {
	column := 0
	for _, letter := range strings.ToUpper(reference) {
		if letter >= 'A' && letter <= 'Z' && column <= maxColumns {
			column = column*26 + int(letter-'A') + 1
		}
	}
	return cmp.Or(column, next+1) - 1
}

func columnName(column int) string {
	letter := string(rune('A' + column%26))
	if column < 26 {
		return letter
	}
	return columnName(column/26-1) + letter
}
