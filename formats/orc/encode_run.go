package orc

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// The commonest types are checked and encoded a run at a time, since choosing by type costs more than a value does.

// minRun is the length from which that pays.
const minRun = 16

// addRun does what addValue does for each of a run of values without nulls, and reports whether it knows their type.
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
	e.present.addSet(to - from)
	return true
}

func (e *encoder) addInts(values []int64) {
	least, most, sum, wrapped := values[0], values[0], e.stripe.sum, int64(0)
	for _, v := range values {
		total := sum + v
		least, most, sum, wrapped = min(least, v), max(most, v), total, wrapped|(sum^total)&(v^total)
	}
	e.stripe.addInts(least, most, 0)
	e.stripe.sum, e.stripe.overflow, e.stripe.count = sum, e.stripe.overflow || wrapped < 0, e.stripe.count+int64(len(values))
	for w := &e.ints; len(values) > 0; {
		n := min(len(values), maxIntRun-len(w.pending))
		if w.pending, values = append(w.pending, values[:n]...), values[n:]; len(w.pending) == maxIntRun {
			w.flush()
		}
	}
}

func (e *encoder) addBooleans(column *array.Boolean, from, to int) {
	bitmap, offset, w := column.Data().Buffers()[1].Bytes(), column.Data().Offset(), &e.bits
	for i := offset + from; i < offset+to; i++ {
		bit := bitmap[i/8] >> (i % 8) & 1
		w.bits, e.stripe.sum = w.bits|bit<<7>>w.used, e.stripe.sum+int64(bit)
		if w.used++; w.used == 8 {
			w.bytes.add(w.bits)
			w.bits, w.used = 0, 0
		}
	}
	e.stripe.count += int64(to - from)
}

func (e *encoder) addDoubles(values []float64) {
	e.data.write(arrow.Float64Traits.CastToBytes(values))
	s := &e.stripe
	for _, v := range values {
		// The bounds of a stripe without values are equal, and no number is between NaNs.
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
	most, direct := least, e.dictionary == nil
	if direct {
		e.data.write(text[offsets[0]:offsets[len(offsets)-1]])
	}
	for i, end := range offsets[1:] {
		value := text[offsets[i]:end]
		switch {
		case direct:
			e.second.add(int64(len(value)))
		case e.addIfRecent(value):
			continue // the stripe's bounds have it
		}
		if before(value, least) {
			least = value
		} else if before(most, value) {
			most = value
		}
	}
	e.stripe.addTexts(least, most)
	e.stripe.sum += int64(offsets[len(offsets)-1] - offsets[0])
	e.stripe.count += int64(len(offsets) - 1)
}

// before saves the call where the first bytes differ.
func before(a, b []byte) bool {
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		return a[0] < b[0]
	}
	return bytes.Compare(a, b) < 0
}

func (w *bitWriter) addSet(count int) {
	for ; count > 0 && w.used != 0; count-- {
		w.add(true)
	}
	for ; count >= 8; count -= 8 {
		w.bytes.add(0xff)
	}
	for range count {
		w.add(true)
	}
}

// allUTF8 reports true only if every string of a run is valid: their joined text is, and none starts inside a character.
func allUTF8(column *array.String, from, to int) bool {
	if to-from < minRun {
		return false
	}
	offsets, text := column.ValueOffsets()[from:to+1], textOf(column)
	end := offsets[len(offsets)-1]
	for _, start := range offsets {
		if start < end && !utf8.RuneStart(text[start]) {
			return false
		}
	}
	return utf8.Valid(text[offsets[0]:end])
}
