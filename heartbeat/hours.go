package heartbeat

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/zone"
)

const minutesPerDay = 24 * 60

// hours is a part of each day on the clocks of one zone. The zero value is the whole day.
type hours struct {
	from, length int // in minutes
	zone         *time.Location
}

// parseHours reads a span such as "08:00-22:00", which may cross midnight. "" is the whole day.
func parseHours(span, timezone string) (hours, error) {
	location, err := zone.Load(timezone)
	if err != nil || span == "" {
		return hours{}, err
	}
	first, last, _ := strings.Cut(strings.ReplaceAll(span, " ", ""), "-")
	from, err1 := time.Parse("15:04", first)
	to, err2 := time.Parse("15:04", strings.Replace(last, "24:00", "00:00", 1))
	if err1 != nil || err2 != nil || first == last {
		return hours{}, fmt.Errorf("active_hours must be two different times such as 08:00-22:00, not %q", span)
	}
	return hours{minuteOf(from), minutesFrom(minuteOf(from), to), location}, nil
}

// contains reports whether t is at or after the start, and before the end.
func (h hours) contains(t time.Time) bool {
	return h.length == 0 || minutesFrom(h.from, t.In(h.zone)) < h.length
}

// duration is how much of a day the hours cover.
func (h hours) duration() time.Duration {
	if h.length == 0 {
		return minutesPerDay * time.Minute
	}
	return time.Duration(h.length) * time.Minute
}

func minuteOf(t time.Time) int { return t.Hour()*60 + t.Minute() }

func minutesFrom(minute int, t time.Time) int {
	return (minuteOf(t) - minute + minutesPerDay) % minutesPerDay
}
