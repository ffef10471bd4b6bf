package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
)

func TestTimesAroundAChangeOfTheClocks(t *testing.T) {
	for _, c := range []struct{ at, zone, want string }{
		{"2027-03-14T01:30", "America/New_York", "01:30-05"},
		{"2027-03-14T02:30", "America/New_York", "03:30-04"},
		{"2027-03-14T09:00", "America/New_York", "09:00-04"},
		{"2027-11-07T01:30", "America/New_York", "01:30-04"},
		{"2027-03-28T02:30", "Europe/Berlin", "03:30+02"},
		{"2027-10-31T02:30", "Europe/Berlin", "02:30+02"},
		{"2027-10-31T03:00", "Europe/Berlin", "03:00+01"},
		{"2027-10-31T02:30+01:00", "Europe/Berlin", "02:30+01"},
	} {
		if got, err := schedule.ParseTime(c.at, c.zone); err != nil || got.Format("15:04-07") != c.want {
			t.Errorf("%s in %s: got %v and %v, want %s", c.at, c.zone, got, err, c.want)
		}
	}
}

func TestCron(t *testing.T) {
	for _, c := range []struct{ cron, zone, from, want string }{
		{"0 9 * * *", "Asia/Tokyo", "2027-01-01T12:00Z", "01-02T00:00 01-03T00:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00Z", "03-27T01:30 03-28T01:30 03-29T00:30"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T00:00Z", "10-30T00:30 10-31T00:30 11-01T01:30"},
		{"30 * * * *", "Europe/Berlin", "2027-10-31T00:00Z", "10-31T00:30 10-31T01:30 10-31T02:30"},
		{"0 0 13 * FRI", "UTC", "2027-01-02T00:00Z", "01-08T00:00 01-13T00:00 01-15T00:00"},
		{"0 9 1 1 *", "America/New_York", "2040-12-31T12:00Z", "01-01T14:00"},
		{"0 9 29 2 *", "Europe/Berlin", "2097-01-01T00:00Z", "02-29T08:00"},
		{"@daily", "UTC", "2027-01-02T00:00Z", "01-03T00:00"},
	} {
		now, err := schedule.ParseTime(c.from, "")
		must(t, err)
		var runs []string
		for range strings.FieldsSeq(c.want) {
			now = schedule.When{Cron: c.cron, Timezone: c.zone}.Next(now, now)
			runs = append(runs, now.UTC().Format("01-02T15:04"))
		}
		if got := strings.Join(runs, " "); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.cron, c.zone, got, c.want)
		}
	}
}

func TestADailyJobRunsOnceOnEachDayOfTheYear(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/London", "America/Santiago", "America/Havana", "Africa/Cairo", "Australia/Lord_Howe", "Pacific/Chatham", "Asia/Kolkata"} {
		zone, err := time.LoadLocation(name)
		must(t, err)
		for _, hour := range []int{0, 1, 2, 3, 23} {
			for _, minute := range []int{0, 50} {
				when := schedule.When{Cron: fmt.Sprintf("%d %d * * *", minute, hour), Timezone: name}
				now := time.Date(2028, 1, 1, 0, 0, -1, 0, zone)
				for day := 1; day <= 366; day++ {
					if now = when.Next(now, now); now.In(zone).YearDay() != day {
						t.Errorf("%+v: run %d is at %v", when, day, now.In(zone))
						break
					}
				}
			}
		}
	}
}

func TestEveryKeepsItsPhaseAndSkipsWhatWasMissed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		when := schedule.When{Every: rapid.Int64Range(1, schedule.MaxSeconds).Draw(t, "every")}
		due := time.Unix(1_800_000_000, rapid.Int64Range(0, 1e9).Draw(t, "phase"))
		now := due.Add(time.Duration(rapid.Int64Range(0, 1e17).Draw(t, "late")))
		next, period := when.Next(due, now), time.Duration(when.Every)*time.Second
		if !next.After(now) || next.Sub(now) > period || next.Sub(due)%period != 0 {
			t.Fatalf("due %v, now %v, next %v", due, now, next)
		}
	})
}
