package rows

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

var kindNames = [...]string{
	Boolean: "boolean", Int: "int", Long: "long", Float: "float", Double: "double",
	Date: "date", Time: "time", Timestamp: "timestamp", TimestampTZ: "timestamptz",
	String: "string", Binary: "binary", UUID: "uuid", 0: "unknown",
}

// String spells the type as users read it: long, decimal(10,2), list<string>.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length)
	case List:
		return fmt.Sprintf("list<%v>", t.Fields[0].Type)
	case Map:
		return fmt.Sprintf("map<%v, %v>", t.Fields[0].Type, t.Fields[1].Type)
	case Struct:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = f.Name + ": " + f.Type.String()
		}
		return "struct<" + strings.Join(members, ", ") + ">"
	default:
		return kindNames[t.Kind]
	}
}

// AppendJSON appends one row as a JSON object, losing no digit. A map becomes
// an object whose names are the text of its keys.
func AppendJSON(dst []byte, b *Batch, row int) []byte {
	return appendObject(dst, b.Schema.Fields, func(i int) arrow.Array { return b.Columns[i] }, row)
}

// AppendText appends one value as AppendJSON does, but without quotes. Control
// characters stay escaped, so that data cannot break a printed table or send commands to a terminal.
func AppendText(dst []byte, t Type, column arrow.Array, row int) []byte {
	switch {
	case column.IsNull(row) || t.Nested():
		return appendValue(dst, t, column, row)
	case t.Kind == String:
		return appendEscaped(dst, column.(*array.String).Value(row), false)
	default:
		return appendScalar(dst, t, column, row)
	}
}

func appendObject(dst []byte, fields []Field, column func(int) arrow.Array, row int) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendString(dst, f.Name), ':')
		dst = appendValue(dst, f.Type, column(i), row)
	}
	return append(dst, '}')
}

func appendValue(dst []byte, t Type, column arrow.Array, row int) []byte {
	switch {
	case column.IsNull(row):
		return append(dst, "null"...)
	case t.Kind == String:
		return appendString(dst, column.(*array.String).Value(row))
	case t.Kind == Struct:
		return appendObject(dst, t.Fields, column.(*array.Struct).Field, row)
	case t.Kind == List:
		return appendList(dst, t, column.(*array.List), row)
	case t.Kind == Map:
		return appendMap(dst, t, column.(*array.Map), row)
	case isLiteral(column, row):
		return appendScalar(dst, t, column, row)
	default:
		dst = append(dst, '"')
		dst = appendScalar(dst, t, column, row)
		return append(dst, '"')
	}
}

func appendList(dst []byte, t Type, list *array.List, row int) []byte {
	dst = append(dst, '[')
	start, end := list.ValueOffsets(row)
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		dst = appendValue(dst, t.Fields[0].Type, list.ListValues(), int(i))
	}
	return append(dst, ']')
}

func appendMap(dst []byte, t Type, m *array.Map, row int) []byte {
	dst = append(dst, '{')
	start, end := m.ValueOffsets(row)
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		keyStart := len(dst)
		dst = appendValue(dst, t.Fields[0].Type, m.Keys(), int(i))
		if dst[keyStart] != '"' { // JSON's names must be strings
			dst = appendString(dst[:keyStart], string(dst[keyStart:]))
		}
		dst = appendValue(append(dst, ':'), t.Fields[1].Type, m.Items(), int(i))
	}
	return append(dst, '}')
}

// isLiteral reports whether JSON can hold the value without quotes. It has no literal for NaN or an infinity.
func isLiteral(column arrow.Array, row int) bool {
	switch column := column.(type) {
	case *array.Boolean, *array.Int32, *array.Int64, *array.Decimal128:
		return true
	case *array.Float32:
		return math.Abs(float64(column.Value(row))) <= math.MaxFloat64
	case *array.Float64:
		return math.Abs(column.Value(row)) <= math.MaxFloat64
	default:
		return false
	}
}

// appendScalar appends a primitive other than a string. Its text needs no escapes.
func appendScalar(dst []byte, t Type, column arrow.Array, row int) []byte {
	switch column := column.(type) {
	case *array.Boolean:
		return strconv.AppendBool(dst, column.Value(row))
	case *array.Int32:
		return strconv.AppendInt(dst, int64(column.Value(row)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, column.Value(row), 10)
	case *array.Float32:
		return appendFloat(dst, float64(column.Value(row)), 32)
	case *array.Float64:
		return appendFloat(dst, column.Value(row), 64)
	case *array.Decimal128:
		return appendDecimal(dst, column.Value(row), t.Scale)
	case *array.Date32:
		return time.Unix(int64(column.Value(row))*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
	case *array.Time64:
		return time.UnixMicro(int64(column.Value(row))).UTC().AppendFormat(dst, "15:04:05.000000")
	case *array.Timestamp:
		dst = time.UnixMicro(int64(column.Value(row))).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000")
		if t.Kind == TimestampTZ {
			dst = append(dst, 'Z')
		}
		return dst
	case *array.Binary:
		return base64.StdEncoding.AppendEncode(dst, column.Value(row))
	case *array.FixedSizeBinary:
		if t.Kind == UUID {
			return appendUUID(dst, column.Value(row))
		}
		return base64.StdEncoding.AppendEncode(dst, column.Value(row))
	}
	panic(fmt.Sprintf("rows: a %v column holds %v", t, column.DataType()))
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

func appendDecimal(dst []byte, unscaled decimal128.Num, scale int) []byte {
	digits, negative := strings.CutPrefix(unscaled.BigInt().String(), "-")
	if negative {
		dst = append(dst, '-')
	}
	if scale == 0 {
		return append(dst, digits...)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	dst = append(dst, digits[:point]...)
	dst = append(dst, '.')
	return append(dst, digits[point:]...)
}

func appendUUID(dst, id []byte) []byte {
	for _, width := range [...]int{4, 2, 2, 2} {
		dst = append(hex.AppendEncode(dst, id[:width]), '-')
		id = id[width:]
	}
	return hex.AppendEncode(dst, id)
}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	dst = appendEscaped(dst, s, true)
	return append(dst, '"')
}

// appendEscaped escapes control characters and replaces bytes that are not UTF-8.
func appendEscaped(dst []byte, s string, inQuotes bool) []byte {
	for _, r := range s {
		switch {
		case inQuotes && (r == '"' || r == '\\'):
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case unicode.IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
