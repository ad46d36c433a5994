package orc

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	secondsPerDay = 24 * 60 * 60
	// epoch2015 is the Unix time from which ORC counts seconds.
	epoch2015 = 1420070400
	// Java rounded times before 1970 towards zero, counting in milliseconds. So the seconds of such a time are stored
	// one too high if its fraction is at least roundedUpNanos.
	roundedUpNanos = 1_000_000
	// maxSeconds is far beyond any timestamp, and keeps the arithmetic from overflowing.
	maxSeconds = 1 << 50
)

// timestamp decodes seconds since 2015 in the writer's zone, and nanoseconds.
func (d *decoder) timestamp(t Type, id int, to *columns.Column) func() {
	wall := legacytime.Clock{Zone: time.UTC, Legacy: d.tail.java}
	if t.Kind == Timestamp {
		var err error
		wall.Zone, err = d.writerZone()
		if err != nil {
			d.fail(err)
			return nil
		}
	}
	policy := d.policy
	epoch := time.Date(2015, time.January, 1, 0, 0, 0, 0, wall.Zone).Unix()
	seconds := d.integers(id, streamData, true)
	fractions := d.integers(id, streamSecondary, false)
	return func() {
		second := seconds.next()
		fraction, ok := decodeNanos(fractions.next())
		if !ok || second < -maxSeconds || second > maxSeconds {
			d.fail(errors.New("a timestamp is out of range: the file is corrupt"))
			return
		}
		second += epoch
		if second < 0 && fraction >= roundedUpNanos {
			second--
		}
		second = wall.Local(second)
		if d.tail.julian {
			second = legacytime.FromHybridClock(second)
		}
		if err := policy.Append(to, kinds[t.Kind].rows, second, fraction); err != nil {
			d.fail(err)
		}
	}
}

func (d *decoder) writerZone() (*time.Location, error) {
	if d.zone == "" && d.tail.java && d.assumedZone != nil {
		return d.assumedZone, nil
	}
	return legacytime.LoadZone(d.zone)
}

// micros decodes a bigint that stands for a time or a timestamp.
func (d *decoder) micros(t Type, id int, to *columns.Column) func() {
	policy := d.policy
	values := d.integers(id, streamData, true)
	return func() {
		v := values.next()
		if t.Logical == rows.Time && (v < 0 || v > secondsPerDay*1e6) {
			d.fail(fmt.Errorf("%d is not a time of day", v))
		} else if err := policy.Append(to, t.Logical, v/1e6, v%1e6*1000); err != nil {
			d.fail(err)
		}
	}
}

func (t Type) holdsNanos() bool {
	return t.Kind == Timestamp || t.Kind == Instant ||
		slices.ContainsFunc(t.Members, func(m Column) bool { return m.Type.holdsNanos() })
}

// decodeNanos restores trailing zeros. The low 3 bits are their number less 1, or 0 for none.
// Arrow's writer stores negative fractions.
func decodeNanos(stored int64) (nanoseconds int64, ok bool) {
	digits := stored >> 3
	nanoseconds = digits * [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}[stored&7]
	return nanoseconds, max(digits, -digits) < 1e9 && max(nanoseconds, -nanoseconds) < 1e9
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
	if seconds < 0 && nanoseconds >= roundedUpNanos {
		return seconds + 1 - epoch2015, nanoseconds, seconds != -1
	}
	return seconds - epoch2015, nanoseconds, true
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
