package external

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// conversionOf returns the type in which a leaf's values arrive, and how they get there.
func conversionOf(node *schema.PrimitiveNode, times timeSettings) (conversion, error) {
	switch node.PhysicalType() {
	case parquet.Types.Boolean:
		return asStored(rows.Boolean), nil
	case parquet.Types.Int32:
		return integerConversion(node, rows.Int, times)
	case parquet.Types.Int64:
		return integerConversion(node, rows.Long, times)
	case parquet.Types.Int96:
		return times.int96Conversion()
	case parquet.Types.Float:
		return asStored(rows.Float), nil
	case parquet.Types.Double:
		return asStored(rows.Double), nil
	case parquet.Types.ByteArray:
		return bytesConversion(node, rows.Type{Kind: rows.Binary})
	default:
		if node.TypeLength() > maxRowBytes {
			return conversion{}, fmt.Errorf("a value is larger than %d MiB: the file is corrupt", maxRowBytes>>20)
		}
		return bytesConversion(node, rows.Type{Kind: rows.Fixed, Length: node.TypeLength()})
	}
}

func asStored(kind rows.Kind) conversion { return conversion{to: rows.Type{Kind: kind}} }

// integerConversion takes the kind that the leaf has without an annotation.
func integerConversion(node *schema.PrimitiveNode, kind rows.Kind, times timeSettings) (conversion, error) {
	switch logical := node.LogicalType().(type) {
	case schema.NoLogicalType:
		return times.unannotatedConversion(kind)
	case schema.NullLogicalType:
		// A string converts to whichever type the column has in other files.
		return byValue(rows.Type{Kind: rows.String}, refuseValue), nil
	case schema.DateLogicalType:
		return times.dateConversion(), nil
	case schema.DecimalLogicalType:
		return decimalConversion(node.PhysicalType(), logical)
	case schema.TimeLogicalType:
		return times.countConversion(kind, rows.Time, unitsPerSecond(logical.TimeUnit()))
	case schema.TimestampLogicalType:
		if logical.IsAdjustedToUTC() {
			return times.countConversion(kind, rows.TimestampTZ, unitsPerSecond(logical.TimeUnit()))
		}
		return times.countConversion(kind, rows.Timestamp, unitsPerSecond(logical.TimeUnit()))
	case schema.IntLogicalType:
		if !logical.IsSigned() && logical.BitWidth() == 32 {
			return byInteger(rows.Type{Kind: rows.Long}, appendUint32), nil
		}
		if !logical.IsSigned() && logical.BitWidth() == 64 {
			return byInteger(rows.Type{Kind: rows.Decimal, Precision: 20}, appendUint64), nil
		}
	}
	return asStored(kind), nil
}

func refuseValue(*columns.Column, []byte) error {
	return errors.New("a column of the null type has a value: the file is corrupt")
}

func appendUint32(to *columns.Column, stored int64) error {
	to.AppendInt(int64(uint32(stored)))
	return nil
}

func appendUint64(to *columns.Column, stored int64) error {
	to.AppendDecimal(decimal128.FromU64(uint64(stored)))
	return nil
}

// bytesConversion takes the type that the leaf has without an annotation.
func bytesConversion(node *schema.PrimitiveNode, unannotated rows.Type) (conversion, error) {
	switch logical := node.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		return checked(rows.Type{Kind: rows.String}, checkUTF8), nil
	case schema.Float16LogicalType:
		return byValue(rows.Type{Kind: rows.Float}, appendFloat16), nil
	case schema.DecimalLogicalType:
		return decimalConversion(node.PhysicalType(), logical)
	case schema.UUIDLogicalType:
		return asStored(rows.UUID), nil
	default:
		return conversion{to: unannotated}, nil
	}
}

func checkUTF8(texts encoding.Values) (bad int, err error) {
	// Valid text that is cut only between characters is valid in each part.
	isValid := utf8.Valid(texts.Data)
	for _, start := range texts.Offsets {
		if int(start) < len(texts.Data) && !utf8.RuneStart(texts.Data[start]) {
			isValid = false
		}
	}
	if isValid {
		return 0, nil
	}
	for utf8.Valid(texts.At(bad)) {
		bad++
	}
	return bad, errors.New("a string is not valid UTF-8")
}

// appendFloat16 reads IEEE 754's half precision: a sign, 5 bits of exponent and 10 of fraction.
func appendFloat16(to *columns.Column, stored []byte) error {
	bits := binary.LittleEndian.Uint16(stored)
	exponent := int((bits >> 10) & 31)
	fraction := float64(bits & 1023)
	var magnitude float64
	switch {
	case exponent == 0:
		magnitude = math.Ldexp(fraction, -24)
	case exponent < 31:
		magnitude = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		magnitude = math.Inf(1)
	default:
		magnitude = math.NaN()
	}
	to.AppendFloat(math.Copysign(magnitude, float64(int16(bits))))
	return nil
}
