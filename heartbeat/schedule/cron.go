package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/pulsegate/pulsegate/internal/zone"
)

func parseCron(line string) (*cron.SpecSchedule, error) {
	// With DowOrDom a line means what it means in a crontab.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)
	parsed, err := parser.WithMaxSearchYears(9).Parse(line) // a 29 February can be eight years off
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", line, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || strings.Contains(line, "=") {
		return nil, fmt.Errorf("cron %q must be five fields, such as 0 9 * * MON-FRI", line)
	}
	return spec, nil
}

// nextCron returns the first match of a line after now. A time of day that the
// clocks skip or repeat matches once; a line for every hour just keeps its pace.
//
// The library is given one fixed offset at a time: across a change of offset
// it matches a repeated time twice, and in some zones it never returns.
func nextCron(line, timezone string, now time.Time) (time.Time, error) {
	location, err := zone.Load(timezone)
	if err != nil {
		return time.Time{}, err
	}
	spec, err := parseCron(line)
	if err != nil {
		return time.Time{}, err
	}
	const allHours = 1<<24 - 1
	hourly := spec.Hour&allHours == allHours
	for from := now.Truncate(time.Second).Add(time.Second).In(location); ; {
		start, end := from.ZoneBounds()
		if end.IsZero() {
			end = from.AddDate(100, 0, 0)
		} else if !end.After(from) { // ZoneBounds takes a leap year for 365 days
			end = from.AddDate(0, 0, 1)
		}
		until := end
		if !hourly {
			if repeated := start.Add(-shift(start)); !start.IsZero() && repeated.After(from) {
				from = repeated
			}
			until = end.Add(max(0, shift(end)))
		}
		_, offset := from.Zone()
		spec.Location = time.FixedZone("", offset)
		switch next := spec.Next(from.Add(-time.Second)); {
		case next.IsZero():
			return next, fmt.Errorf("cron %q never matches", line)
		case next.Before(until):
			return next, nil
		}
		from = end
	}
}

// shift is how far the clocks go forward at t.
func shift(t time.Time) time.Duration {
	_, before := t.Add(-time.Second).Zone()
	_, after := t.Zone()
	return time.Duration(after-before) * time.Second
}
