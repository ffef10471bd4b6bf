package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/zone"
)

// MaxSeconds bounds a period and a delay: ten years.
const MaxSeconds = 3653 * 24 * 60 * 60

// When says when a job runs: by Cron, or once At a time, or Every so often, beginning At a time if that is set.
type When struct {
	Cron     string    `json:"cron,omitempty"` // five fields, or a word such as @daily
	Every    int64     `json:"every_seconds,omitempty"`
	At       time.Time `json:"at,omitzero"`
	Timezone string    `json:"timezone,omitempty"` // of Cron; the machine's by default
}

// ParseTime reads a date and time, in the named zone unless it has an offset. "" gives the zero time.
func ParseTime(text, timezone string) (time.Time, error) {
	location, err := zone.Load(timezone)
	if err != nil || text == "" {
		return time.Time{}, err
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1))
		switch {
		case err != nil:
		case strings.Contains(layout, "Z"):
			return t, nil
		default:
			return onClocks(t, location), nil
		}
	}
	return time.Time{}, fmt.Errorf("at must be a time such as 2030-01-31T09:00 or 2030-01-31T09:00+01:00, not %q", text)
}

// onClocks returns when a zone's clocks show what UTC's do at t. As for a cron line, a time
// that they skip or repeat is read with the offset from before the change; [time.Date] may take either.
func onClocks(t time.Time, location *time.Location) time.Time {
	readAsOn := func(day time.Time) (_ time.Time, shown bool) {
		_, offset := day.In(location).Zone()
		read := t.Add(-time.Duration(offset) * time.Second).In(location)
		_, actual := read.Zone()
		return read, actual == offset
	}
	before, shownBefore := readAsOn(t.AddDate(0, 0, -1))
	if after, shownAfter := readAsOn(t.AddDate(0, 0, 1)); shownAfter && !shownBefore {
		return after
	}
	return before
}

// Validate returns an error that names the setting at fault.
func (w When) Validate() error {
	switch {
	case w.Every < 0 || w.Every > MaxSeconds:
		return errors.New("every must be above 0 and at most ten years")
	case w.Cron == "" && w.Every == 0 && w.At.IsZero():
		return errors.New("one of cron, every and at is needed")
	case w.Cron != "" && (w.Every != 0 || !w.At.IsZero()):
		return errors.New("cron cannot be combined with another time")
	}
	if _, err := zone.Load(w.Timezone); err != nil || w.Cron == "" {
		return err
	}
	_, err := nextCron(w.Cron, w.Timezone, time.Now())
	return err
}

// first returns the first run of a job that is made at now, or the zero time if there is none.
func (w When) first(now time.Time) time.Time {
	switch {
	case w.At.After(now):
		return w.At
	case w.At.IsZero():
		return w.Next(now, now)
	}
	return w.Next(w.At, now)
}

// Next returns the first run after now of a job that was last due at due, or the zero time if there is none.
func (w When) Next(due, now time.Time) time.Time {
	if w.Every > 0 {
		periods := (now.Unix()-due.Unix())/w.Every - 1 // in seconds, since a Duration spans only 292 years
		next := time.Unix(due.Unix()+max(periods, 0)*w.Every, int64(due.Nanosecond()))
		for !next.After(now) {
			next = next.Add(time.Duration(w.Every) * time.Second)
		}
		return next
	}
	next, _ := nextCron(w.Cron, w.Timezone, now) // with no line that matches there is no next run
	return next
}

func (w When) equal(v When) bool {
	return w.Cron == v.Cron && w.Every == v.Every && w.At.Equal(v.At) && w.Timezone == v.Timezone
}
