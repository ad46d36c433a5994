package events

import (
	"bytes"
	"math"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// specialTime tells real dates and timestamps from the values of their types that are no point in time.
type specialTime uint8

const (
	ordinaryTime specialTime = iota
	infinity
	minusInfinity
	// zeroDate is MySQL's way to say that there is no date.
	zeroDate
)

// The JDBC driver gives these numbers for PostgreSQL's infinities. Debezium converts them like any other timestamp.
const (
	jdbcInfinity      = 9223372036825200000
	jdbcMinusInfinity = -9223372036832400000
)

// infinityCounts has the numbers that stand for infinities, for each unit.
var infinityCounts = [...]struct {
	unit    time.Duration
	count   int64
	meaning specialTime
}{
	{time.Microsecond, jdbcInfinity, infinity},
	{time.Microsecond, jdbcMinusInfinity, minusInfinity},
	{time.Millisecond, jdbcInfinity, infinity},
	{time.Millisecond, jdbcMinusInfinity, minusInfinity},
	{time.Millisecond, jdbcInfinity / 1000, infinity},
	{time.Millisecond, jdbcMinusInfinity / 1000, minusInfinity},
	{time.Nanosecond, math.MaxInt64, infinity},
	{time.Nanosecond, math.MinInt64, minusInfinity},
	{time.Nanosecond, jdbcInfinity, infinity},
	{time.Nanosecond, jdbcMinusInfinity, minusInfinity},
	// A thousand times the driver's numbers, wrapped around at 64 bits.
	{time.Nanosecond, -29_575_808_000, infinity},
	{time.Nanosecond, 22_375_808_000, minusInfinity},
	// Dates from the log.
	{scalars.Day, -2147472692, infinity},
	{scalars.Day, -2147472691, minusInfinity},
	// Dates from a snapshot or an array wrap around at 32 bits. The day depends on the connector's time zone.
	{scalars.Day, -622191234, infinity},
	{scalars.Day, -622191233, infinity},
	{scalars.Day, -625821272, minusInfinity},
	{scalars.Day, -625821271, minusInfinity},
}

// infinityPrefixes has the start of the ISO text that Debezium writes for those numbers.
var infinityPrefixes = [...]struct {
	prefix  string
	meaning specialTime
}{
	{"-5877611-06-21", infinity},
	{"-5877611-06-22", minusInfinity},
	{"+292278994-", infinity},
	{"+292269055-", minusInfinity},
	{"+294247-01-10T04:00:25.2", infinity},
	{"-290308-12-21T19:59:27.6", minusInfinity},
}

// isDateOrTimestamp reports whether a kind is a date or a timestamp.
func isDateOrTimestamp(kind rows.Kind) bool {
	return kind == rows.Date || kind == rows.Timestamp || kind == rows.TimestampTZ
}

// classifyTime says whether a date or timestamp is special. The unit is what it counts, if it is a number.
func classifyTime(shape *envelopes.Shape, unit time.Duration, n *jsonscan.Node) specialTime {
	if n.Kind == jsonscan.Integer {
		return classifyCount(n.Int, unit)
	}
	if shape.ZeroAtEpoch && isEpoch(n.Raw) {
		return zeroDate
	}
	return classifyText(n.Raw)
}

func classifyCount(count int64, unit time.Duration) specialTime {
	// Nearly all values are nearer to 0 than any in infinityCounts.
	if unit != time.Nanosecond && count > -1<<29 && count < 1<<53 {
		return ordinaryTime
	}
	for _, c := range &infinityCounts {
		if c.count == count && c.unit == unit {
			return c.meaning
		}
	}
	return ordinaryTime
}

func classifyText(text []byte) specialTime {
	switch {
	case len(text) == 0 || ('1' <= text[0] && text[0] <= '9'):
		return ordinaryTime
	case string(text) == "infinity":
		return infinity
	case string(text) == "-infinity":
		return minusInfinity
	case scalars.IsZeroDate(text):
		return zeroDate
	}
	for _, p := range &infinityPrefixes {
		if bytes.HasPrefix(text, []byte(p.prefix)) {
			return p.meaning
		}
	}
	return ordinaryTime
}

func isEpoch(text []byte) bool {
	rest, found := bytes.CutPrefix(text, []byte("1970-01-01T00:00:00"))
	return found && string(bytes.TrimLeft(rest, ".0")) == "Z"
}

// observeTimes notes the dates and timestamps in a value that only a string column could keep. The shape may be nil.
// Call it after observe, which makes the statistics of the value's members.
func (stats *valueStats) observeTimes(v jsonscan.Value, shape *envelopes.Shape) {
	switch {
	case stats == nil || shape == nil || v.Kind() == jsonscan.Null:
	case isDateOrTimestamp(shape.Type.Kind):
		stats.observeTime(&v[0], shape)
	case v.Kind() == jsonscan.Array:
		for element := range v.Children() {
			stats.lookup(elementName).observeTimes(element, shape.Member(elementName))
		}
	case shape.Type.Kind == rows.Struct && v.Kind() == jsonscan.Object:
		position := 0
		for member := range v.Children() {
			// Members nearly always come in the schema's order, which spares a search.
			if position < len(shape.Members) && shape.Members[position].Name == member.Name() {
				stats.lookup(member.Name()).observeTimes(member, shape.Members[position].Shape)
			} else {
				stats.lookup(member.Name()).observeTimes(member, shape.Member(member.Name()))
			}
			position++
		}
	}
}

func (stats *valueStats) observeTime(n *jsonscan.Node, shape *envelopes.Shape) {
	if classifyTime(shape, shape.Unit, n) != ordinaryTime {
		stats.keyNeedsText = true
		return
	}
	var days int64
	var m scalars.Moment
	var err error
	if shape.Type.Kind == rows.Date {
		days, err = readDate(shape.Unit, n, n.Raw)
	} else {
		m, err = readMoment(shape.Unit, n, n.Raw, scalars.ParseTimestamp)
		days, _ = m.Days()
	}
	isWellFormed := n.Kind == jsonscan.Integer || scalars.HasDateForm(n.Raw)
	stats.valueNeedsText = stats.valueNeedsText || m.HasSubMicros || (err != nil && isWellFormed)
	// Some readers fail on a table whose smallest or largest key is outside these years.
	stats.keyNeedsText = stats.keyNeedsText || days < scalars.FirstDay || days > scalars.LastDay
}
