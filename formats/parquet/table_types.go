package parquet

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

const (
	microsPerMilli      = 1000
	maxDecimalPrecision = 38
	uuidBytes           = 16
)

// unannotatedKinds are the kinds of the physical types. INT96 has none, since it holds nanoseconds.
var unannotatedKinds = map[arrowparquet.Type]rows.Kind{
	arrowparquet.Types.Boolean:           rows.Boolean,
	arrowparquet.Types.Int32:             rows.Int,
	arrowparquet.Types.Int64:             rows.Long,
	arrowparquet.Types.Float:             rows.Float,
	arrowparquet.Types.Double:            rows.Double,
	arrowparquet.Types.ByteArray:         rows.Binary,
	arrowparquet.Types.FixedLenByteArray: rows.Fixed,
}

// tableType returns the type of a table's column that holds a leaf's values exactly.
func tableType(leaf *decode.Field, wanted rows.Type) (rows.Type, error) {
	node := leaf.Primitive
	t := rows.Type{Kind: tableKind(node)}
	switch {
	case t.Kind == 0:
		return t, fmt.Errorf("column %s is stored as %v (%v), which is not a table's type",
			leaf.Name, node.PhysicalType(), node.LogicalType())
	case t.Kind == rows.Decimal:
		t.Precision = int(node.DecimalMetadata().Precision)
		t.Scale = int(node.DecimalMetadata().Scale)
	case t.Kind == rows.Fixed && wanted.Kind == rows.UUID && node.TypeLength() == uuidBytes:
		t.Kind = rows.UUID // not every writer annotates a UUID
	case t.Kind == rows.Fixed:
		t.Length = node.TypeLength()
	}
	return t, nil
}

// tableKind returns 0 for a type that no table has.
func tableKind(node *schema.PrimitiveNode) rows.Kind {
	unannotated := unannotatedKinds[node.PhysicalType()]
	switch logical := node.LogicalType().(type) {
	case schema.NoLogicalType, schema.EnumLogicalType, schema.JSONLogicalType, schema.BSONLogicalType,
		schema.IntervalLogicalType:
		return unannotated
	case schema.StringLogicalType:
		return rows.String
	case schema.UUIDLogicalType:
		return rows.UUID
	case schema.DateLogicalType:
		return rows.Date
	case schema.IntLogicalType:
		if logical.IsSigned() {
			return unannotated
		}
	case schema.DecimalLogicalType:
		if logical.Precision() <= maxDecimalPrecision {
			return rows.Decimal
		}
	case schema.TimeLogicalType:
		if logical.TimeUnit() != schema.TimeUnitNanos {
			return rows.Time
		}
	case schema.TimestampLogicalType:
		if logical.TimeUnit() == schema.TimeUnitNanos {
			return 0
		}
		if logical.IsAdjustedToUTC() {
			return rows.TimestampTZ
		}
		return rows.Timestamp
	}
	return 0
}

// converterOf returns the converter from a leaf to its tableType, or nil if it needs none.
func converterOf(leaf *decode.Field, t rows.Type) decode.Converter {
	physical := leaf.Primitive.PhysicalType()
	timed, isTimed := leaf.Primitive.LogicalType().(interface{ TimeUnit() schema.TimeUnitType })
	switch {
	case t.Kind == rows.Decimal:
		return decode.Decimals(physical, t)
	case !isTimed || timed.TimeUnit() != schema.TimeUnitMillis:
		return nil
	case physical == arrowparquet.Types.Int32:
		return millisToMicros[int32]()
	default:
		return millisToMicros[int64]()
	}
}

func millisToMicros[T int32 | int64]() decode.Converter {
	var out encoding.Values
	return func(stored encoding.Values) (encoding.Values, error) {
		out.Reset(arrow.Int64SizeBytes)
		micros := arrow.GetData[int64](out.Extend(stored.Count))
		for i, millis := range arrow.GetData[T](stored.Data) {
			micros[i] = int64(millis) * microsPerMilli
		}
		return out, nil
	}
}
