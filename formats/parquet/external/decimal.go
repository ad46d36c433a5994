package external

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	maxPrecision = 38
	// maxTextDigits bounds the decimals that arrive as text. Arrow's widest has 76.
	maxTextDigits = 1000
)

func decimalConversion(physical parquet.Type, logical schema.DecimalLogicalType) (conversion, error) {
	t := rows.Type{Kind: rows.Decimal, Precision: int(logical.Precision()), Scale: int(logical.Scale())}
	isInteger := physical == parquet.Types.Int32 || physical == parquet.Types.Int64
	switch {
	case t.Precision > maxTextDigits, t.Precision > maxPrecision && isInteger:
		return conversion{}, fmt.Errorf("a decimal of %d digits is not supported", t.Precision)
	case t.Precision > maxPrecision:
		return byValue(rows.Type{Kind: rows.String}, decimalAsText(t)), nil
	default:
		return conversion{t, func() decode.Converter { return checkedDecimals(physical, t) }}, nil
	}
}

// checkedDecimals refuses a value that has more digits than its type.
func checkedDecimals(physical parquet.Type, t rows.Type) decode.Converter {
	convert := decode.Decimals(physical, t)
	above := decimal128.GetScaleMultiplier(t.Precision)
	below := above.Negate()
	return func(stored encoding.Values) (encoding.Values, error) {
		decimals, err := convert(stored)
		for i, v := range arrow.GetData[decimal128.Num](decimals.Data) {
			if !v.Less(above) || !below.Less(v) {
				return decimals.Head(i), decode.ErrDigits(t)
			}
		}
		return decimals, err
	}
}

// decimalAsText reads big-endian two's complement of any length.
func decimalAsText(t rows.Type) appender[[]byte] {
	return func(to *columns.Column, stored []byte) error {
		if len(stored) > maxTextDigits {
			return decode.ErrDigits(t)
		}
		magnitude := new(big.Int).SetBytes(stored)
		sign := ""
		if len(stored) > 0 && stored[0] >= 0x80 {
			modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored)))
			magnitude.Sub(modulus, magnitude)
			sign = "-"
		}
		digits := magnitude.String()
		if t.Scale > 0 {
			digits = strings.Repeat("0", max(0, t.Scale+1-len(digits))) + digits
			point := len(digits) - t.Scale
			digits = digits[:point] + "." + digits[point:]
		}
		to.AppendString(sign + digits)
		return nil
	}
}
