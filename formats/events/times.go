package events

import (
	"bytes"
	"errors"
	"time"

	"lakefeed/formats/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/scalars"
)

// Debezium sends PostgreSQL's infinite timestamps as these numbers, whatever the unit.
const (
	positiveInfinity = 9223372036825200000
	negativeInfinity = -9223372036832400000
)

// They are stored as the ends of the range that every engine reads.
var (
	latest   = scalars.Moment{Micros: time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC).UnixMicro()}
	earliest = scalars.Moment{Micros: time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()}
)

var errNoUnit = errors.New("a number needs its unit, declared as in timestamptz(ms)")

func (d *Decoder) convertTime(s *slot, n *jsonscan.Node, text []byte) error {
	kind := s.field.Type.Kind
	// MySQL's zero date means that there is none.
	if n.Kind == jsonscan.String && bytes.HasPrefix(text, []byte("0000-00-00")) && len(bytes.Trim(text, "0-: .TZ")) == 0 {
		return d.writeNull(s)
	}
	m, err := readMoment(s, n, text)
	switch {
	case err != nil:
		return err
	case m.Finer && s.declared == nil:
		return errors.New("it has digits below the microsecond, which only a declared type may cut off")
	case kind == rows.Time && (m.Micros < 0 || m.Micros >= scalars.MicrosPerDay):
		return errors.New("it is not within a day; a string keeps any length of time")
	case kind == rows.Date:
		days, exact := m.Days()
		if !exact {
			return errors.New("it has a time of day")
		}
		s.column.AppendInt(days)
	default:
		s.column.AppendInt(m.Micros)
	}
	return nil
}

func readMoment(s *slot, n *jsonscan.Node, text []byte) (m scalars.Moment, err error) {
	kind, ok := s.field.Type.Kind, false
	isStamp := kind == rows.Timestamp || kind == rows.TimestampTZ
	switch {
	case isStamp && (n.Kind == jsonscan.Integer && n.Int == positiveInfinity || string(text) == "infinity"):
		return latest, nil
	case isStamp && (n.Kind == jsonscan.Integer && n.Int == negativeInfinity || string(text) == "-infinity"):
		return earliest, nil
	case n.Kind == jsonscan.Integer && s.unit != 0:
		m, ok = scalars.Count(n.Int, s.unit)
	default:
		if number, isNumber := scalars.ParseNumber(text); isNumber && s.unit == 0 {
			return m, errNoUnit
		} else if isNumber {
			m, ok = number.Count(s.unit)
		} else if kind == rows.Time {
			m, ok = scalars.ParseClock(text)
		} else if m, ok = scalars.ParseTimestamp(text); ok && isStamp && !s.typed() && m.HasClock && m.HasZone != (kind == rows.TimestampTZ) {
			return m, errors.New("some times have a zone and some have none; declared, the latter count as UTC")
		}
	}
	if !ok {
		return m, errors.New("write it as in 2026-01-31T08:00:00Z, 2026-01-31 or 08:00:00")
	}
	return m, nil
}

// convertTimeText keeps a count as ISO text, with every digit.
func (d *Decoder) convertTimeText(s *slot, count int64) error {
	c := &d.scratch
	switch _, ok := scalars.Count(count, s.unit); {
	case s.shape.Clock:
		c.text = scalars.AppendClock(c.text[:0], count, s.unit)
	case count == positiveInfinity:
		c.text = append(c.text[:0], "infinity"...)
	case count == negativeInfinity:
		c.text = append(c.text[:0], "-infinity"...)
	case ok:
		c.text = scalars.AppendTimestamp(c.text[:0], count, s.unit)
	default:
		return errors.New("it is out of range")
	}
	s.column.AppendBytes(c.text)
	return nil
}
