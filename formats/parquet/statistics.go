package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/rows"
)

// bounds are the least and greatest of a leaf's values, in their plain bytes. NaN is neither.
type bounds struct {
	known    bool
	min, max []byte
}

func (b *bounds) add(l *leaf, v values) {
	least, greatest := -1, -1
	switch l.physical {
	case typeInt32:
		least, greatest = extremes(arrow.GetData[int32](v.data))
	case typeInt64:
		least, greatest = extremes(arrow.GetData[int64](v.data))
	case typeFloat:
		least, greatest = extremes(arrow.GetData[float32](v.data))
	case typeDouble:
		least, greatest = extremes(arrow.GetData[float64](v.data))
	case typeInt96: // which has no order
	case typeBoolean:
		least, greatest = extremes(v.data)
	default:
		if v.count > 0 {
			least, greatest = l.extremeBytes(v)
		}
	}
	if least >= 0 {
		b.widen(l, bounds{true, startOf(v.at(least)), startOf(v.at(greatest))})
	}
}

// startOf cuts a long value, between characters if it is text. The rest is still too long for a footer.
func startOf(value []byte) []byte {
	end := 2 * maxStatisticBytes
	if len(value) <= end {
		return value
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(value[end]); back++ {
		end--
	}
	return value[:end]
}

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
	if greatest = least; least == len(numbers) {
		return -1, -1
	}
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

func (l *leaf) extremeBytes(v values) (least, greatest int) {
	low, high := v.at(0), v.at(0)
	signed := l.field().Type.Kind == rows.Decimal
	lowPrefix, highPrefix := prefixOf(low), prefixOf(high)
	for i := 1; i < v.count; i++ {
		value := v.at(i)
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

func lessBytes(a, b []byte, signed bool) bool {
	if signed && a[0] != b[0] {
		return int8(a[0]) < int8(b[0])
	}
	return bytes.Compare(a, b) < 0
}

func (l *leaf) less(a, b []byte) bool {
	switch l.physical {
	case typeInt32, typeInt64:
		return integerOf(a) < integerOf(b)
	case typeFloat, typeDouble:
		return floatOf(a) < floatOf(b)
	}
	return lessBytes(a, b, l.field().Type.Kind == rows.Decimal)
}

func integerOf(plain []byte) int64 {
	if len(plain) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(plain)))
	}
	return int64(binary.LittleEndian.Uint64(plain))
}

func floatOf(plain []byte) float64 {
	if len(plain) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(plain)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(plain))
}

// coverZeros makes a bound of zero take in both zeros, as the format asks.
func (b *bounds) coverZeros(l *leaf) {
	if !b.known || l.physical != typeFloat && l.physical != typeDouble {
		return
	}
	if floatOf(b.min) == 0 {
		b.min[l.width-1] = 0x80
	}
	if floatOf(b.max) == 0 {
		b.max[l.width-1] = 0
	}
}

func countNaNs(l *leaf, v values) (count int64) {
	switch l.physical {
	case typeFloat:
		return countNaNsOf(arrow.GetData[float32](v.data))
	case typeDouble:
		return countNaNsOf(arrow.GetData[float64](v.data))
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

// value returns a bound in the type that ColumnSummary gives it.
func (l *leaf) value(plain []byte) any {
	isDecimal := l.field().Type.Kind == rows.Decimal
	switch {
	case l.form.Millis:
		return integerOf(plain) * microsPerMilli
	case isDecimal && l.physical == typeFixed:
		wide := append(bytes.Repeat([]byte{byte(int8(plain[0]) >> 7)}, 16-len(plain)), plain...)
		return decimal128.New(int64(binary.BigEndian.Uint64(wide)), binary.BigEndian.Uint64(wide[8:]))
	case isDecimal:
		return decimal128.FromI64(integerOf(plain))
	}
	switch l.physical {
	case typeBoolean:
		return plain[0] != 0
	case typeInt32:
		return int32(integerOf(plain))
	case typeInt64:
		return integerOf(plain)
	case typeFloat:
		return float32(floatOf(plain))
	case typeDouble:
		return floatOf(plain)
	}
	return plain
}
