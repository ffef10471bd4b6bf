package office

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsegate/pulsegate/tools/document/internal/numfmt"
)

const maxColumns = 16384 // as in Excel

var cellEscaper = strings.NewReplacer("|", `\|`, "\r\n", "<br>", "\n", "<br>")

// row returns a row of a Markdown table.
func row(cells []string) string {
	var out strings.Builder
	for _, cell := range cells {
		out.WriteString("| " + cellEscaper.Replace(strings.TrimSpace(cell)) + " ")
	}
	return out.String() + "|\n"
}

// table returns a Markdown table, whose header is the first row.
func table(rows [][]string) string {
	var out strings.Builder
	for i, cells := range rows {
		out.WriteString(row(cells))
		if i == 0 {
			out.WriteString(row(slices.Repeat([]string{"---"}, len(cells))))
		}
	}
	return out.String()
}

// raised marks text above (+1) or below (-1) the line, so that 10³ does not become 103.
func raised(text string, shift int) string {
	switch {
	case shift == 0 || strings.TrimSpace(text) == "":
		return text
	case shift > 0:
		return "<sup>" + text + "</sup>"
	default:
		return "<sub>" + text + "</sub>"
	}
}

// picture stands for an image, with the description that its author gave it.
func picture(properties *node) string {
	if description := properties.attr("descr"); description != "" {
		return "[Picture: " + description + "]"
	}
	return "[Picture]"
}

// chart returns the numbers behind a chart, a row for each series.
func (a *archive) chart(name string) string {
	var rows [][]string
	values := func(n *node) (all []string) {
		cache := cmp.Or(n.at("numRef", "numCache"), n.at("numLit"))
		format := numfmt.Parse(cache.at("formatCode").content(), false)
		for point := range n.all("pt") {
			for len(all) < min(point.number("idx"), maxColumns) {
				all = append(all, "")
			}
			value := point.at("v").content()
			if number, err := strconv.ParseFloat(value, 64); err == nil && cache != nil {
				value = format.Show(number)
			}
			all = append(all, value)
		}
		return all
	}
	err := a.each(name, "ser", func(series *node) {
		if rows == nil {
			rows = append(rows, slices.Concat([]string{"Chart"}, values(series.at("cat")), values(series.at("xVal"))))
		}
		title := strings.Join(values(series.at("tx")), " ")
		rows = append(rows, slices.Concat([]string{title}, values(series.at("val")), values(series.at("yVal"))))
	})
	if err != nil || rows == nil {
		return "[A chart that could not be read]\n"
	}
	return table(rows)
}

// shift tells how a run of Word or Excel is [raised].
func shift(run *node) int {
	switch run.at("rPr", "vertAlign").attr("val") {
	case "superscript":
		return 1
	case "subscript":
		return -1
	}
	return 0
}
