package sqlrows

import (
	"bytes"
	"errors"
	"math"
	"time"

	"lakefeed/formats/columns"
	"lakefeed/formats/scalars"
)

const (
	// PostgreSQL counts from 2000.
	epochDays   = 10_957
	epochMicros = epochDays * scalars.MicrosPerDay

	// Infinite times become the ends of the years 1 to 9999, as in the daemon.
	firstDay, lastDay       = -719_162, 2_932_896
	firstMicros, lastMicros = firstDay * scalars.MicrosPerDay, (lastDay+1)*scalars.MicrosPerDay - 1

	// monthMicros is Debezium's month, a twelfth of 365.25 days.
	monthMicros = 2_629_800_000_000
)

func binaryDate(to *columns.Column, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	switch days := scalars.Signed(value); {
	case days == math.MaxInt32:
		to.AppendInt(lastDay)
	case days == math.MinInt32:
		to.AppendInt(firstDay)
	case days > math.MaxInt32-epochDays:
		return errRange
	default:
		to.AppendInt(days + epochDays)
	}
	return nil
}

func binaryTimestamp(to *columns.Column, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	switch micros := scalars.Signed(value); {
	case micros == math.MaxInt64:
		to.AppendInt(lastMicros)
	case micros == math.MinInt64:
		to.AppendInt(firstMicros)
	case micros > math.MaxInt64-epochMicros:
		return errRange
	default:
		to.AppendInt(micros + epochMicros)
	}
	return nil
}

// parseMoment reports MySQL's zero date, which means that there is none, as null.
func parseMoment(value []byte) (m scalars.Moment, null bool, err error) {
	m, ok := scalars.ParseTimestamp(value)
	switch {
	case ok:
		return m, false, nil
	case string(value) == "infinity":
		return scalars.Moment{Micros: lastMicros, HasZone: true}, false, nil
	case string(value) == "-infinity":
		return scalars.Moment{Micros: firstMicros, HasZone: true}, false, nil
	case bytes.HasPrefix(value, []byte("0000-00-00")) && len(bytes.Trim(value, "0-: .")) == 0:
		return m, true, nil
	}
	return m, false, errors.New("it is no day of the calendar; cast the column to text to keep it")
}

func textDate(to *columns.Column, value []byte) error {
	m, null, err := parseMoment(value)
	if days, _ := m.Days(); null {
		to.AppendNull()
	} else {
		to.AppendInt(days)
	}
	return err
}

func textTimestamp(offset int) decoder {
	return func(to *columns.Column, value []byte) error {
		m, null, err := parseMoment(value)
		switch {
		case null:
			to.AppendNull()
		case m.HasZone:
			to.AppendInt(m.Micros)
		default:
			to.AppendInt(m.Micros - int64(offset)*1e6)
		}
		return err
	}
}

func appendClock(to *columns.Column, micros int64) error {
	if micros < 0 || micros >= scalars.MicrosPerDay {
		return errors.New("it is not within a day; cast the column to text to keep it")
	}
	to.AppendInt(micros)
	return nil
}

func binaryTime(to *columns.Column, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	return appendClock(to, scalars.Signed(value))
}

func textTime(to *columns.Column, value []byte) error {
	m, ok := scalars.ParseClock(value)
	if !ok {
		return errMalformed
	}
	return appendClock(to, m.Micros)
}

// binaryZonedTime reads microseconds since midnight, and the zone's seconds west of UTC.
func binaryZonedTime(to *columns.Column, value []byte) error {
	if len(value) != 12 {
		return errMalformed
	}
	utc := time.UnixMicro(scalars.Signed(value[:8]) + scalars.Signed(value[8:])*1e6).UTC()
	return raw(to, utc.AppendFormat(make([]byte, 0, 16), "15:04:05.999999Z"))
}

// binaryInterval reads microseconds, days and months.
func binaryInterval(to *columns.Column, value []byte) error {
	if len(value) != 16 {
		return errMalformed
	}
	micros, days, months := scalars.Signed(value[:8]), scalars.Signed(value[8:12]), scalars.Signed(value[12:])
	if math.Abs(float64(micros)+float64(days)*float64(scalars.MicrosPerDay)+float64(months)*monthMicros) > 9.2e18 {
		return errRange
	}
	to.AppendInt(micros + days*scalars.MicrosPerDay + months*monthMicros)
	return nil
}
