package scalars

import (
	"math"
	"strconv"
	"time"
)

const (
	// Day is the unit of dates.
	Day = 24 * time.Hour
	// MicrosPerDay is the end of the range of a time column.
	MicrosPerDay = int64(Day / time.Microsecond)
)

// maxSeconds leaves room, in 64 bits of microseconds, for a time of day and a zone's offset.
const maxSeconds = math.MaxInt64/1_000_000 - 2*86_400

// Moment is a time since the epoch in UTC, or since midnight.
type Moment struct {
	Micros int64
	// HasSubMicros says that digits below the microsecond were cut off.
	HasSubMicros bool
	// HasClock and HasZone say which parts the text of a timestamp had.
	HasClock, HasZone bool
}

// Days returns the date, and whether the moment is its very start.
func (m Moment) Days() (days int64, exact bool) {
	days, rest := divide(m.Micros, MicrosPerDay)
	return days, rest == 0 && !m.HasSubMicros
}

// divide rounds down, so that rest is never negative.
func divide(v, by int64) (floor, rest int64) {
	floor, rest = v/by, v%by
	if rest < 0 {
		return floor - 1, rest + by
	}
	return floor, rest
}

// MomentOf returns the moment n units after the epoch or midnight, and whether it is within range.
func MomentOf(n int64, unit time.Duration) (Moment, bool) {
	if unit == time.Nanosecond {
		micros, rest := divide(n, 1000)
		return Moment{Micros: micros, HasSubMicros: rest != 0}, true
	}
	micros, ok := multiply(n, int64(unit/time.Microsecond))
	return Moment{Micros: micros}, ok
}

// Moment is MomentOf for a count that may have a fraction. A count of days must be whole.
func (n Number) Moment(unit time.Duration) (Moment, bool) {
	if unit == Day {
		days, exact, fits := n.Floor(0)
		m, ok := MomentOf(days, unit)
		return m, ok && exact && fits
	}
	micros, exact, fits := n.Floor(6 - fractionDigits(unit))
	return Moment{Micros: micros, HasSubMicros: !exact}, fits
}

func fractionDigits(unit time.Duration) int {
	digits := 0
	for ; unit < time.Second; unit *= 10 {
		digits++
	}
	return digits
}

// ParseTimestamp reads an ISO 8601 date with an optional time, after a T or a
// space, and an optional zone. Without a zone it counts as UTC.
func ParseTimestamp(text []byte) (m Moment, ok bool) {
	r := timeReader{rest: text}
	date, exists := r.date(6)
	if seconds := date.Unix(); !exists || seconds < -maxSeconds || seconds > maxSeconds {
		return Moment{}, false
	}
	if r.accept('T') || r.accept(' ') || r.accept('t') {
		m = r.clock(2)
		if m.Micros >= MicrosPerDay {
			return Moment{}, false
		}
		m.HasClock = true
	}
	m.Micros += date.UnixMicro()
	m.HasZone = len(r.rest) > 0
	if m.HasZone && !r.accept('Z') && !r.accept('z') {
		r.failed = r.failed || !m.HasClock
		m.Micros -= r.offset() * 1e6
	}
	return m, r.done()
}

// ParseClock reads hh:mm with optional seconds, fraction and Z. Like a MySQL
// TIME, it may be negative or longer than a day.
func ParseClock(text []byte) (Moment, bool) {
	r := timeReader{rest: text}
	sign := r.sign()
	m := r.clock(3)
	m.Micros *= sign
	r.accept('Z')
	return m, r.done()
}

// timeReader reads the parts of an ISO 8601 text. A step that fails sets failed, so callers check only at the end.
type timeReader struct {
	rest   []byte
	failed bool
}

func (r *timeReader) done() bool { return !r.failed && len(r.rest) == 0 }

func (r *timeReader) accept(c byte) bool {
	if len(r.rest) == 0 || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *timeReader) sign() int64 {
	if r.accept('-') {
		return -1
	}
	r.accept('+')
	return 1
}

