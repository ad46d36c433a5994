package external

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	maxPrecision = 38
	// maxTextDigits bounds the decimals that arrive as text. Arrow's widest has 76.
	maxTextDigits = 1000
)

// primitive returns the type of a column's values, and how to read them.
func primitive(node *schema.PrimitiveNode, how times) (rows.Type, opener, error) {
	switch node.PhysicalType() {
	case parquet.Types.Boolean:
		return rows.Type{Kind: rows.Boolean}, values(func(to *columns.Column, v bool) error {
			if v {
				to.AppendInt(1)
			} else {
				to.AppendInt(0)
			}
			return nil
		}), nil
	case parquet.Types.Int32:
		return integer[int32](node, rows.Int, how)
	case parquet.Types.Int64:
		return integer[int64](node, rows.Long, how)
	case parquet.Types.Int96:
		return int96Column(how)
	case parquet.Types.Float:
		return rows.Type{Kind: rows.Float}, runsOfValues(appendFloat[float32], appendFloats), nil
	case parquet.Types.Double:
		return rows.Type{Kind: rows.Double}, runsOfValues(appendFloat[float64], appendFloats), nil
	case parquet.Types.ByteArray:
		t, add, err := bytesOf(node, rows.Type{Kind: rows.Binary})
		if _, isText := node.LogicalType().(schema.StringLogicalType); isText {
			return t, runsOfValues(add, appendStrings), err
		}
		return t, values(add), err
	case parquet.Types.FixedLenByteArray:
		t, add, err := bytesOf(node, rows.Type{Kind: rows.Fixed, Length: node.TypeLength()})
		return t, fixedValues(add, node.TypeLength()), err
	default:
		return rows.Type{}, nil, errMetadata
	}
}

func appendFloat[T float32 | float64](to *columns.Column, v T) error {
	to.AppendFloat(float64(v))
	return nil
}

func integer[T int32 | int64](node *schema.PrimitiveNode, kind rows.Kind, how times) (rows.Type, opener, error) {
	switch logical := node.LogicalType().(type) {
	case schema.NoLogicalType:
		return bareColumn[T](kind, how)
	case schema.NullLogicalType:
		// A string converts to whichever type the column has in other files.
		return rows.Type{Kind: rows.String}, values(func(*columns.Column, T) error {
			return errors.New("a column of the null type has a value: the file is corrupt")
		}), nil
	case schema.DateLogicalType:
		return rows.Type{Kind: rows.Date}, dateColumn[T](how), nil
	case schema.DecimalLogicalType:
		t := decimalType(logical)
		return t, values(func(to *columns.Column, v T) error {
			return appendDecimal(to, t, decimal128.FromI64(int64(v)))
		}), nil
	case schema.TimeLogicalType:
		return countColumn[T](rows.Time, unitsPerSecond(logical.TimeUnit()), how)
	case schema.TimestampLogicalType:
		if logical.IsAdjustedToUTC() {
			return countColumn[T](rows.TimestampTZ, unitsPerSecond(logical.TimeUnit()), how)
		}
		return countColumn[T](rows.Timestamp, unitsPerSecond(logical.TimeUnit()), how)
	case schema.IntLogicalType:
		if !logical.IsSigned() && logical.BitWidth() == 32 {
			return rows.Type{Kind: rows.Long}, values(func(to *columns.Column, v T) error {
				to.AppendInt(int64(uint32(v)))
				return nil
			}), nil
		}
		if !logical.IsSigned() && logical.BitWidth() == 64 {
			return rows.Type{Kind: rows.Decimal, Precision: 20}, values(func(to *columns.Column, v T) error {
				to.AppendDecimal(decimal128.FromU64(uint64(v)))
				return nil
			}), nil
		}
	}
	return rows.Type{Kind: kind}, plainIntegers[T](), nil
}

func plainIntegers[T int32 | int64]() opener {
	return runsOfValues(func(to *columns.Column, v T) error {
		to.AppendInt(int64(v))
		return nil
	}, appendInts)
}

func bytesOf(node *schema.PrimitiveNode, t rows.Type) (rows.Type, appender[parquet.ByteArray], error) {
	if t.Length > maxRowBytes {
		return t, nil, errHugeRow
	}
	switch logical := node.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		return rows.Type{Kind: rows.String}, func(to *columns.Column, v parquet.ByteArray) error {
			if to.AppendBytes(v); !utf8.Valid(v) {
				return errors.New("a string is not valid UTF-8")
			}
			return nil
		}, nil
	case schema.Float16LogicalType:
		return rows.Type{Kind: rows.Float}, func(to *columns.Column, v parquet.ByteArray) error {
			return appendFloat(to, halfFloat(binary.LittleEndian.Uint16(v)))
		}, nil
	case schema.DecimalLogicalType:
		if t = decimalType(logical); t.Precision > maxTextDigits {
			return t, nil, fmt.Errorf("a decimal of %d digits is not supported", t.Precision)
		} else if t.Precision > maxPrecision {
			return rows.Type{Kind: rows.String}, func(to *columns.Column, v parquet.ByteArray) error { return appendWideDecimal(to, t, v) }, nil
		}
		return t, func(to *columns.Column, v parquet.ByteArray) error { return appendDecimalBytes(to, t, v) }, nil
	case schema.UUIDLogicalType:
		t = rows.Type{Kind: rows.UUID}
	}
	return t, func(to *columns.Column, v parquet.ByteArray) error {
		to.AppendBytes(v)
		return nil
	}, nil
}

func halfFloat(h uint16) float64 {
	exponent, fraction := int(h>>10&31), float64(h&1023)
	v := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		v = math.Inf(1)
	case exponent == 31:
		v = math.NaN()
	}
	return math.Copysign(v, float64(int16(h)))
}

func decimalType(logical schema.DecimalLogicalType) rows.Type {
	return rows.Type{Kind: rows.Decimal, Precision: int(logical.Precision()), Scale: int(logical.Scale())}
}

func appendDecimal(to *columns.Column, t rows.Type, v decimal128.Num) error {
	if limit := decimal128.GetScaleMultiplier(t.Precision); !v.Less(limit) || !limit.Negate().Less(v) {
		return errDigits(t)
	}
	to.AppendDecimal(v)
	return nil
}

func errDigits(t rows.Type) error { return fmt.Errorf("a value has too many digits for %v", t) }

// appendDecimalBytes reads big-endian two's complement of any length.
func appendDecimalBytes(to *columns.Column, t rows.Type, v []byte) error {
	var high int64
	if len(v) > 0 {
		high = int64(int8(v[0]) >> 7)
	}
	low := uint64(high)
	for _, b := range v {
		if high<<8>>8 != high {
			return errDigits(t)
		}
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	return appendDecimal(to, t, decimal128.New(high, low))
}

func appendWideDecimal(to *columns.Column, t rows.Type, v []byte) error {
	if len(v) > maxTextDigits {
		return errDigits(t)
	}
	n, sign := new(big.Int).SetBytes(v), ""
	if len(v) > 0 && v[0] >= 0x80 {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))), n), "-"
	}
	digits := n.String()
	if t.Scale > 0 {
		digits = strings.Repeat("0", max(0, t.Scale+1-len(digits))) + digits
		digits = digits[:len(digits)-t.Scale] + "." + digits[len(digits)-t.Scale:]
	}
	to.AppendString(sign + digits)
	return nil
}
