// Package nanos decides what becomes of the nanoseconds in Parquet and ORC files, since the times and timestamps of
// rows hold microseconds. Start at Policy.
package nanos

import (
	"errors"
	"fmt"
	"math"
	"time"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// Policy applies to the times and timestamps of a column, whatever their stored unit.
type Policy uint8

const (
	// Refuse fails with ErrTooFine at the first value that would lose a digit.
	Refuse Policy = iota
	// Truncate drops the last three digits.
	Truncate
	// AsText makes the column a string in ISO 8601 with all nine digits, such as
	// 2003-01-01T00:00:00.000000222. An instant ends in Z.
	AsText
)

// Policies are those of a file's top-level columns. The zero value refuses in all.
type Policies struct {
	// Default is for the positions that ByPosition lacks.
	Default    Policy
	ByPosition map[int]Policy
}

// Of returns the policy of one column.
func (p Policies) Of(position int) Policy {
	if policy, ok := p.ByPosition[position]; ok {
		return policy
	}
	return p.Default
}

// ErrTooFine marks a value that Truncate or AsText would have read.
var ErrTooFine = errors.New("has digits below a microsecond")

const secondsPerDay = 24 * 60 * 60

// maxSeconds keeps microseconds since 1970 within 64 bits.
const maxSeconds = math.MaxInt64/1_000_000 - 1

// Type returns the type in which a Time, Timestamp or TimestampTZ arrives.
func (p Policy) Type(kind rows.Kind) rows.Type {
	if p == AsText {
		kind = rows.String
	}
	return rows.Type{Kind: kind}
}

// Append adds a value to a column of p.Type(kind). Seconds count from 1970 or
// from midnight; nanoseconds may be negative or exceed a second.
func (p Policy) Append(to *columns.Column, kind rows.Kind, seconds, nanoseconds int64) error {
	seconds += nanoseconds / 1e9
	nanoseconds %= 1e9
	if nanoseconds < 0 {
		seconds--
		nanoseconds += 1e9
	}
	if seconds < -maxSeconds || seconds > maxSeconds {
		return fmt.Errorf("a timestamp %d seconds from 1970 is out of range", seconds)
	}
	switch {
	case p == AsText && kind == rows.Time && seconds == secondsPerDay:
		to.AppendString("24:00:00.000000000")
	case p == AsText:
		var text [48]byte
		to.AppendBytes(time.Unix(seconds, nanoseconds).UTC().AppendFormat(text[:0], layout(kind)))
	case p == Refuse && nanoseconds%1000 != 0:
		return fmt.Errorf("%s %w", time.Unix(seconds, nanoseconds).UTC().Format(layout(kind)), ErrTooFine)
	default:
		to.AppendInt(seconds*1e6 + nanoseconds/1000)
	}
	return nil
}

func layout(kind rows.Kind) string {
	switch kind {
	case rows.Time:
		return "15:04:05.000000000"
	case rows.TimestampTZ:
		return "2006-01-02T15:04:05.000000000Z"
	default:
		return "2006-01-02T15:04:05.000000000"
	}
}
