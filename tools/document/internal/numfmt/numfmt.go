// Package numfmt shows a spreadsheet's numbers and dates as their format codes
// say, with English names and separators.
package numfmt

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/xuri/nfp"
)

const (
	maxCode = 255 // as in Excel
	// textComma stands for an escaped or quoted comma, which the parser does not tell from one that divides by 1,000.
	textComma = "\ue000"
)

// pieces matches what is escaped, quoted or in brackets, and a year of the Buddhist era.
var pieces = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\.|"[^"]*"|\[[^]]*]|bb+`) })

// Format is a parsed format code. The zero value is "General".
type Format struct {
	sections [][]nfp.Token // for positive numbers, negative ones and zero, unless they have conditions
	from1904 bool
}

// Parse parses a format code, for a workbook that counts its days from 1900 or from 1904.
func Parse(code string, from1904 bool) Format {
	f := Format{from1904: from1904}
	if len(code) > maxCode {
		return f
	}
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(pieces().ReplaceAllStringFunc(code, forParser)) {
		if section.Type != nfp.TokenSectionText {
			f.sections = append(f.sections, section.Items)
		}
	}
	return f
}

func forParser(piece string) string {
	if piece[0] == 'b' { // given as the common year, as those of other eras are
		return "yyyy"
	}
	return strings.ReplaceAll(piece, ",", textComma)
}

// Builtin returns the code of a format that a file names only by its number. Dates
// that follow the reader's own settings are written year first, which nobody misreads.
func Builtin(id int) string {
	switch {
	case id == 14, id >= 27 && id <= 31, id >= 34 && id <= 36, id >= 50 && id <= 58:
		return "yyyy-mm-dd"
	case id >= 5 && id <= 8: // in the reader's own currency
		return Builtin(id + 32)
	case id >= 41 && id <= 44:
		return Builtin(37 + (id-41)/2*2)
	}
	return map[int]string{
		1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??",
		15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss",
		22: "yyyy-mm-dd h:mm", 32: "h:mm", 33: "h:mm:ss", 37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)",
		39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0",
	}[id]
}

// Show returns a cell's value as text.
func (f Format) Show(value float64) string {
	tokens, signed := f.section(value)
	isDate := has(tokens, nfp.TokenTypeDateTimes) || has(tokens, nfp.TokenTypeElapsedDateTimes)
	var text string
	switch {
	case len(f.sections) == 0 || math.IsNaN(value) || math.Abs(value) > 1e30 || isDate && math.Abs(value) > lastDay:
		return general(value)
	case isDate && placesLead(tokens):
		return general(value) // the letters of a currency with no quotes, as in 0.00 USD
	case isDate:
		text = f.date(tokens, math.Abs(value))
	default:
		text = number(tokens, math.Abs(value))
	}
	if value < 0 && has(tokens, nfp.TokenTypeColor) && !isDate && strings.TrimSpace(text) == f.Show(-value) {
		signed = true // only a colour showed that it is negative
	}
	if text = strings.TrimSpace(text); value < 0 && signed && strings.ContainsAny(text, "123456789") {
		return "-" + text
	}
	return text
}

// placesLead reports whether digits come before a point, which they do not in a fraction of a second.
func placesLead(tokens []nfp.Token) bool {
	return places(tokens[:index(tokens, nfp.TokenTypeDecimalPoint)]) != ""
}

// section picks the section for a value, and tells whether a negative one needs a minus sign.
func (f Format) section(value float64) (tokens []nfp.Token, signed bool) {
	switch {
	case len(f.sections) == 0:
		return nil, true
	case has(f.sections[0], nfp.TokenTypeCondition):
		for _, tokens := range f.sections {
			if holds(tokens, value) {
				return tokens, !slices.ContainsFunc(tokens, func(t nfp.Token) bool { return t.TValue == "<0" })
			}
		}
		return []nfp.Token{{TType: nfp.TokenTypeGeneral}}, true
	case value < 0 && len(f.sections) > 1:
		return f.sections[1], false
	case value == 0 && len(f.sections) > 2:
		return f.sections[2], false
	}
	return f.sections[0], true
}

// holds reports whether a value meets a section's condition, if it has one.
func holds(tokens []nfp.Token, value float64) bool {
	for _, t := range tokens {
		if t.TType == nfp.TokenTypeCondition && len(t.Parts) == 2 {
			operator := t.Parts[0].Token.TValue
			bound, _ := strconv.ParseFloat(t.Parts[1].Token.TValue, 64)
			return value < bound && strings.Contains(operator, "<") ||
				value > bound && strings.Contains(operator, ">") ||
				value == bound && strings.Contains(operator, "=")
		}
	}
	return true
}

func has(tokens []nfp.Token, kind string) bool { return index(tokens, kind) < len(tokens) }

// index returns where the first token of a kind is, or the end.
func index(tokens []nfp.Token, kind string) int {
	if i := slices.IndexFunc(tokens, func(t nfp.Token) bool { return t.TType == kind }); i >= 0 {
		return i
	}
	return len(tokens)
}

// literal returns what a token shows whatever the value is.
func literal(t nfp.Token) string {
	switch t.TType {
	case nfp.TokenTypeLiteral, nfp.TokenTypePercent, nfp.TokenTypeDecimalPoint, nfp.TokenTypeFraction:
		return strings.ReplaceAll(t.TValue, textComma, ",")
	case nfp.TokenTypeCurrencyLanguage:
		if len(t.Parts) > 0 && t.Parts[0].Token.TType == nfp.TokenSubTypeCurrencyString {
			return strings.ReplaceAll(t.Parts[0].Token.TValue, textComma, ",")
		}
	}
	return ""
}

// general shows the 15 digits that a spreadsheet keeps.
func general(value float64) string {
	text := strconv.FormatFloat(value, 'G', 15, 64)
	if size := math.Abs(value); size < 1e-9 || size >= 1e21 {
		return text
	}
	rounded, _ := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
