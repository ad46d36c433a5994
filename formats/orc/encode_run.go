package orc

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// The commonest types are checked and encoded a run at a time, because the switch on the type costs more than a value.
// A run here is a range of values without nulls.

// minRun is the shortest run that is faster to handle whole than value by value.
const minRun = 16

// addRun does what addPresent does. It reports false, having done nothing, for a short run or another type.
func (e *encoder) addRun(column arrow.Array, from, to int) bool {
	if to-from < minRun || e.t.Kind == Char {
		return false
	}
	switch column := column.(type) {
	case *array.Int64:
		if e.t.Kind == TinyInt {
			return false
		}
		e.addInts(column.Int64Values()[from:to])
	case *array.Boolean:
		e.addBooleans(column, from, to)
	case *array.Float64:
		e.addDoubles(column.Float64Values()[from:to])
	case *array.String:
		e.addStrings(column.ValueOffsets()[from:to+1], textOf(column))
	default:
		return false
	}
	e.present.addOnes(to - from)
	return true
}

func (e *encoder) addInts(values []int64) {
	least, most := values[0], values[0]
	sum := e.stripe.sum
	var overflows int64 // its sign bit is set once a sum has overflowed
	for _, v := range values {
		least = min(least, v)
		most = max(most, v)
		total := sum + v
		overflows |= (sum ^ total) & (v ^ total)
		sum = total
	}
	e.stripe.addInts(least, most, 0)
	e.stripe.sum = sum
	e.stripe.overflow = e.stripe.overflow || overflows < 0
	e.stripe.count += int64(len(values))
	e.ints.addAll(values)
}

// addBooleans is bitWriter.add without a branch on the values.
func (e *encoder) addBooleans(column *array.Boolean, from, to int) {
	bitmap := column.Data().Buffers()[1].Bytes()
	offset := column.Data().Offset()
	w := &e.bits
	for i := offset + from; i < offset+to; i++ {
		bit := (bitmap[i/8] >> (i % 8)) & 1
		e.stripe.sum += int64(bit)
		w.bits |= (bit << 7) >> w.used
		w.used++
		if w.used == 8 {
			w.finishByte()
		}
	}
	e.stripe.count += int64(to - from)
}

func (e *encoder) addDoubles(values []float64) {
	e.data.write(arrow.Float64Traits.CastToBytes(values))
	s := &e.stripe
	for _, v := range values {
		// A value strictly between the bounds changes only the sum. That cannot be the first value, for which the
		// bounds are equal, nor can it be or follow a NaN.
		if s.minFloat < v && v < s.maxFloat {
			s.sumFloat += v
		} else {
			s.addFloats(v, v, v)
		}
		s.count++
	}
}

// textOf returns the bytes that a column's offsets point into.
func textOf(column *array.String) []byte {
	if buffer := column.Data().Buffers()[2]; buffer != nil {
		return buffer.Bytes()
	}
	return nil
}

func (e *encoder) addStrings(offsets []int32, text []byte) {
	least := text[offsets[0]:offsets[1]]
	most := least
	direct := e.dictionary == nil
	if direct {
		e.data.write(text[offsets[0]:offsets[len(offsets)-1]])
	}
	for i, end := range offsets[1:] {
		value := text[offsets[i]:end]
		if direct {
			e.secondary.add(int64(len(value)))
		} else if isRepeat := e.addTextCached(value); isRepeat {
			continue // the stripe's bounds already cover it
		}
		if lessBytes(value, least) {
			least = value
		} else if lessBytes(most, value) {
			most = value
		}
	}
	e.stripe.addTexts(least, most)
	e.stripe.sum += int64(offsets[len(offsets)-1] - offsets[0])
	e.stripe.count += int64(len(offsets) - 1)
}

// lessBytes saves the call of bytes.Compare where the first bytes differ.
func lessBytes(a, b []byte) bool {
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		return a[0] < b[0]
	}
	return bytes.Compare(a, b) < 0
}

// allUTF8 reports true only if every string of a range is valid: their joined text is, and none starts inside
// a character. It may report false for valid strings.
func allUTF8(column *array.String, from, to int) bool {
	if to-from < minRun {
		return false
	}
	offsets := column.ValueOffsets()[from : to+1]
	text := textOf(column)
	end := offsets[len(offsets)-1]
	for _, start := range offsets {
		if start < end && !utf8.RuneStart(text[start]) {
			return false
		}
	}
	return utf8.Valid(text[offsets[0]:end])
}
