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
	epoch2015     = 1420070400
	// Java split negative times towards zero, counting in milliseconds. So readers
	// take a second off a negative time with at least this fraction.
	borrowNanos = 1_000_000
)

func (d *decoder) timestamp(t Type, id int, to *columns.Column) func() {
	wall := legacytime.Clock{Zone: time.UTC, Legacy: d.tail.java}
	if t.Kind == Timestamp {
		var err error
		if wall.Zone, err = d.writerZone(); err != nil {
			d.fail(err)
			return nil
		}
	}
	policy := d.policy
	epoch := time.Date(2015, time.January, 1, 0, 0, 0, 0, wall.Zone).Unix()
	seconds, fractions := d.integers(id, streamData, true), d.integers(id, streamSecondary, false)
	return func() {
		second := seconds.next()
		fraction, ok := decodeNanos(fractions.next())
		if !ok || second < -1<<50 || second > 1<<50 {
			d.fail(errors.New("a timestamp is out of range: the file is corrupt"))
			return
		}
		second += epoch
		if second < 0 && fraction >= borrowNanos {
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
	policy, values := d.policy, d.integers(id, streamData, true)
	return func() {
		v := values.next()
		if t.Logical == rows.Time && (v < 0 || v > secondsPerDay*1e6) {
			d.fail(fmt.Errorf("%d is not a time of day", v))
		} else if err := policy.Append(to, t.Logical, v/1e6, v%1e6*1000); err != nil {
			d.fail(err)
		}
	}
}

// HoldsNanos reports whether a top-level column, or a member of it, has a type with digits below a microsecond.
func (r *Reader) HoldsNanos(position int) bool { return r.columns[position].Type.holdsNanos() }

func (t Type) holdsNanos() bool {
	return t.Kind == Timestamp || t.Kind == Instant ||
		slices.ContainsFunc(t.Members, func(m Column) bool { return m.Type.holdsNanos() })
}

// MicrosOnly reports whether the writer is one that leaves such digits at zero.
func (r *Reader) MicrosOnly() bool { return r.tail.microsOnly }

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

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
