package columns

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
)

// Array copies the rows into an array that belongs to the garbage collector.
// It first pads a struct's short members with nulls, so it may change the column.
func (c *Column) Array(t rows.Type) arrow.Array { return array.MakeFromData(c.data(t.Arrow())) }

func (c *Column) data(t arrow.DataType) arrow.ArrayData {
	buffers := []*memory.Buffer{c.validity()}
	add := func(b []byte) { buffers = append(buffers, memory.NewBufferBytes(b)) }
	var children []arrow.ArrayData
	switch c.kind {
	case rows.Boolean:
		bits := make([]byte, (c.Len()+7)/8)
		for i, word := range c.words {
			bits[i/8] |= byte(word) << (i % 8)
		}
		add(bits)
	case rows.Int, rows.Date:
		add(c.int32s(0))
	case rows.Float:
		values := make([]float32, c.Len())
		for i, word := range c.words {
			values[i] = float32(math.Float64frombits(uint64(word)))
		}
		add(arrow.GetBytes(values))
	case rows.String, rows.Binary:
		add(c.offsets())
		add(slices.Clip(bytes.Clone(c.bytes)))
	case rows.Decimal, rows.UUID, rows.Fixed:
		add(slices.Clip(bytes.Clone(c.bytes)))
	case rows.Struct:
		for i := range c.Members {
			c.Members[i].PadNulls(c.Len())
		}
		children = c.memberData(t)
	case rows.List:
		add(c.offsets())
		children = c.memberData(t)
	case rows.Map:
		add(c.offsets())
		entry := t.(*arrow.MapType).Elem()
		children = []arrow.ArrayData{array.NewData(entry, c.end(), []*memory.Buffer{nil}, c.memberData(entry), 0, 0)}
	default:
		add(arrow.GetBytes(slices.Clip(slices.Clone(c.words))))
	}
	return array.NewData(t, c.Len(), buffers, children, len(c.nulls), 0)
}

func (c *Column) memberData(t arrow.DataType) []arrow.ArrayData {
	data := make([]arrow.ArrayData, len(c.Members))
	for i, field := range t.(arrow.NestedType).Fields() {
		data[i] = c.Members[i].data(field.Type)
	}
	return data
}

// offsets returns Arrow's offsets: a zero, and then where each row ends.
func (c *Column) offsets() []byte { return c.int32s(1) }

// int32s returns the words as 32-bit integers, after the given number of zeros.
func (c *Column) int32s(zeros int) []byte {
	values := make([]int32, zeros+c.Len())
	for i, word := range c.words {
		values[zeros+i] = int32(word)
	}
	return arrow.GetBytes(values)
}

func (c *Column) validity() *memory.Buffer {
	if len(c.nulls) == 0 {
		return nil
	}
	bits := make([]byte, (c.Len()+7)/8)
	if len(c.nulls) == c.Len() {
		return memory.NewBufferBytes(bits)
	}
	bitutil.SetBitsTo(bits, 0, int64(c.Len()), true)
	for _, row := range c.nulls {
		bitutil.ClearBit(bits, int(row))
	}
	return memory.NewBufferBytes(bits)
}
