package external

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	secondsPerDay = 24 * 60 * 60
	// julianDay1970 is the Julian day number of 1 January 1970.
	julianDay1970 = 2440588
)

// timeSettings say how to read the dates and times of one leaf.
type timeSettings struct {
	dialect
	arrowType arrowType
	policy    nanos.Policy
	// loadZone returns the writer's time zone.
	loadZone func() (*time.Location, error)
}

func (t timeSettings) dateConversion() conversion {
	if !t.hybridDates {
		return asStored(rows.Date)
	}
	return byInteger(rows.Type{Kind: rows.Date}, func(to *columns.Column, day int64) error {
		to.AppendInt(legacytime.FromHybridDay(day))
		return nil
	})
}

// unannotatedConversion reads an integer without an annotation. That is how Arrow for Rust stores times
// in seconds and dates in milliseconds, and only its own schema says what they are.
func (t timeSettings) unannotatedConversion(stored rows.Kind) (conversion, error) {
	perSecond := arrowUnits[t.arrowType.unit].perSecond
	switch {
	case t.arrowType.kind == arrowTime:
		return t.countConversion(stored, rows.Time, perSecond)
	case t.arrowType.kind == arrowTimestamp && t.arrowType.hasZone:
		return t.countConversion(stored, rows.TimestampTZ, perSecond)
	case t.arrowType.kind == arrowTimestamp:
		return t.countConversion(stored, rows.Timestamp, perSecond)
	case t.arrowType.kind == arrowDate && stored == rows.Long:
		return byInteger(rows.Type{Kind: rows.Date}, appendDateOfMillis), nil
	default:
		return asStored(stored), nil
	}
}

func appendDateOfMillis(to *columns.Column, millis int64) error {
	const millisPerDay = secondsPerDay * 1000
	day := millis / millisPerDay
	if millis%millisPerDay != 0 || day != int64(int32(day)) {
		return fmt.Errorf("%d milliseconds are not a date", millis)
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

// countConversion reads a time or a timestamp that is stored as an Int or a Long: a count of some unit.
func (t timeSettings) countConversion(stored, kind rows.Kind, perSecond int64) (conversion, error) {
	nanosPerUnit := 1e9 / perSecond
	policy := t.policy
	if kind == rows.TimestampTZ && t.hybridInstants {
		return t.withClock(policy.Type(kind), true, func(clock *legacytime.Clock) appender[[]byte] {
			return fromInteger(func(to *columns.Column, n int64) error {
				return policy.Append(to, kind, clock.Rebase(n/perSecond), n%perSecond*nanosPerUnit)
			})
		})
	}
	staysMicros := perSecond == 1e6 && policy != nanos.AsText
	if staysMicros && stored == rows.Long && kind != rows.Time {
		return asStored(kind), nil
	}
	return byInteger(policy.Type(kind), func(to *columns.Column, n int64) error {
		if kind == rows.Time && (n < 0 || n > secondsPerDay*perSecond) {
			return fmt.Errorf("%d is not a time of day", n)
		}
		if staysMicros {
			to.AppendInt(n)
			return nil
		}
		return policy.Append(to, kind, n/perSecond, n%perSecond*nanosPerUnit)
	}), nil
}

func (t timeSettings) int96Conversion() (conversion, error) {
	form := t.int96
	if t.arrowType.kind == arrowTimestamp && !t.arrowType.hasZone && form == int96Instant {
		form = int96Clock
	}
	kind := rows.Timestamp
	if form == int96Instant || form == int96HybridInstant {
		kind = rows.TimestampTZ
	}
	policy := t.policy
	if form == int96Instant || form == int96Clock {
		return byValue(policy.Type(kind), func(to *columns.Column, stored []byte) error {
			seconds, nanoseconds := splitInt96(stored)
			return policy.Append(to, kind, seconds, nanoseconds)
		}), nil
	}
	legacyZones := form == int96HybridInstant || form == int96LegacyClock
	return t.withClock(policy.Type(kind), legacyZones, func(clock *legacytime.Clock) appender[[]byte] {
		return func(to *columns.Column, stored []byte) error {
			seconds, nanoseconds := splitInt96(stored)
			return policy.Append(to, kind, form.restore(clock, seconds+nanoseconds/1e9), nanoseconds%1e9)
		}
	})
}

// restore undoes what the writer did to an instant or a clock time, in seconds.
func (form int96Form) restore(clock *legacytime.Clock, stored int64) int64 {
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

// withClock gives each converter its own clock of the writer's zone, since a clock is not safe for concurrent use.
func (t timeSettings) withClock(
	to rows.Type, legacyZones bool, newAppender func(*legacytime.Clock) appender[[]byte],
) (conversion, error) {
	zone, err := t.loadZone()
	if err != nil {
		return conversion{}, err
	}
	return conversion{to, func() decode.Converter {
		clock := &legacytime.Clock{Zone: zone, Legacy: legacyZones}
		return valueConverter(to, newAppender(clock))
	}}, nil
}

// splitInt96 reads nanoseconds of the day and a Julian day number. Seconds, unlike
// 64-bit nanoseconds, reach the years 1 and 9999 that warehouses use as markers.
func splitInt96(stored []byte) (seconds, nanoseconds int64) {
	nanoseconds = int64(binary.LittleEndian.Uint64(stored[:8]))
	day := int64(int32(binary.LittleEndian.Uint32(stored[8:])))
	if day < 0 {
		// Spark's microseconds wrap around near their limit, and wrap back when it reads them.
		micros := (day-julianDay1970)*secondsPerDay*1e6 + nanoseconds/1000
		return micros / 1e6, micros%1e6*1000 + nanoseconds%1000
	}
	return (day - julianDay1970) * secondsPerDay, nanoseconds
}

// holdsNanos reports whether a leaf's type has digits below a microsecond.
func holdsNanos(leaf *decode.Field) bool {
	if timed, ok := leaf.Primitive.LogicalType().(interface{ TimeUnit() schema.TimeUnitType }); ok {
		return timed.TimeUnit() == schema.TimeUnitNanos
	}
	return leaf.Primitive.PhysicalType() == parquet.Types.Int96
}
