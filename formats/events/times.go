package events

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

var (
	errNoUnit    = errors.New("a number needs its unit, declared as in timestamptz(ms)")
	errTimeRange = errors.New("it is out of range")
	errTimeForm  = errors.New("it is no real date or time, as 2026-01-31T08:00:00Z, 2026-01-31 and 08:00:00 are")
)

// convertTime fills a date, time or timestamp column.
func (d *Decoder) convertTime(s *slot, n *jsonscan.Node, text []byte) (err error) {
	var value int64
	kind := s.field.Type.Kind
	special := classifyTime(s.shape, s.unit, n)
	switch {
	case kind == rows.Time:
		value, err = readClock(s, n, text)
	case special == zeroDate && s.isKey && s.shape.ZeroAtEpoch:
		value = 0 // MySQL's TIMESTAMP starts after the epoch, so no real key is 0
	case special != ordinaryTime && s.isKey:
		err = errors.New("in a key, no date can stand for it, since another row may have that date")
	case special == zeroDate:
		return d.writeNull(s)
	case special != ordinaryTime:
		value = endOfRange(kind, special)
	case kind == rows.Date:
		value, err = readDate(s.unit, n, text)
	default:
		value, err = readTimestamp(s, n, text)
	}
	if err == nil {
		s.column.AppendInt(value)
	}
	return err
}

// endOfRange returns the value that stands for an infinity.
func endOfRange(kind rows.Kind, of specialTime) int64 {
	switch {
	case kind == rows.Date && of == infinity:
		return scalars.LastDay
	case kind == rows.Date:
		return scalars.FirstDay
	case of == infinity:
		return scalars.LastMicros
	}
	return scalars.FirstMicros
}

func readClock(s *slot, n *jsonscan.Node, text []byte) (int64, error) {
	m, err := readMoment(s.unit, n, text, scalars.ParseClock)
	if err != nil {
		return 0, err
	}
	if m.Micros < 0 || m.Micros >= scalars.MicrosPerDay {
		return 0, errors.New("it is not within a day")
	}
	return m.Micros, s.checkPrecision(m)
}

func readDate(unit time.Duration, n *jsonscan.Node, text []byte) (int64, error) {
	days := n.Int
	ok := n.Kind == jsonscan.Integer && unit == scalars.Day
	if n.Kind == jsonscan.String {
		days, ok = scalars.ParseDate(text)
	}
	if !ok {
		m, err := readMoment(unit, n, text, scalars.ParseTimestamp)
		if err != nil {
			return 0, err
		}
		var exact bool
		days, exact = m.Days()
		if !exact {
			return 0, errors.New("it has a time of day")
		}
	}
	if int64(int32(days)) != days {
		return 0, errTimeRange
	}
	return days, nil
}

func readTimestamp(s *slot, n *jsonscan.Node, text []byte) (int64, error) {
	if err := s.checkOverflow(n); err != nil {
		return 0, err
	}
	m, err := readMoment(s.unit, n, text, scalars.ParseTimestamp)
	if err != nil {
		return 0, err
	}
	if !s.hasKnownType() && m.HasClock && m.HasZone != (s.field.Type.Kind == rows.TimestampTZ) {
		return 0, fmt.Errorf("some times have a zone and some have none; with %s, the latter count as UTC",
			s.typeSetting(s.field.Type.String()))
	}
	return m.Micros, s.checkPrecision(m)
}

// readMoment reads a number as a count of units since the epoch, and other text with parse.
func readMoment(
	unit time.Duration, n *jsonscan.Node, text []byte, parse func([]byte) (scalars.Moment, bool),
) (m scalars.Moment, err error) {
	var ok bool
	if n.Kind == jsonscan.Integer && unit != 0 {
		m, ok = scalars.MomentOf(n.Int, unit)
		err = errTimeRange
	} else if number, isNumber := scalars.ParseNumber(text); !isNumber {
		m, ok = parse(text)
		err = errTimeForm
	} else if unit != 0 {
		m, ok = number.Moment(unit)
		err = errTimeRange
	} else {
		err = errNoUnit
	}
	if !ok {
		return scalars.Moment{}, err
	}
	return m, nil
}

// checkPrecision refuses digits below the microsecond, unless the type is declared. It always refuses them in a key,
// where cutting them off could merge two rows.
func (s *slot) checkPrecision(m scalars.Moment) error {
	switch {
	case !m.HasSubMicros || (s.declared != nil && !s.isKey):
		return nil
	case s.isKey:
		return errors.New("it has digits below the microsecond, by which two keys may differ")
	}
	return fmt.Errorf("it has digits below the microsecond, which %s would cut off",
		s.typeSetting(s.field.Type.String()))
}

// checkOverflow refuses the microseconds that Debezium sends for the last 30 years of PostgreSQL's range.
// They stop at the largest 64-bit number, or wrap around from there.
func (s *slot) checkOverflow(n *jsonscan.Node) error {
	isCount := n.Kind == jsonscan.Integer && s.unit == time.Microsecond
	if !isCount || (jdbcMinusInfinity <= n.Int && n.Int <= jdbcInfinity) {
		return nil
	}
	return incompatible("column %s: the source's timestamp is after the year 294246, "+
		"and its event has lost the value. To go on without the column, set columns.drop: [%q]",
		s.path, s.topLevel().field.Name)
}

// clockText formats a time of day for a string column, as PostgreSQL prints it.
// A declared string, and nanoseconds, keep every digit that the event has.
func (d *Decoder) clockText(s *slot, n *jsonscan.Node) []byte {
	c := &d.scratch
	text := c.content(n)
	if n.Kind == jsonscan.Integer && s.unit != 0 {
		c.text = scalars.AppendClock(c.text[:0], n.Int, s.unit)
		text = c.text
	}
	isPlainString := s.declared != nil && !s.declared.Timespan
	if isPlainString || s.shape.Unit == time.Nanosecond {
		return text
	}
	return scalars.TrimFraction(bytes.TrimSuffix(text, []byte("Z")))
}

// convertTimeText keeps a date or timestamp in a string column, as ISO text with every digit.
func (d *Decoder) convertTimeText(s *slot, n *jsonscan.Node) error {
	c := &d.scratch
	text := c.content(n)
	switch special := classifyTime(s.shape, s.unit, n); {
	case special == infinity:
		text = []byte("infinity")
	case special == minusInfinity:
		text = []byte("-infinity")
	case special == zeroDate && s.shape.ZeroAtEpoch:
		text = []byte("0000-00-00T00:00:00.000000Z")
	case n.Kind == jsonscan.Integer && s.unit != 0:
		if err := s.checkOverflow(n); err != nil {
			return err
		}
		if s.unit == scalars.Day && int64(int32(n.Int)) != n.Int {
			return errTimeRange
		}
		c.text = scalars.AppendTimestamp(c.text[:0], n.Int, s.unit)
		text = c.text
	}
	// A snapshot, the log and a backfill spell one value in different ways, and must agree on it. Only a declared
	// string outside the key keeps the event's own spelling.
	kind := s.shape.Type.Kind
	if isDateOrTimestamp(kind) && (s.declared == nil || s.isKey) && scalars.HasDateForm(text) {
		if kind != rows.TimestampTZ {
			text = bytes.TrimSuffix(text, []byte("Z"))
		}
		c.bytes = scalars.AppendNormalTimestamp(c.bytes[:0], text)
		text = c.bytes
	}
	s.column.AppendBytes(text)
	return nil
}
