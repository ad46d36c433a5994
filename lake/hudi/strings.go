package hudi

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// stringColumn builds a string column without nulls. A value is appended to data, and then ended.
type stringColumn struct {
	data    []byte
	offsets []int32
}

func (c *stringColumn) endValue() {
	if len(c.offsets) == 0 {
		c.offsets = append(c.offsets, 0)
	}
	c.offsets = append(c.offsets, int32(len(c.data)))
}

func (c *stringColumn) value(row int) []byte { return c.data[c.offsets[row]:c.offsets[row+1]] }

// array shares the column's memory.
func (c *stringColumn) array() arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(c.offsets)), memory.NewBufferBytes(c.data)}
	return array.MakeFromData(array.NewData(arrow.BinaryTypes.String, max(0, len(c.offsets)-1), buffers, nil, 0, 0))
}

// repeatText returns a column of one value.
func repeatText(value string, count int) arrow.Array {
	column := stringColumn{data: bytes.Repeat([]byte(value), count), offsets: make([]int32, count+1)}
	for i := range column.offsets {
		column.offsets[i] = int32(i * len(value))
	}
	return column.array()
}

// numberedText returns a column in which each value is the prefix and a number, counted from first.
func numberedText(prefix string, first, count int) arrow.Array {
	longest := len(prefix) + len(strconv.Itoa(first+count))
	column := stringColumn{data: make([]byte, 0, count*longest), offsets: make([]int32, 0, count+1)}
	for i := range count {
		column.data = append(column.data, prefix...)
		column.data = strconv.AppendInt(column.data, int64(first+i), 10)
		column.endValue()
	}
	return column.array()
}
