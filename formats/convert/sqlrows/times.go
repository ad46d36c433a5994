package sqlrows

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows/columns"
)

const (
	// PostgreSQL counts from 2000.
	postgresEpochDays   = 10_957
	postgresEpochMicros = postgresEpochDays * scalars.MicrosPerDay

	// monthMicros is Debezium's month, a twelfth of 365.25 days.
	monthMicros = 2_629_800_000_000
)

var errNoSuchDay = errors.New("it is no day of the calendar; " + castAdvice)

// binaryDate and binaryTimestamp read PostgreSQL's counts since 2000. The largest and smallest count mean infinity and
// -infinity.
func binaryDate(to *columns.Column, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	switch days := scalars.Signed(value); {
	case days == math.MaxInt32:
		to.AppendInt(scalars.LastDay)
	case days == math.MinInt32:
		to.AppendInt(scalars.FirstDay)
	case days > math.MaxInt32-postgresEpochDays:
		return errRange
	default:
		to.AppendInt(days + postgresEpochDays)
	}
	return nil
}

func binaryTimestamp(to *columns.Column, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	switch micros := scalars.Signed(value); {
	case micros == math.MaxInt64:
		to.AppendInt(scalars.LastMicros)
	case micros == math.MinInt64:
		to.AppendInt(scalars.FirstMicros)
	case micros > math.MaxInt64-postgresEpochMicros:
		return errRange
	default:
		to.AppendInt(micros + postgresEpochMicros)
	}
	return nil
}

// isoYear rewrites PostgreSQL's text of a date before the year 1. Its 1 BC is ISO 8601's year 0.
func isoYear(value []byte) []byte {
	date, isBC := bytes.CutSuffix(value, []byte(" BC"))
	digits, rest, _ := bytes.Cut(date, []byte("-"))
	year, err := strconv.Atoi(string(digits))
	switch {
	case !isBC || err != nil:
		return value
	case year == 1:
		return append([]byte("0000-"), rest...)
	}
	return fmt.Appendf(nil, "-%04d-%s", year-1, rest)
}

// appendSpecialTime appends an infinity, or null for MySQL's zero date, and reports whether the text is one of these.
func appendSpecialTime(to *columns.Column, value []byte, first, last int64) bool {
	switch {
	case string(value) == "infinity":
		to.AppendInt(last)
	case string(value) == "-infinity":
		to.AppendInt(first)
	case scalars.IsZeroDate(value):
		to.AppendNull()
	default:
		return false
	}
	return true
}

func textDate(to *columns.Column, value []byte) error {
	days, ok := scalars.ParseDate(value)
	if !ok && appendSpecialTime(to, value, scalars.FirstDay, scalars.LastDay) {
		return nil
	}
	if !ok {
		days, ok = scalars.ParseDate(isoYear(value))
	}
	if !ok || int64(int32(days)) != days {
		return errNoSuchDay
	}
	to.AppendInt(days)
	return nil
}

// textTimestamp returns a decoder of timestamps. offset is the seconds east of UTC of text without a zone.
func textTimestamp(offset int) decoder {
	return func(to *columns.Column, value []byte) error {
		m, ok := scalars.ParseTimestamp(value)
		if !ok && appendSpecialTime(to, value, scalars.FirstMicros, scalars.LastMicros) {
			return nil
		}
		if !ok {
			m, ok = scalars.ParseTimestamp(isoYear(value))
		}
		if !ok {
			return errNoSuchDay
		}
		if !m.HasZone {
			m.Micros -= int64(offset) * 1e6
		}
		to.AppendInt(m.Micros)
		return nil
	}
}

// isoText keeps a date or a timestamp without a zone as text, in the form that a stream gives it.
func isoText(to *columns.Column, value []byte) error {
	return appendText(to, scalars.AppendNormalTimestamp(nil, isoYear(value)))
}

// utcText is isoText for an instant, which it writes in UTC. offset is as for textTimestamp.
func utcText(offset int) decoder {
	return func(to *columns.Column, value []byte) error {
		m, ok := scalars.ParseTimestamp(isoYear(value))
		switch {
		case scalars.IsZeroDate(value):
			return appendText(to, append(scalars.AppendNormalTimestamp(nil, value), 'Z'))
		case bytes.HasSuffix(value, []byte("infinity")):
			return appendText(to, value)
		case !ok:
			return errRange
		case !m.HasZone:
			m.Micros -= int64(offset) * 1e6
		}
		return appendRaw(to, append(scalars.AppendTimestamp(nil, m.Micros, time.Microsecond), 'Z'))
	}
}

// binaryTime makes text of a time, because PostgreSQL's may be 24:00 and MySQL's any span of up to 839 hours.
func binaryTime(to *columns.Column, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	return textTime(to, scalars.AppendClock(make([]byte, 0, 32), scalars.Signed(value), time.Microsecond))
}

func textTime(to *columns.Column, value []byte) error {
	return appendText(to, scalars.TrimFraction(value))
}

// textZonedTime reads text such as 01:02:03.5+05:45.
func textZonedTime(to *columns.Column, value []byte) error {
	// The parser refuses the hour 24, which is the hour 0 in a time without a date.
	if rest, found := bytes.CutPrefix(value, []byte("24")); found {
		value = append([]byte("00"), rest...)
	}
	m, ok := scalars.ParseTimestamp(append([]byte("1970-01-01 "), value...))
	if !ok {
		return errMalformed
	}
	return appendZonedTime(to, m.Micros)
}

func appendZonedTime(to *columns.Column, utcMicros int64) error {
	return appendRaw(to, time.UnixMicro(utcMicros).UTC().AppendFormat(make([]byte, 0, 16), "15:04:05.999999Z"))
}

// binaryZonedTime reads microseconds since midnight, and the zone's seconds west of UTC.
func binaryZonedTime(to *columns.Column, value []byte) error {
	if len(value) != 12 {
		return errMalformed
	}
	return appendZonedTime(to, scalars.Signed(value[:8])+scalars.Signed(value[8:])*1e6)
}

// binaryInterval reads microseconds, days and months.
func binaryInterval(to *columns.Column, value []byte) error {
	if len(value) != 16 {
		return errMalformed
	}
	micros := scalars.Signed(value[:8])
	days := scalars.Signed(value[8:12])
	months := scalars.Signed(value[12:])
	// The sum is tried in floating point first, where it cannot overflow.
	if math.Abs(float64(micros)+float64(days)*float64(scalars.MicrosPerDay)+float64(months)*monthMicros) > 9.2e18 {
		return errRange
	}
	to.AppendInt(micros + days*scalars.MicrosPerDay + months*monthMicros)
	return nil
}
