package numfmt

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/xuri/nfp"
)

const lastDay = 2_958_466 // the end of the year 9999

// date shows a number of days as a date, a time of day or a duration.
func (f Format) date(tokens []nfp.Token, days float64) string {
	millis := int64(math.Round(days * 24 * 60 * 60 * 1000))
	if places(tokens) == "" {
		millis = (millis + 500) / 1000 * 1000
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if f.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900
		epoch = epoch.AddDate(0, 0, 1)
	}
	at := time.UnixMilli(epoch.UnixMilli() + millis).UTC()

	var codes []string
	twelveHours := false
	for _, t := range tokens {
		if t.TType == nfp.TokenTypeDateTimes || t.TType == nfp.TokenTypeElapsedDateTimes {
			codes = append(codes, strings.ToLower(t.TValue))
			twelveHours = twelveHours || strings.Contains(t.TValue, "/")
		}
	}
	var out strings.Builder
	next := 0
	for _, t := range tokens {
		switch {
		case t.TType == nfp.TokenTypeElapsedDateTimes:
			out.WriteString(elapsed(codes[next], millis/1000))
			next++
		case t.TType == nfp.TokenTypeDateTimes:
			out.WriteString(field(at, codes[next], nearTime(codes, next), twelveHours))
			next++
		case isPlace(t):
			out.WriteString(fmt.Sprintf("%03d", millis%1000)[:min(len(t.TValue), 3)])
		case t.TType == nfp.TokenTypeThousandsSeparator:
			out.WriteString(t.TValue)
		default:
			out.WriteString(literal(t))
		}
	}
	return out.String()
}

// nearTime reports whether a code follows hours or comes before seconds, where "m" means minutes.
func nearTime(codes []string, i int) bool {
	return i > 0 && strings.HasPrefix(codes[i-1], "h") || i+1 < len(codes) && strings.HasPrefix(codes[i+1], "s")
}

func elapsed(code string, seconds int64) string {
	switch {
	case strings.HasPrefix(code, "h"):
		seconds /= 3600
	case strings.HasPrefix(code, "m"):
		seconds /= 60
	}
	return fmt.Sprintf("%0*d", len(code), seconds)
}

// field shows the part of a time that a code stands for.
func field(at time.Time, code string, minutes, twelveHours bool) string {
	padded := func(n int) string { return fmt.Sprintf("%0*d", min(len(code), 2), n) }
	byLength := func(layouts ...string) string { return at.Format(layouts[min(len(code), len(layouts))-1]) }
	switch {
	case code == "":
		return ""
	case strings.Contains(code, "/"):
		return at.Format("PM")
	case code[0] == 'y':
		return byLength("06", "06", "2006")
	case code[0] == 'e': // the year of an era, given here as the common one
		return at.Format("2006")
	case code[0] == 'm' && minutes && len(code) <= 2:
		return padded(at.Minute())
	case code[0] == 'm':
		return byLength("1", "01", "Jan", "January", "Jan")
	case code[0] == 'd':
		return byLength("2", "02", "Mon", "Monday")
	case code[0] == 'h' && twelveHours:
		return byLength("3", "03")
	case code[0] == 'h':
		return padded(at.Hour())
	case code[0] == 's':
		return padded(at.Second())
	}
	return ""
}
