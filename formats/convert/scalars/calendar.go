package scalars

import (
	"bytes"
	"time"
)

// The ends of the years 1 to 9999, which every engine reads. They stand for PostgreSQL's infinite dates and timestamps.
const (
	FirstDay    = -719_162
	LastDay     = 2_932_896
	FirstMicros = FirstDay * MicrosPerDay
	LastMicros  = (LastDay+1)*MicrosPerDay - 1
)

// IsZeroDate reports whether text is MySQL's zero date, with or without a time of day.
func IsZeroDate(text []byte) bool {
	return bytes.HasPrefix(text, []byte("0000-00-00")) && len(bytes.Trim(text, "0-: .TZ")) == 0
}

// ParseDate reads an ISO 8601 date, which may end in Z, as days since the epoch.
// Unlike ParseTimestamp, it takes years of up to nine digits.
func ParseDate(text []byte) (days int64, ok bool) {
	r := timeReader{rest: text}
	date, exists := r.date(9)
	r.accept('Z')
	return date.Unix() / int64(Day/time.Second), exists && r.done()
}

// HasDateForm reports whether text starts as an ISO 8601 date does, even if the calendar has no such day.
func HasDateForm(text []byte) bool {
	r := timeReader{rest: text}
	r.date(9)
	return !r.failed
}

// AppendNormalTimestamp rewrites an ISO 8601 date or timestamp, so that all producers of a value give the same text.
// A time of day follows a T, and has six decimals, or more if they are not zero. The day need not exist.
func AppendNormalTimestamp(dst, text []byte) []byte {
	const secondsLength, microDigits = len("15:04:05"), 6
	text = bytes.TrimPrefix(text, []byte("+"))
	separator := bytes.IndexAny(text, "T ")
	if separator < 0 || len(text) <= separator+secondsLength {
		return append(dst, text...)
	}
	clock := text[separator+1:]
	fraction, zone := cutDigits(bytes.TrimPrefix(clock[secondsLength:], []byte(".")))
	fraction = bytes.TrimRight(fraction, "0")

	dst = append(dst, text[:separator]...)
	dst = append(dst, 'T')
	dst = append(dst, clock[:secondsLength]...)
	dst = append(dst, '.')
	dst = append(dst, fraction...)
	dst = append(dst, zeros[:max(0, microDigits-len(fraction))]...)
	return append(dst, zone...)
}

// TrimFraction drops the zeros that end the fraction of a number or a time of day, and then a bare point.
func TrimFraction(text []byte) []byte {
	if bytes.IndexByte(text, '.') < 0 {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}
