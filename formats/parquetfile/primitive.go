package parquetfile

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

	"lakefeed/formats/columns"
	"lakefeed/formats/nanos"
	"lakefeed/formats/rows"
)

const (
	maxPrecision = 38
	// maxTextDigits bounds the decimals that arrive as text. Arrow's widest has 76.
	maxTextDigits = 1000
	secondsPerDay = 24 * 60 * 60
	julian1970    = 2440588
)

// primitive returns the type of a column's values, and how to read them.
func primitive(node *schema.PrimitiveNode, policy nanos.Policy) (rows.Type, opener, error) {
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
		t, open := integer[int32](node, rows.Int, policy)
		return t, open, nil
	case parquet.Types.Int64:
		t, open := integer[int64](node, rows.Long, policy)
		return t, open, nil
	case parquet.Types.Int96:
		return policy.Type(rows.Timestamp), values(func(to *columns.Column, v parquet.Int96) error {
			seconds, nanoseconds := splitInt96(v)
			return policy.Append(to, rows.Timestamp, seconds, nanoseconds)
		}), nil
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

func integer[T int32 | int64](node *schema.PrimitiveNode, kind rows.Kind, policy nanos.Policy) (rows.Type, opener) {
	switch logical := node.LogicalType().(type) {
	case schema.DateLogicalType:
		kind = rows.Date
	case schema.DecimalLogicalType:
		t := decimalType(logical)
		return t, values(func(to *columns.Column, v T) error { return appendDecimal(to, t, decimal128.FromI64(int64(v))) })
	case schema.TimeLogicalType:
		return temporal[T](rows.Time, logical.TimeUnit(), policy)
	case schema.TimestampLogicalType:
		if logical.IsAdjustedToUTC() {
			return temporal[T](rows.TimestampTZ, logical.TimeUnit(), policy)
		}
		return temporal[T](rows.Timestamp, logical.TimeUnit(), policy)
	case schema.IntLogicalType:
		if !logical.IsSigned() && logical.BitWidth() == 32 {
			return rows.Type{Kind: rows.Long}, values(func(to *columns.Column, v T) error {
				to.AppendInt(int64(uint32(v)))
				return nil
			})
		}
		if !logical.IsSigned() && logical.BitWidth() == 64 {
			return rows.Type{Kind: rows.Decimal, Precision: 20}, values(func(to *columns.Column, v T) error {
				to.AppendDecimal(decimal128.FromU64(uint64(v)))
				return nil
			})
		}
	}
	return rows.Type{Kind: kind}, runsOfValues(func(to *columns.Column, v T) error {
		to.AppendInt(int64(v))
		return nil
	}, appendInts)
}

func temporal[T int32 | int64](kind rows.Kind, unit schema.TimeUnitType, policy nanos.Policy) (rows.Type, opener) {
	perSecond := int64(1e9)
	switch unit {
	case schema.TimeUnitMillis:
		perSecond, policy = 1e3, nanos.Refuse
	case schema.TimeUnitMicros:
		perSecond, policy = 1e6, nanos.Refuse
	}
	tick := 1e9 / perSecond
	return policy.Type(kind), values(func(to *columns.Column, v T) error {
		n := int64(v)
		if kind == rows.Time && (n < 0 || n > secondsPerDay*perSecond) {
			return fmt.Errorf("%d is not a time of day", n)
		}
		if unit == schema.TimeUnitMicros {
			to.AppendInt(n)
			return nil
		}
		return policy.Append(to, kind, n/perSecond, n%perSecond*tick)
	})
}

// splitInt96 reads nanoseconds of the day and a Julian day number. Seconds, unlike
// 64-bit nanoseconds, reach the years 1 and 9999 that warehouses use as markers.
func splitInt96(v parquet.Int96) (seconds, nanoseconds int64) {
	nanoseconds = int64(binary.LittleEndian.Uint64(v[:8]))
	day := int64(int32(binary.LittleEndian.Uint32(v[8:])))
	if day < 0 {
		// Spark's microseconds wrap around near their limit, and wrap back when it reads them.
		micros := (day-julian1970)*secondsPerDay*1e6 + nanoseconds/1000
		return micros / 1e6, micros%1e6*1000 + nanoseconds%1000
	}
	return (day - julian1970) * secondsPerDay, nanoseconds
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
