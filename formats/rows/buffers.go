package rows

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Values returns one buffer of an array as a slice of its elements.
func Values[T arrow.FixedWidthType](data arrow.ArrayData, buffer int) []T {
	return arrow.GetData[T](Bytes(data, buffer))
}

// Bytes returns one buffer of an array, or nil when Arrow has left it out.
// Buffer 0 is the validity bitmap, 1 has the values or the offsets, and 2 has the bytes of strings and binaries.
func Bytes(data arrow.ArrayData, buffer int) []byte {
	if b := data.Buffers()[buffer]; b != nil {
		return b.Bytes()
	}
	return nil
}

func bufferOf[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

// These are the sizes of the Go objects around the buffers. In a tiny batch they are most of the memory.
const (
	batchOverhead  = 64
	arrayOverhead  = 256
	bufferOverhead = 96
)

// Size returns the bytes of memory that the batch holds.
func (b *Batch) Size() int64 {
	size := batchOverhead + cap(b.Ops)
	for _, column := range b.Columns {
		size += dataSize(column.Data())
	}
	return int64(size)
}

func dataSize(data arrow.ArrayData) int {
	size := arrayOverhead
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += bufferOverhead + cap(buffer.Buf())
		}
	}
	for _, child := range data.Children() {
		size += dataSize(child)
	}
	return size
}

// LongestColumn returns the length of the longest array in the batch, counting the arrays of list elements.
func (b *Batch) LongestColumn() int {
	longest := b.Len
	for _, column := range b.Columns {
		longest = max(longest, longestData(column.Data()))
	}
	return longest
}

func longestData(data arrow.ArrayData) int {
	longest := data.Len()
	for _, child := range data.Children() {
		longest = max(longest, longestData(child))
	}
	return longest
}
