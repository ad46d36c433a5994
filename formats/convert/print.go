package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

// Printer appends the text of a row that is not null.
type Printer func(dst []byte, row int) []byte

// Printer returns a column's printer. Nested values print as JSON, and bytes as
// they are unless Base64 is set.
func (r Rules) Printer(t rows.Type, column arrow.Array) Printer {
	switch column := column.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return append(dst, column.Value(row)...) }
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, column.Value(row)) }
	case *array.Int32:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(column.Value(row)), 10) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, column.Value(row), 10) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return printFloat(dst, float64(column.Value(row)), 32) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return printFloat(dst, column.Value(row), 64) }
	case *array.Decimal128:
		return func(dst []byte, row int) []byte {
			v := column.Value(row)
			var wide [16]byte
			binary.BigEndian.PutUint64(wide[:], uint64(v.HighBits()))
			binary.BigEndian.PutUint64(wide[8:], v.LowBits())
			if fits64Bits := v.HighBits() == (int64(v.LowBits()) >> 63); fits64Bits {
				return scalars.AppendDecimal(dst, wide[8:], t.Scale)
			}
			return scalars.AppendDecimal(dst, wide[:], t.Scale)
		}
	case bytesArray:
		switch {
		case t.Kind == rows.UUID: // rows.AppendText prints it, below
		case r.Base64:
			return func(dst []byte, row int) []byte { return base64.StdEncoding.AppendEncode(dst, column.Value(row)) }
		default:
			return func(dst []byte, row int) []byte { return append(dst, column.Value(row)...) }
		}
	}
	if isTime(t.Kind) {
		return r.timePrinter(t.Kind, timeReader(t.Kind, column))
	}
	return func(dst []byte, row int) []byte { return rows.AppendText(dst, t, column, row) }
}

// printFloat keeps a point in whole numbers, as Java does, so that programs
// which guess a column's type see a float.
func printFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func isTime(k rows.Kind) bool { return rows.Date <= k && k <= rows.TimestampTZ }

// timeReader returns a function that reads a column of dates or times, as times in UTC.
func timeReader(kind rows.Kind, column arrow.Array) func(row int) time.Time {
	switch kind {
	case rows.Date:
		dates := column.(*array.Date32)
		return func(row int) time.Time { return time.Unix(int64(dates.Value(row))*86400, 0).UTC() }
	case rows.Time:
		times := column.(*array.Time64)
		return func(row int) time.Time { return time.UnixMicro(int64(times.Value(row))).UTC() }
	}
	stamps := column.(*array.Timestamp)
	return func(row int) time.Time { return time.UnixMicro(int64(stamps.Value(row))).UTC() }
}

func (r Rules) timePrinter(kind rows.Kind, at func(int) time.Time) Printer {
	return func(dst []byte, row int) []byte {
		t := at(row)
		if kind == rows.TimestampTZ {
			t = t.In(r.Zone)
		}
		switch {
		case kind == rows.Time:
			return t.AppendFormat(dst, "15:04:05.999999")
		case r.Pattern != nil && (kind == rows.TimestampTZ || r.Zone == time.UTC):
			return r.Pattern.Append(dst, t)
		case r.Pattern != nil:
			// The wall clock stays as it is, and a zone in the pattern is the job's.
			name, offset := time.UnixMicro(r.instant(t.UnixMicro())).In(r.Zone).Zone()
			return r.Pattern.AppendIn(dst, t, name, offset)
		case kind == rows.Date:
			return t.AppendFormat(dst, time.DateOnly)
		}
		return printTimestamp(dst, t)
	}
}

func printTimestamp(dst []byte, t time.Time) []byte {
	// RFC 3339 has a fast path in package time.
	start := len(dst)
	dst = t.AppendFormat(dst, time.RFC3339)
	at := start + bytes.IndexByte(dst[start:], 'T')
	dst[at] = ' '
	dst = dst[:at+len(" 15:04:05")]
	micros := t.Nanosecond() / 1000
	if micros == 0 {
		return dst
	}
	// A leading 1 keeps the fraction's leading zeros, and is then overwritten by the point.
	fraction := 1e6 + micros
	if micros%1000 == 0 {
		fraction /= 1000
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(fraction), 10)
	dst[point] = '.'
	return dst
}
