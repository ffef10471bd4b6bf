package pdf

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klippa-app/go-pdfium/structs"
)

const (
	maxColumn = 300
	// joinedHyphen is PDFium's mark for a hyphen at which it has joined two lines.
	joinedHyphen = 2
)

// char is a character, and if it is visible its box, which is as high as its font.
type char struct {
	r rune
	structs.FPDF_FS_RECTF
	baseline float32
}

func (c char) visible() bool   { return !unicode.IsSpace(c.r) && !unicode.IsControl(c.r) }
func (c char) height() float32 { return c.Top - c.Bottom }

// follows reports whether c stands to the right of previous, on the same line.
func (c char) follows(previous char) bool {
	shared := min(c.Top, previous.Top) - max(c.Bottom, previous.Bottom)
	return c.Left > previous.Left && shared > min(c.height(), previous.height())/2
}

// raised reports whether c is an exponent or a footnote's mark after previous.
func (c char) raised(previous char) bool {
	return c.follows(previous) && c.height() < 0.9*previous.height() && c.baseline > previous.baseline+previous.height()/6
}

// cell is a run of text with no wide gap in it.
type cell struct {
	left float32
	text []byte
}

// layOut joins a page's characters. The cells of a table's row are padded to
// their places, so that an empty one still shows.
func layOut(chars []char) string {
	orderRightToLeft(chars)
	letter, margin := measure(chars)
	var page strings.Builder
	for _, cells := range split(chars) {
		column := 0
		for i, c := range cells {
			if len(cells) > 1 {
				place := int(min((c.left-margin)/letter, maxColumn))
				pad := max(place-column, 2*min(i, 1))
				page.WriteString(strings.Repeat(" ", pad))
				column += pad + utf8.RuneCount(c.text)
			}
			page.Write(c.text)
		}
		page.WriteByte('\n')
	}
	return page.String()
}

// orderRightToLeft turns round the Arabic and Hebrew words that came as they are drawn, from the left.
func orderRightToLeft(chars []char) {
	for start := 0; start < len(chars); start++ {
		end := start
		for end < len(chars) && !unicode.IsDigit(chars[end].r) && unicode.In(chars[end].r, unicode.Arabic, unicode.Hebrew) {
			end++
		}
		if end > start && chars[end-1].follows(chars[start]) {
			slices.Reverse(chars[start:end])
		}
		start = end
	}
}

// measure returns the usual width of a letter, and where the leftmost one is.
func measure(chars []char) (letter, margin float32) {
	var widths []float32
	margin = math.MaxFloat32
	for _, c := range chars {
		if c.visible() {
			widths, margin = append(widths, c.Right-c.Left), min(margin, c.Left)
		}
	}
	if len(widths) == 0 {
		return 1, 0
	}
	slices.Sort(widths)
	return max(widths[len(widths)/2], 1), margin
}

// split returns the lines that have text, each as its cells.
func split(chars []char) (lines [][]cell) {
	var previous char
	var between []rune // what is not visible since then
	for _, c := range chars {
		if !c.visible() {
			between = append(between, c.r)
			continue
		}
		hyphen := lines != nil && slices.Contains(between, joinedHyphen)
		if hyphen {
			write(lines, '-')
		}
		switch gap := c.Left - previous.Right; {
		case lines == nil || hyphen || slices.Contains(between, '\n') && !c.follows(previous):
			lines = append(lines, []cell{{left: c.Left}})
		case c.follows(previous) && gap > 0.9*max(c.height(), previous.height()):
			lines[len(lines)-1] = append(lines[len(lines)-1], cell{left: c.Left})
		case c.raised(previous):
			write(lines, '^')
		case len(between) > 0:
			write(lines, ' ')
		}
		write(lines, c.r)
		previous, between = c, between[:0]
	}
	return lines
}

// write adds to the last cell.
func write(lines [][]cell, r rune) {
	line := lines[len(lines)-1]
	last := &line[len(line)-1]
	last.text = utf8.AppendRune(last.text, r)
}
