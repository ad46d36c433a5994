package iceberg

import (
	"bytes"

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

// literalOf converts a value of the Go type that valueAt gives.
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
		return lake.FirstRunes(lower, boundLength), upperTextBound(upper)
	case rows.Binary:
		return lower[:min(len(lower), boundLength)], upperBytesBound(upper)
	default:
		return lower, upper
	}
}

func upperTextBound(text []byte) []byte {
	prefix := lake.FirstRunes(text, boundLength)
	if len(prefix) == len(text) {
		return text
	}
	return lake.TextAbove(prefix)
}

func upperBytesBound(value []byte) []byte {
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
