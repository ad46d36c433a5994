// Package scalars converts numbers and times between their written forms and their column values, and says when a
// conversion would lose a digit. The standard library's parsers round or cut off without saying so.
//
// Start at Number, for exact decimals of any size, and at Moment, for times.
package scalars

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// MaxPrecision is the most digits that a decimal column holds.
const MaxPrecision = 38

// Number is a decimal number of any size. It points into the text it was read from.
type Number struct {
	negative bool
	// The value is the digits of head and tail, which stood around the point,
	// times 10^exponent. Together they neither start nor end with a zero.
	head, tail []byte
	exponent   int
}

// ParseNumber reads digits with an optional sign, point and exponent.
func ParseNumber(text []byte) (n Number, ok bool) {
	n.negative, text = cutSign(text)
	n.head, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.tail, text = cutDigits(text[1:])
	}
	if n.Digits() == 0 {
		return n, false
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		negative, rest := cutSign(text[1:])
		var digits []byte
		digits, text = cutDigits(rest)
		if len(digits) == 0 {
			return n, false
		}
		for _, c := range digits {
			// The cap prevents an overflow. It changes no result, because no column holds such a number.
			n.exponent = min(n.exponent*10+int(c-'0'), 1<<40)
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	n.tail = bytes.TrimRight(n.tail, "0")
	n.exponent -= len(n.tail)
	if len(n.tail) == 0 {
		trimmed := bytes.TrimRight(n.head, "0")
		n.exponent += len(n.head) - len(trimmed)
		n.head = trimmed
	}
	n.head = bytes.TrimLeft(n.head, "0")
	if len(n.head) == 0 {
		n.tail = bytes.TrimLeft(n.tail, "0")
	}
	if n.Digits() == 0 {
		n.exponent = 0
	}
	return n, len(text) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// Digits counts the significant digits.
func (n Number) Digits() int { return len(n.head) + len(n.tail) }

// digit returns the i-th digit from the left, continuing with zeros.
func (n Number) digit(i int) uint64 {
	switch {
	case i < len(n.head):
		return uint64(n.head[i] - '0')
	case i < n.Digits():
		return uint64(n.tail[i-len(n.head)] - '0')
	}
	return 0
}

func (n Number) equal(other Number) bool {
	same := n.Digits() == other.Digits() && n.exponent == other.exponent
	for i := 0; same && i < n.Digits(); i++ {
		same = n.digit(i) == other.digit(i)
	}
	return same
}

// Decimal returns the unscaled value, if a decimal(precision, scale) holds the number exactly.
func (n Number) Decimal(precision, scale int) (decimal128.Num, bool) {
	v, exact, fits := n.floor(precision, scale)
	return v, exact && fits
}

// Floor returns the number times 10^scale, rounded down. exact says that no digit was lost, and fits that the result
// fits 64 bits.
func (n Number) Floor(scale int) (v int64, exact, fits bool) {
	wide, exact, fits := n.floor(19, scale)
	v = int64(wide.LowBits())
	return v, exact, fits && wide.HighBits() == (v>>63)
}

// floor returns the number times 10^scale, rounded down, if that has at most precision digits.
func (n Number) floor(precision, scale int) (v decimal128.Num, exact, fits bool) {
	if n.Digits() == 0 {
		return v, true, true
	}
	count := n.Digits() + n.exponent + scale
	if count > precision {
		return v, false, false
	}
	var high, low uint64
	for i := range count {
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, n.digit(i), 0)
		high, low = high*10+over+carry, sum
	}
	v = decimal128.New(int64(high), low)
	exact = count >= n.Digits()
	if n.negative {
		v = v.Negate()
		if !exact {
			v = v.Sub(decimal128.FromI64(1))
		}
	}
	return v, exact, true
}

// Rescale is a fast path of Number.Decimal for the number unscaled / 10^from. It gives up where the result needs more
// than 64 bits or a division, so after false the caller must still try Number.Decimal.
func Rescale(unscaled int64, from, precision, scale int) (decimal128.Num, bool) {
	if scale < from || scale-from > 18 {
		return decimal128.Num{}, false
	}
	v, ok := multiply(unscaled, int64(decimal128.GetScaleMultiplier(scale-from).LowBits()))
	wide := decimal128.FromI64(v)
	return wide, ok && wide.FitsInPrecision(int32(precision))
}

// multiply multiplies by a positive factor, unless that overflows.
func multiply(v, factor int64) (int64, bool) {
	return v * factor, factor == 1 || (math.MinInt64/factor <= v && v <= math.MaxInt64/factor)
}

// Signed reads a big-endian two's complement integer of 1 to 8 bytes.
func Signed(bigEndian []byte) int64 {
	v := int64(int8(bigEndian[0]))
	for _, b := range bigEndian[1:] {
		v = v<<8 | int64(b)
	}
	return v
}

const zeros = "0000000000000000000000000000000000000000000000000000000000000000"

// MaxZeros is the most zeros that AppendDecimal pads with. Beyond that it writes an exponent, so that a huge scale
// cannot make a huge text.
const MaxZeros = len(zeros)

// AppendDecimal writes out a big-endian two's complement integer of at least
// one byte, divided by 10^scale.
func AppendDecimal(dst, bigEndian []byte, scale int) []byte {
	var digits []byte
	if len(bigEndian) <= 8 {
		digits = strconv.AppendInt(make([]byte, 0, 20), Signed(bigEndian), 10)
	} else {
		v := new(big.Int).SetBytes(bigEndian)
		if bigEndian[0] >= 0x80 {
			v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
		}
		digits = v.Append(nil, 10)
	}
	negative, digits := cutSign(digits)
	if negative {
		dst = append(dst, '-')
	}
	switch whole := len(digits) - scale; {
	case -scale > MaxZeros || -whole > MaxZeros:
		dst = append(dst, digits...)
		dst = append(dst, 'E')
		return strconv.AppendInt(dst, int64(-scale), 10)
	case scale <= 0 && digits[0] == '0':
		return append(dst, '0')
	case scale <= 0:
		dst = append(dst, digits...)
		return append(dst, zeros[:-scale]...)
	case whole > 0:
		dst = append(dst, digits[:whole]...)
		dst = append(dst, '.')
		return append(dst, digits[whole:]...)
	default:
		dst = append(dst, "0."...)
		dst = append(dst, zeros[:-whole]...)
		return append(dst, digits...)
	}
}

// Extent counts the digits that the number needs before and after the point.
func (n Number) Extent() (whole, scale int) {
	return max(0, n.Digits()+n.exponent), max(0, -n.exponent)
}
