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
		add(c.narrowed(0))
	case rows.Float:
		values := make([]float32, c.Len())
		for i, word := range c.words {
			values[i] = float32(math.Float64frombits(uint64(word)))
		}
		add(arrow.GetBytes(values))
	case rows.String, rows.Binary:
		add(c.narrowed(1))
		add(slices.Clip(bytes.Clone(c.bytes)))
	case rows.Decimal, rows.UUID, rows.Fixed:
		add(slices.Clip(bytes.Clone(c.bytes)))
	case rows.Struct:
		for i := range c.Members {
			c.Members[i].PadNulls(c.Len())
		}
		children = c.memberData(t)
	case rows.List:
		add(c.narrowed(1))
		children = c.memberData(t)
	case rows.Map:
		add(c.narrowed(1))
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

// narrowed returns the words as 32-bit integers, after some zeros.
func (c *Column) narrowed(zeros int) []byte {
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
