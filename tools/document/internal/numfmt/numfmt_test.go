package numfmt_test

import (
	"testing"

	"github.com/pulsegate/pulsegate/tools/document/internal/numfmt"
)

const accounting = `_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)`

var cases = []struct {
	code  string
	value float64
	want  string
}{
	{"", 0.1 + 0.2, "0.3"},
	{"General", -1234567890123, "-1234567890123"},
	{"@", 12.5, "12.5"},
	{`General" kg"`, 2.5, "2.5 kg"},
	{"0", 2.5, "3"},
	{"0.00", 1.005, "1.01"},
	{"0.00", -0.001, "0.00"},
	{"#.##", 0.5, ".5"},
	{"0.0#", 2, "2.0"},
	{"#,##0.00", -1234567.891, "-1,234,567.89"},
	{"#,##0", 0, "0"},
	{"00000", 1234, "01234"},
	{"(###) ###-####", 5551234567, "(555) 123-4567"},
	{"0.0%", 0.075, "7.5%"},
	{`#,##0.00\ [$€-407];[Red]\-#,##0.00\ [$€-407]`, -1234.5, "-1,234.50 €"},
	{"$#,##0", -5, "-$5"},
	{accounting, 1234.5, "$1,234.50"},
	{accounting, -3, "$(3.00)"},
	{accounting, 0, "$-"},
	{`[>=1000]0.0,"k";0`, 12345, "12.3k"},
	{`[>=1000]0.0,"k";0`, -12, "-12"},
	{`0.0,,"M"`, 12345678, "12.3M"},
	{"0.00E+00", 0.00012345, "1.23E-04"},
	{"0.00E+00", 9999, "1.00E+04"},
	{"##0.0E+0", 12345, "12.3E+3"},
	{"# ??/??", 3.14159, "3 14/99"},
	{"# ?/8", 0.5, "4/8"},
	{"?/?", 1.5, "3/2"},
	{numfmt.Builtin(14), 45355, "2024-03-04"},
	{numfmt.Builtin(14), 1, "1900-01-01"},
	{numfmt.Builtin(44), -3, "(3.00)"},
	{"dd.mm.yyyy hh:mm", 45355.3958333333, "04.03.2024 09:30"},
	{`[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, 45355, "Monday, March 04, 2024"},
	{`yyyy"年"m"月"d"日"`, 45355, "2024年3月4日"},
	{"m/d/yy h:mm AM/PM", 45355.75, "3/4/24 6:00 PM"},
	{"[h]:mm:ss", 1.5, "36:00:00"},
	{"mm:ss.0", 61.5 / 86400, "01:01.5"},
	{"yyyy", 1e12, "1000000000000"},
}

func TestShow(t *testing.T) {
	for _, c := range cases {
		if got := numfmt.Parse(c.code, false).Show(c.value); got != c.want {
			t.Errorf("%v as %s = %q, want %q", c.value, c.code, got, c.want)
		}
	}
	if got := numfmt.Parse("yyyy-mm-dd", true).Show(43893); got != "2024-03-04" {
		t.Errorf("counted from 1904: %s", got)
	}
}

func FuzzShow(f *testing.F) {
	for _, c := range cases {
		f.Add(c.code, c.value)
	}
	f.Fuzz(func(t *testing.T, code string, value float64) {
		if got := numfmt.Parse(code, false).Show(value); len(got) > 4096 {
			t.Errorf("%v as %q takes %d bytes", value, code, len(got))
		}
	})
}

func TestNoFormatChangesWhatAValueMeans(t *testing.T) {
	for _, c := range []struct {
		code  string
		value float64
		want  string
	}{
		{`#,##0\,\-`, 5000, "5,000,-"},
		{`0.00","`, 5, "5.00,"},
		{`#,##0;[Red]#,##0`, -5, "-5"},
		{`#,##0_);[Red](#,##0)`, -5, "(5)"},
		{`0;[Red]-0`, -5, "-5"},
		{`0.00 USD`, 5.5, "5.5"},
		{`CHF #,##0.00`, 5.5, "5.5"},
		{`mm:ss.00`, 0.00123, "01:46.27"},
		{`d/m/bbbb`, 45355, "4/3/2024"},
		{`0 "bbl"`, 5, "5 bbl"},
		{`mmmm\ d\,\ yyyy`, 45355, "March 4, 2024"},
	} {
		if got := numfmt.Parse(c.code, false).Show(c.value); got != c.want {
			t.Errorf("%s shows %v as %q, want %q", c.code, c.value, got, c.want)
		}
	}
}
