package lake

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// SortKey is a row's values, encoded so that comparing the bytes compares the rows. Columns compare in
// turn: numbers and times by value, with NaN last, and strings by their bytes.
type SortKey struct {
	// head is the first 8 bytes of the encoding, which settle most comparisons, and tail is the rest.
	head uint64
	tail []byte
}

// Compare returns -1, 0 or 1.
func (k *SortKey) Compare(other *SortKey) int {
	if k.head != other.head {
		return cmp.Compare(k.head, other.head)
	}
	return bytes.Compare(k.tail, other.tail)
}

const (
	// Flipping signBit makes signed integers compare as unsigned ones.
	signBit = 1 << 63
	// tailBlockBytes is the usual size of the allocations that tails share.
	tailBlockBytes = 64 << 10
)

// SortKeys appends the key of each row of primitive columns. A null sorts as whatever its slot holds.
func SortKeys(keys []SortKey, columns []arrow.Array) []SortKey {
	count := columns[0].Len()
	keys = slices.Grow(keys, count)
	if integer := Integers(columns[0]); integer != nil && len(columns) == 1 {
		for row := range count {
			keys = append(keys, SortKey{head: uint64(integer(row)) ^ signBit})
		}
		return keys
	}
	appenders := make([]ValueAppender, len(columns))
	for i, column := range columns {
		appenders[i] = orderedAppender(column)
	}
	var encoded, tails []byte
	for row := range count {
		encoded = encoded[:0]
		for _, appendValue := range appenders {
			encoded = appendValue(encoded, row)
		}
		// No encoding is a prefix of another, so padding with zeros keeps the order.
		var head [8]byte
		headBytes := copy(head[:], encoded)
		tail := encoded[headBytes:]
		if len(tail) > cap(tails)-len(tails) {
			expected := min(len(tail)*(count-row), tailBlockBytes)
			tails = make([]byte, 0, max(len(tail), expected))
		}
		tails = append(tails, tail...)
		keys = append(keys, SortKey{binary.BigEndian.Uint64(head[:]), tails[len(tails)-len(tail):]})
	}
	return keys
}

// orderedAppender returns an encoder whose bytes sort as the values do.
func orderedAppender(column arrow.Array) ValueAppender {
	if integer := Integers(column); integer != nil {
		return func(dst []byte, row int) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(integer(row))^signBit)
		}
	}
	if text := Bytes(column); text != nil {
		return func(dst []byte, row int) []byte { return appendOrderedBytes(dst, text(row)) }
	}
	switch c := column.(type) {
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendOrderedFloat(dst, float64(c.Value(row))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendOrderedFloat(dst, c.Value(row)) }
	case *array.Decimal128:
		return func(dst []byte, row int) []byte {
			value := c.Value(row)
			dst = binary.BigEndian.AppendUint64(dst, uint64(value.HighBits())^signBit)
			return binary.BigEndian.AppendUint64(dst, value.LowBits())
		}
	}
	return nonNullAppender(column)
}

// appendOrderedBytes ends a value with the bytes 0 0. A zero inside the value becomes 0 1, which sorts after an end.
func appendOrderedBytes(dst, value []byte) []byte {
	for {
		before, after, found := bytes.Cut(value, []byte{0})
		dst = append(dst, before...)
		if !found {
			return append(dst, 0, 0)
		}
		dst = append(dst, 0, 1)
		value = after
	}
}

func appendOrderedFloat(dst []byte, value float64) []byte {
	bits := math.Float64bits(value)
	switch {
	case math.IsNaN(value):
		bits = math.MaxUint64
	case bits&signBit != 0:
		bits = ^bits
	default:
		bits |= signBit
	}
	return binary.BigEndian.AppendUint64(dst, bits)
}

// LastOfEachKey sorts picks, which are in source order, by their keys, and keeps
// the last of each key. keys[b] has the sort keys of batch b. The result overwrites picks.
func LastOfEachKey(keys [][]SortKey, picks []rows.Ref) []rows.Ref {
	items := make([]sortItem, len(picks))
	for i, p := range picks {
		items[i] = sortItem{keys[p.Batch][p.Row].head, p}
	}
	compareTails := func(a, b sortItem) int {
		return bytes.Compare(keys[a.Batch][a.Row].tail, keys[b.Batch][b.Row].tail)
	}
	// Rows of one key stay in source order.
	compare := func(a, b sortItem) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(compareTails(a, b), cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.Row, b.Row))
	}
	if len(items) < minRadixItems {
		slices.SortFunc(items, compare)
	} else {
		items = radixSort(items)
	}
	picks = picks[:0]
	for len(items) > 0 {
		// The radix sort went by heads alone, so each run of equal heads is still to be sorted.
		end := 1
		for end < len(items) && items[end].head == items[0].head {
			end++
		}
		if end > 1 {
			slices.SortFunc(items[:end], compare)
		}
		for i, item := range items[:end] {
			if i+1 == end || compareTails(item, items[i+1]) != 0 {
				picks = append(picks, item.Ref)
			}
		}
		items = items[end:]
	}
	return picks
}
