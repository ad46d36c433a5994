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
		for _, v := range column.Int64Values()[from:to] {
			e.addInt(v)
			e.stripe.count++
		}
	case *array.Float64:
		values := column.Float64Values()[from:to]
		e.data.write(arrow.Float64Traits.CastToBytes(values))
		for _, v := range values {
			e.stripe.addFloats(v, v, v)
			e.stripe.count++
		}
	case *array.String:
		e.addStrings(column.ValueOffsets()[from:to+1], textOf(column))
	default:
		return false
	}
	e.present.addSet(to - from)
	return true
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
		if direct {
			e.second.add(int64(len(value)))
		} else {
			e.addText(value)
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
