package external

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	secondsPerDay = 24 * 60 * 60
	julian1970    = 2440588
)

// times is how to read the dates and times of one primitive column.
type times struct {
	dialect
	arrowType arrowType
	policy    nanos.Policy
	// loadZone returns the writer's time zone.
	loadZone func() (*time.Location, error)
}

func dateColumn[T int32 | int64](t times) opener {
	if !t.hybridDates {
		return plainIntegers[T]()
	}
	return values(func(to *columns.Column, v T) error {
		to.AppendInt(legacytime.FromHybridDay(int64(v)))
		return nil
	})
}

// bareColumn reads an integer without an annotation. Arrow for Rust stores so the times
// in seconds and the dates in milliseconds, and only its own schema says what they are.
func bareColumn[T int32 | int64](kind rows.Kind, t times) (rows.Type, opener, error) {
	perSecond := arrowUnits[t.arrowType.unit].perSecond
	switch {
	case t.arrowType.kind == arrowTime:
		return countColumn[T](rows.Time, perSecond, t)
	case t.arrowType.kind == arrowTimestamp && t.arrowType.hasZone:
		return countColumn[T](rows.TimestampTZ, perSecond, t)
	case t.arrowType.kind == arrowTimestamp:
		return countColumn[T](rows.Timestamp, perSecond, t)
	case t.arrowType.kind == arrowDate && kind == rows.Long:
		return rows.Type{Kind: rows.Date}, values(appendDateOfMillis[T]), nil
	default:
		return rows.Type{Kind: kind}, plainIntegers[T](), nil
	}
}

func appendDateOfMillis[T int32 | int64](to *columns.Column, v T) error {
	const millisPerDay = secondsPerDay * 1000
	day := int64(v) / millisPerDay
	if int64(v)%millisPerDay != 0 || day != int64(int32(day)) {
		return fmt.Errorf("%d milliseconds are not a date", v)
	}
	to.AppendInt(day)
	return nil
}

func unitsPerSecond(unit schema.TimeUnitType) int64 {
	switch unit {
	case schema.TimeUnitMillis:
		return 1e3
	case schema.TimeUnitMicros:
		return 1e6
	default:
		return 1e9
	}
}

// countColumn reads a time or a timestamp that is a number of some unit.
func countColumn[T int32 | int64](kind rows.Kind, perSecond int64, t times) (rows.Type, opener, error) {
	tick := 1e9 / perSecond
	policy := t.policy

	if kind == rows.TimestampTZ && t.hybridInstants {
		open, err := withClock(t, true, func(clock *legacytime.Clock) appender[T] {
			return func(to *columns.Column, v T) error {
				n := int64(v)
				return policy.Append(to, kind, clock.Rebase(n/perSecond), n%perSecond*tick)
			}
		})
		return policy.Type(kind), open, err
	}
	asStored := perSecond == 1e6 && policy != nanos.AsText
	return policy.Type(kind), values(func(to *columns.Column, v T) error {
		n := int64(v)
		if kind == rows.Time && (n < 0 || n > secondsPerDay*perSecond) {
			return fmt.Errorf("%d is not a time of day", n)
		}
		if asStored {
			to.AppendInt(n)
			return nil
		}
		return policy.Append(to, kind, n/perSecond, n%perSecond*tick)
	}), nil
}

func int96Column(t times) (rows.Type, opener, error) {
	form, policy := t.int96, t.policy
	if t.arrowType.kind == arrowTimestamp && !t.arrowType.hasZone && form == int96Instant {
		form = int96Clock
	}
	kind := rows.Timestamp
	if form == int96Instant || form == int96HybridInstant {
		kind = rows.TimestampTZ
	}
	if form == int96Instant || form == int96Clock {
		return policy.Type(kind), values(func(to *columns.Column, v parquet.Int96) error {
			seconds, nanoseconds := splitInt96(v)
			return policy.Append(to, kind, seconds, nanoseconds)
		}), nil
	}
	legacyZones := form == int96HybridInstant || form == int96LegacyClock
	open, err := withClock(t, legacyZones, func(clock *legacytime.Clock) appender[parquet.Int96] {
		return func(to *columns.Column, v parquet.Int96) error {
			seconds, nanoseconds := splitInt96(v)
			return policy.Append(to, kind, form.meant(clock, seconds+nanoseconds/1e9), nanoseconds%1e9)
		}
	})
	return policy.Type(kind), open, err
}

// meant undoes what the writer did to an instant or a clock time, in seconds.
func (form int96Form) meant(clock *legacytime.Clock, stored int64) int64 {
	switch form {
	case int96HybridInstant:
		return clock.Rebase(stored)
	case int96ZonedClock:
		return clock.Local(stored)
	case int96HybridDayClock:
		return clock.Local(legacytime.FromHybridClock(stored))
	case int96LegacyClock:
		return legacytime.FromHybridClock(clock.Local(stored))
	default:
		return stored
	}
}

// withClock gives each reading of a column its own clock of the writer's zone.
func withClock[T any](t times, legacyZones bool, newAppender func(*legacytime.Clock) appender[T]) (opener, error) {
	zone, err := t.loadZone()
	if err != nil {
		return nil, err
	}
	return func(reader file.ColumnChunkReader) source {
		return values(newAppender(&legacytime.Clock{Zone: zone, Legacy: legacyZones}))(reader)
	}, nil
}

// splitInt96 reads nanoseconds of the day and a Julian day number. Seconds, unlike
// 64-bit nanoseconds, reach the years 1 and 9999 that warehouses use as markers.
func splitInt96(v parquet.Int96) (seconds, nanoseconds int64) {
	nanoseconds = int64(binary.LittleEndian.Uint64(v[:8]))
	day := int64(int32(binary.LittleEndian.Uint32(v[8:])))
	if day < 0 {
		// Spark's microseconds wrap around near their limit, and wrap back when it reads them.
		micros := (day-julian1970)*secondsPerDay*1e6 + nanoseconds/1000
		return micros / 1e6, micros%1e6*1000 + nanoseconds%1000
	}
	return (day - julian1970) * secondsPerDay, nanoseconds
}

// holdsNanos reports whether a column's type has digits below a microsecond.
func holdsNanos(column *schema.Column) bool {
	if timed, ok := column.LogicalType().(interface{ TimeUnit() schema.TimeUnitType }); ok {
		return timed.TimeUnit() == schema.TimeUnitNanos
	}
	return column.PhysicalType() == parquet.Types.Int96
}
