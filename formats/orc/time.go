package orc

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a file names its writer's zone, which a small container cannot look up

	"lakefeed/formats/columns"
)

const (
	secondsPerDay = 24 * 60 * 60
	epoch2015     = 1420070400
	year1900      = -2208988800
	// gregorianStart is 15 October 1582, in days from 1970.
	gregorianStart = -141427
	// Java split negative times towards zero, counting in milliseconds. So readers
	// take a second off a negative time with at least this fraction.
	borrowNanos = 1_000_000
)

// javaZones are short names that Java knows and the time zone database does not.
var javaZones = map[string]string{
	"CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "IST": "Asia/Kolkata", "ECT": "Europe/Paris",
	"PST": "America/Los_Angeles", "CST": "America/Chicago", "AET": "Australia/Sydney",
}

// loadZone takes a stripe that names no zone to be in UTC.
func loadZone(name string) (*time.Location, error) {
	if offset, ok := strings.CutPrefix(name, "GMT"); ok {
		if t, err := time.Parse("-07:00", offset); err == nil {
			_, seconds := t.Zone()
			return time.FixedZone(name, seconds), nil
		}
	}
	if full, ok := javaZones[name]; ok {
		name = full
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("the writer's time zone %.60q is unknown", name)
	}
	return zone, nil
}

// clock turns instants into clock times. It remembers the span of the last
// offset, since neighbouring values usually share it.
type clock struct {
	zone             *time.Location
	java             bool
	from, to, offset int64
}

func (c *clock) local(instant int64) int64 {
	if instant < c.from || instant >= c.to {
		c.look(instant)
	}
	return instant + c.offset
}

func (c *clock) look(instant int64) {
	const forever = 1 << 62
	offsetAt := func(t time.Time) int64 { _, offset := t.In(c.zone).Zone(); return int64(offset) }
	if c.java && instant < year1900 {
		// Java's zones begin in 1900. Before that it applies today's standard time.
		winter := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
		c.from, c.to, c.offset = -forever, year1900, min(offsetAt(winter), offsetAt(winter.AddDate(0, 6, 0)))
		return
	}
	t := time.Unix(instant, 0).In(c.zone)
	c.from, c.to, c.offset = -forever, forever, offsetAt(t)
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		c.from = start.Unix()
	}
	if !end.IsZero() {
		c.to = end.Unix()
	}
	if c.java {
		c.from = max(c.from, year1900)
	}
}

func (d *decoder) timestamp(t Type, id int, to *columns.Column) func() {
	wall := clock{zone: time.UTC, java: d.tail.java}
	if t.Kind == Timestamp {
		var err error
		if wall.zone, err = loadZone(d.zone); err != nil {
			d.fail(err)
			return nil
		}
	}
	epoch := time.Date(2015, time.January, 1, 0, 0, 0, 0, wall.zone).Unix()
	seconds, fractions := d.integers(id, streamData, true), d.integers(id, streamSecondary, false)
	return func() {
		second := seconds.next()
		fraction, ok := decodeNanos(fractions.next())
		if !ok || second < -1<<50 || second > 1<<50 {
			d.fail(errors.New("a timestamp is out of range: the file is corrupt"))
			return
		}
		if second += epoch; second < 0 && fraction >= borrowNanos {
			second--
		}
		if second = wall.local(second); d.tail.julian && second < gregorianStart*secondsPerDay {
			day := floorDiv(second, secondsPerDay)
			second += (fromJulian(day) - day) * secondsPerDay
		}
		if err := d.policy.Append(to, kinds[t.Kind].rows, second, fraction); err != nil {
			d.fail(err)
		}
	}
}

// decodeNanos restores trailing zeros. Arrow's writer stores negative fractions.
func decodeNanos(stored int64) (int64, bool) {
	digits := stored >> 3
	n := digits * [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}[stored&7]
	return n, max(digits, -digits) < 1e9 && max(n, -n) < 1e9
}

func encodeNanos(n int64) int64 {
	if n == 0 || n%100 != 0 {
		return n << 3
	}
	zeros := int64(1)
	for n /= 100; n%10 == 0; n /= 10 {
		zeros++
	}
	return n<<3 | zeros
}

// splitMicros returns a timestamp as it is stored. The 999 ms before 1970 have no
// form that readers agree on: they would come back a second late.
func splitMicros(micros int64) (seconds, nanoseconds int64, ok bool) {
	seconds = floorDiv(micros, 1e6)
	nanoseconds = (micros - seconds*1e6) * 1000
	if seconds < 0 && nanoseconds >= borrowNanos {
		return seconds + 1 - epoch2015, nanoseconds, seconds != -1
	}
	return seconds - epoch2015, nanoseconds, true
}

// fromJulian moves a day of Java's old calendar to the Gregorian day with the
// same year, month and day, which is the date that its writer meant.
func fromJulian(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	// Years counted from 1 March of year 0 end in their leap day.
	sinceMarch := day + 719470
	year := floorDiv(4*sinceMarch+3, 1461)
	inYear := sinceMarch - floorDiv(1461*year, 4)
	return time.Date(int(year), time.March, 1+int(inYear), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
