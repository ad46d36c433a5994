package decode

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/parquet/internal/encoding"
)

// validity says which slots of an array are not null.
type validity struct {
	count, valid int
	// flags has 1 or 0 for each slot. It may be left out where all slots are valid, or none is.
	flags []uint8
}

func (v validity) bitmap() (_ *arrowmemory.Buffer, nulls int) {
	switch v.valid {
	case v.count:
		return nil, 0
	case 0:
		return bufferOf(make([]byte, (v.count+7)/8)), v.count
	default:
		return bufferOf(packFlags(v.flags)), v.count - v.valid
	}
}

// packFlags turns bytes that are 1 or 0 into bits.
func packFlags(flags []uint8) []byte {
	// Multiplying by this moves the low bit of each of 8 bytes into the highest byte.
	const gather = 0x0102040810204080
	bits := make([]byte, (len(flags)+7)/8)
	whole := len(flags) / 8
	for i := range whole {
		bits[i] = byte((binary.LittleEndian.Uint64(flags[8*i:]) * gather) >> 56)
	}
	for i, flag := range flags[8*whole:] {
		bits[whole] |= flag << i
	}
	return bits
}

func bufferOf[T arrow.FixedWidthType](values []T) *arrowmemory.Buffer {
	return arrowmemory.NewBufferBytes(arrow.GetBytes(slices.Clip(values)))
}

// primitiveArray copies values into the valid slots of a new array.
func primitiveArray(t arrow.DataType, values encoding.Values, slots validity) arrow.ArrayData {
	bitmap, nulls := slots.bitmap()
	buffers := append(make([]*arrowmemory.Buffer, 0, 3), bitmap)
	switch {
	case values.Width == 0:
		buffers = append(buffers, bufferOf(spreadOffsets(values.Offsets, slots)), bufferOf(slices.Clone(values.Data)))
	case t.ID() == arrow.BOOL:
		buffers = append(buffers, bufferOf(packFlags(spread(values, slots))))
	default:
		buffers = append(buffers, bufferOf(spread(values, slots)))
	}
	return array.NewData(t, slots.count, buffers, nil, nulls, 0)
}

// spreadOffsets gives each null an empty range.
func spreadOffsets(offsets []int32, slots validity) []int32 {
	if slots.valid == slots.count {
		return slices.Clone(offsets)
	}
	out := make([]int32, slots.count+1)
	done := 0
	for i, flag := range slots.flags {
		done += int(flag)
		out[i+1] = offsets[done]
	}
	return out
}

// spread returns values of fixed width, with zeros in the null slots.
func spread(values encoding.Values, slots validity) []byte {
	if slots.valid == slots.count {
		return slices.Clone(values.Data)
	}
	width := values.Width
	out := make([]byte, slots.count*width)
	switch {
	case values.Count == 0:
	case width == 1:
		spreadWords(out, values.Data, slots.flags)
	case width == 4:
		spreadWords(arrow.GetData[uint32](out), arrow.GetData[uint32](values.Data), slots.flags)
	case width == 8:
		spreadWords(arrow.GetData[uint64](out), arrow.GetData[uint64](values.Data), slots.flags)
	default:
		rest := values.Data
		for i, flag := range slots.flags {
			if flag == 1 {
				rest = rest[copy(out[i*width:], rest[:width]):]
			}
		}
	}
	return out
}

// spreadWords masks instead of branching, because nulls are often unpredictable.
func spreadWords[T uint8 | uint32 | uint64](out, words []T, flags []uint8) {
	for slot, next := 0, 0; next < len(words); slot++ {
		flag := flags[slot]
		out[slot] = words[next] & -T(flag)
		next += int(flag)
	}
}
