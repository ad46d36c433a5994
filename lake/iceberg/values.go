package iceberg

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// valueAt returns a primitive value in the Go type that Parquet's statistics use.
func valueAt(column arrow.Array, row int) any {
	switch c := column.(type) {
	case *array.Boolean:
		return c.Value(row)
	case *array.Int32:
		return c.Value(row)
	case *array.Date32:
		return int32(c.Value(row))
	case *array.Float32:
		return c.Value(row)
	case *array.Float64:
		return c.Value(row)
	case *array.Decimal128:
		return c.Value(row)
	}
	if integer := lake.Integers(column); integer != nil {
		return integer(row)
	}
	return bytes.Clone(lake.Bytes(column)(row))
}

func literalOf(t rows.Type, value any) iceberg.Literal {
	switch t.Kind {
	case rows.Boolean:
		return iceberg.BoolLiteral(value.(bool))
	case rows.Int:
		return iceberg.Int32Literal(value.(int32))
	case rows.Long:
		return iceberg.Int64Literal(value.(int64))
	case rows.Float:
		return iceberg.Float32Literal(value.(float32))
	case rows.Double:
		return iceberg.Float64Literal(value.(float64))
	case rows.Decimal:
		return iceberg.DecimalLiteral{Val: value.(decimal128.Num), Scale: t.Scale}
	case rows.Date:
		return iceberg.DateLiteral(value.(int32))
	case rows.Time:
		return iceberg.TimeLiteral(value.(int64))
	case rows.Timestamp, rows.TimestampTZ:
		return iceberg.TimestampLiteral(value.(int64))
	case rows.String:
		return iceberg.StringLiteral(value.([]byte))
	case rows.UUID:
		return iceberg.UUIDLiteral(value.([]byte))
	case rows.Fixed:
		return iceberg.FixedLiteral(value.([]byte))
	default:
		// Never nil, which a manifest would take for null.
		return iceberg.BinaryLiteral(append([]byte{}, value.([]byte)...))
	}
}

// boundLength is how many characters or bytes of a value a manifest keeps.
const boundLength = 64

// shortBounds cuts a column's bounds to boundLength. The upper one is nil when
// no short value is above the maximum.
func shortBounds(kind rows.Kind, lower, upper []byte) ([]byte, []byte) {
	switch kind {
	case rows.String:
		return firstRunes(lower, boundLength), textAbove(upper)
	case rows.Binary:
		return lower[:min(len(lower), boundLength)], bytesAbove(upper)
	default:
		return lower, upper
	}
}

func textAbove(text []byte) []byte {
	prefix := firstRunes(text, boundLength)
	if len(prefix) == len(text) {
		return text
	}
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(bytes.Clone(prefix), last+1)
		}
	}
	return nil
}

func bytesAbove(value []byte) []byte {
	if len(value) <= boundLength {
		return value
	}
	for end := boundLength - 1; end >= 0; end-- {
		if value[end] < 0xff {
			return append(bytes.Clone(value[:end]), value[end]+1)
		}
	}
	return nil
}
