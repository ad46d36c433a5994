package orc

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/rows/columns"
)

// decimal decodes unscaled values, each with its own scale, and brings them to the column's scale.
func (d *decoder) decimal(t Type, id int, to *columns.Column) func() {
	in := d.stream(id, streamData)
	// The specification's table calls the scales unsigned, but every writer signs them.
	scales := d.integers(id, streamSecondary, true)
	return func() {
		stored := readDecimal(in)
		scale := scales.next()
		v, ok := rescale(stored, scale, t)
		if !ok {
			d.fail(fmt.Errorf("%ve%d does not fit %v", stored.BigInt(), -scale, t))
		}
		to.AppendDecimal(v)
	}
}

// readDecimal reads a zigzag varint of up to 128 bits.
func readDecimal(in *input) decimal128.Num {
	var high, low uint64
	for shift := 0; ; shift += 7 {
		b := in.byte()
		if shift == 126 && b > 3 {
			in.fail(errors.New("a decimal has more than 38 digits"))
			return decimal128.Num{}
		}
		bits := uint64(b & 0x7f)
		if shift < 64 {
			low |= bits << shift
			high |= bits >> (64 - shift)
		} else {
			high |= bits << (shift - 64)
		}
		if b < 0x80 {
			sign := -(low & 1)
			return decimal128.New(int64((high>>1)^sign), (low>>1|high<<63)^sign)
		}
	}
}

// appendDecimal is the inverse of readDecimal.
func appendDecimal(to []byte, v decimal128.Num) []byte {
	sign := uint64(v.HighBits() >> 63)
	high := (uint64(v.HighBits())<<1 | v.LowBits()>>63) ^ sign
	low := (v.LowBits() << 1) ^ sign
	for high != 0 || low >= 0x80 {
		to = append(to, byte(low)|0x80)
		low = low>>7 | high<<57
		high >>= 7
	}
	return append(to, byte(low))
}

// fits reports whether an unscaled value has at most this many digits.
func fits(v decimal128.Num, digits int) bool {
	limit := decimal128.GetScaleMultiplier(digits)
	return v.Less(limit) && limit.Negate().Less(v)
}

// rescale brings a value to the column's scale, unless that would lose a digit.
// Hive drops trailing zeros, so scales differ from value to value.
func rescale(v decimal128.Num, scale int64, t Type) (decimal128.Num, bool) {
	switch up := int64(t.Scale) - scale; {
	case up == 0 || v.Sign() == 0:
		return v, fits(v, t.Precision)
	case up > int64(t.Precision) || up < -maxPrecision:
		return v, false
	case up > 0:
		return v.Mul(decimal128.GetScaleMultiplier(int(up))), fits(v, t.Precision-int(up))
	case !fits(v, maxPrecision):
		return v, false
	default:
		quotient, remainder := v.Div(decimal128.GetScaleMultiplier(int(-up)))
		return quotient, remainder.Sign() == 0 && fits(quotient, t.Precision)
	}
}
