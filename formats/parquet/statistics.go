package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

// bounds are the least and greatest of a leaf's values, in their plain bytes. NaN is neither.
type bounds struct {
	known    bool
	min, max []byte
}

func (b *bounds) add(l *leaf, v encoding.Values) {
	least, greatest := -1, -1
	switch l.physical {
	case typeInt32:
		least, greatest = extremes(arrow.GetData[int32](v.Data))
	case typeInt64:
		least, greatest = extremes(arrow.GetData[int64](v.Data))
	case typeFloat:
		least, greatest = extremes(arrow.GetData[float32](v.Data))
	case typeDouble:
		least, greatest = extremes(arrow.GetData[float64](v.Data))
	case typeInt96: // it has no defined order
	case typeBoolean:
		least, greatest = extremes(v.Data)
	default:
		if v.Count > 0 {
			least, greatest = l.extremeBytes(v)
		}
	}
	if least >= 0 {
		b.widen(l, bounds{true, truncated(v.At(least)), truncated(v.At(greatest))})
	}
}

// truncated cuts a long value, between characters if it is text. What remains exceeds maxStatisticBytes,
// so a cut value never reaches a footer as a false bound.
func truncated(value []byte) []byte {
	end := 2 * maxStatisticBytes
	if len(value) <= end {
		return value
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(value[end]); back++ {
		end--
	}
	return value[:end]
}

// widen makes the bounds cover another pair, which it copies.
func (b *bounds) widen(l *leaf, other bounds) {
	if !other.known {
		return
	}
	if !b.known || l.less(other.min, b.min) {
		b.min = append(b.min[:0], other.min...)
	}
	if !b.known || l.less(b.max, other.max) {
		b.max = append(b.max[:0], other.max...)
	}
	b.known = true
}

// extremes returns the positions of the least and the greatest number, or -1.
func extremes[T uint8 | int32 | int64 | float32 | float64](numbers []T) (least, greatest int) {
	for least < len(numbers) && math.IsNaN(float64(numbers[least])) {
		least++
	}
	if least == len(numbers) {
		return -1, -1
	}
	greatest = least
	low, high := numbers[least], numbers[least]
	for i, n := range numbers {
		if n < low {
			low, least = n, i
		} else if n > high {
			high, greatest = n, i
		}
	}
	return least, greatest
}

// extremeBytes is extremes for byte arrays. Most values are ruled out by their first 8 bytes alone.
func (l *leaf) extremeBytes(v encoding.Values) (least, greatest int) {
	low, high := v.At(0), v.At(0)
	signed := l.field().Type.Kind == rows.Decimal
	lowPrefix, highPrefix := prefixOf(low), prefixOf(high)
	for i := 1; i < v.Count; i++ {
		value := v.At(i)
		prefix := prefixOf(value)
		if !signed && lowPrefix < prefix && prefix < highPrefix {
			continue
		}
		if lessBytes(value, low, signed) {
			low, lowPrefix, least = value, prefix, i
		} else if lessBytes(high, value, signed) {
			high, highPrefix, greatest = value, prefix, i
		}
	}
	return least, greatest
}

// prefixOf returns the first 8 bytes, padded with zeros, as a number that sorts as they do.
func prefixOf(value []byte) uint64 {
	var padded [8]byte
	if len(value) >= len(padded) {
		return binary.BigEndian.Uint64(value)
	}
	copy(padded[:], value)
	return binary.BigEndian.Uint64(padded[:])
}

// lessBytes compares text or, if signed, big-endian decimals of one width.
func lessBytes(a, b []byte, signed bool) bool {
	if signed && a[0] != b[0] {
		return int8(a[0]) < int8(b[0])
	}
	return bytes.Compare(a, b) < 0
}

func (l *leaf) less(a, b []byte) bool {
	switch l.physical {
	case typeInt32, typeInt64:
		return encoding.Integer(a) < encoding.Integer(b)
	case typeFloat, typeDouble:
		return floatOf(a) < floatOf(b)
	}
	return lessBytes(a, b, l.field().Type.Kind == rows.Decimal)
}

func floatOf(plain []byte) float64 {
	if len(plain) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(plain)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(plain))
}

// signZeroBounds makes a minimum of zero -0 and a maximum of zero +0, as the format asks.
func (b *bounds) signZeroBounds(l *leaf) {
	if !b.known || (l.physical != typeFloat && l.physical != typeDouble) {
		return
	}
	if floatOf(b.min) == 0 {
		b.min[l.width-1] = 0x80
	}
	if floatOf(b.max) == 0 {
		b.max[l.width-1] = 0
	}
}

func countNaNs(l *leaf, v encoding.Values) (count int64) {
	switch l.physical {
	case typeFloat:
		return countNaNsOf(arrow.GetData[float32](v.Data))
	case typeDouble:
		return countNaNsOf(arrow.GetData[float64](v.Data))
	}
	return 0
}

func countNaNsOf[T float32 | float64](numbers []T) (count int64) {
	for _, n := range numbers {
		if math.IsNaN(float64(n)) {
			count++
		}
	}
	return count
}

// summaryValue returns a bound in the type that ColumnSummary gives it.
func (l *leaf) summaryValue(plain []byte) any {
	isDecimal := l.field().Type.Kind == rows.Decimal
	switch {
	case l.form.Millis:
		return encoding.Integer(plain) * microsPerMilli
	case isDecimal && l.physical == typeFixed:
		sign := byte(int8(plain[0]) >> 7)
		wide := append(bytes.Repeat([]byte{sign}, arrow.Decimal128SizeBytes-len(plain)), plain...)
		return decimal128.New(int64(binary.BigEndian.Uint64(wide)), binary.BigEndian.Uint64(wide[8:]))
	case isDecimal:
		return decimal128.FromI64(encoding.Integer(plain))
	}
	switch l.physical {
	case typeBoolean:
		return plain[0] != 0
	case typeInt32:
		return int32(encoding.Integer(plain))
	case typeInt64:
		return encoding.Integer(plain)
	case typeFloat:
		return float32(floatOf(plain))
	case typeDouble:
		return floatOf(plain)
	}
	return plain
}