func (r *timeReader) number(fewest, most int) (n int64) {
	digits, _ := cutDigits(r.rest[:min(most, len(r.rest))])
	r.rest = r.rest[len(digits):]
	r.failed = r.failed || len(digits) < fewest
	for _, c := range digits {
		n = n*10 + int64(c-'0')
	}
	return n
}

// date reads a year, a month and a day, and reports whether the calendar has them.
func (r *timeReader) date(yearDigits int) (date time.Time, exists bool) {
	sign := r.sign()
	year := sign * r.number(4, yearDigits)
	month := r.fieldAfter('-')
	day := r.fieldAfter('-')
	date = time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	_, actualMonth, actualDay := date.Date()
	return date, int64(actualMonth) == month && int64(actualDay) == day
}

// fieldAfter reads a separator and two digits below 60.
func (r *timeReader) fieldAfter(separator byte) int64 {
	r.failed = !r.accept(separator) || r.failed
	return r.twoDigitsBelow60()
}

func (r *timeReader) twoDigitsBelow60() int64 {
	n := r.number(2, 2)
	r.failed = r.failed || n >= 60
	return n
}

func (r *timeReader) clock(hourDigits int) (m Moment) {
	hours := r.number(2, hourDigits)
	m.Micros = (hours*60 + r.fieldAfter(':')) * 60e6
	if !r.accept(':') {
		return m
	}
	m.Micros += r.twoDigitsBelow60() * 1e6
	if !r.accept('.') {
		return m
	}
	var digits []byte
	digits, r.rest = cutDigits(r.rest)
	r.failed = r.failed || len(digits) == 0
	weight := int64(1e6)
	for _, c := range digits {
		weight /= 10
		m.Micros += weight * int64(c-'0')
		m.HasSubMicros = m.HasSubMicros || (weight == 0 && c != '0')
	}
	return m
}

// offset reads a zone's distance from UTC, in seconds.
func (r *timeReader) offset() int64 {
	r.failed = r.failed || (r.rest[0] != '+' && r.rest[0] != '-')
	sign := r.sign()
	hours := r.number(2, 2)
	r.failed = r.failed || hours > 23
	seconds := hours * 3600
	for weight := int64(60); weight > 0 && len(r.rest) > 0; weight /= 60 {
		r.accept(':')
		seconds += weight * r.twoDigitsBelow60()
	}
	return sign * seconds
}

// AppendTimestamp writes n units since the epoch as ISO text with all of the
// unit's digits and no zone. Days must fit 32 bits.
func AppendTimestamp(dst []byte, n int64, unit time.Duration) []byte {
	if unit == Day {
		return time.Unix(n*86400, 0).UTC().AppendFormat(dst, time.DateOnly)
	}
	seconds, rest := divide(n, int64(time.Second/unit))
	dst = time.Unix(seconds, 0).UTC().AppendFormat(dst, "2006-01-02T15:04:05")
	return appendFraction(dst, uint64(rest), unit)
}

// AppendClock writes n units, of at most a second each, as [-]hh:mm:ss with all of the unit's digits.
func AppendClock(dst []byte, n int64, unit time.Duration) []byte {
	size := uint64(n)
	if n < 0 {
		dst = append(dst, '-')
		size = -size
	}
	perSecond := uint64(time.Second / unit)
	seconds := size / perSecond
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendUint(dst, seconds/3600, 10)
	for _, part := range [...]uint64{seconds / 60 % 60, seconds % 60} {
		dst = append(dst, ':', byte('0'+part/10), byte('0'+part%10))
	}
	return appendFraction(dst, size%perSecond, unit)
}

func appendFraction(dst []byte, fraction uint64, unit time.Duration) []byte {
	if unit < time.Second {
		dst = append(dst, '.')
	}
	for weight := uint64(time.Second/unit) / 10; weight > 0; weight /= 10 {
		dst = append(dst, byte('0'+fraction/weight%10))
	}
	return dst
}
