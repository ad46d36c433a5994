package encoding

import (
	"encoding/binary"
	"slices"
)

// Values are some values of one column, without its nulls.
type Values struct {
	Count int
	// Width is the size of each value, or 0 for byte arrays. A boolean takes one byte, which is 0 or 1.
	Width int
	// Data holds the values one after another. Numbers are little-endian.
	Data []byte
	// Offsets is for byte arrays only. Value i is Data[Offsets[i]:Offsets[i+1]].
	Offsets []int32
}

// Reset empties the values and keeps their memory.
func (v *Values) Reset(width int) {
	v.Count = 0
	v.Width = width
	v.Data = v.Data[:0]
	v.Offsets = v.Offsets[:0]
	if width == 0 {
		v.Offsets = append(v.Offsets, 0)
	}
}

// At returns one value.
func (v *Values) At(i int) []byte {
	if v.Width == 0 {
		return v.Data[v.Offsets[i]:v.Offsets[i+1]]
	}
	return v.Data[i*v.Width : (i+1)*v.Width]
}

// Span returns where in Data a value lies.
func (v *Values) Span(i int) (start, size int) {
	if v.Width == 0 {
		return int(v.Offsets[i]), int(v.Offsets[i+1] - v.Offsets[i])
	}
	return i * v.Width, v.Width
}

// Append adds one value.
func (v *Values) Append(value []byte) {
	v.Data = append(v.Data, value...)
	v.Count++
	if v.Width == 0 {
		v.Offsets = append(v.Offsets, int32(len(v.Data)))
	}
}

// Extend adds count values of fixed width, and returns their bytes for the caller to fill.
func (v *Values) Extend(count int) []byte {
	v.Count += count
	return Extend(&v.Data, count*v.Width)
}

// Head returns a view of the first count values.
func (v *Values) Head(count int) Values {
	if v.Width == 0 {
		return Values{Count: count, Data: v.Data[:v.Offsets[count]], Offsets: v.Offsets[:count+1]}
	}
	return Values{Count: count, Width: v.Width, Data: v.Data[:count*v.Width]}
}

// DropHead removes the first count values, and moves the rest to the front.
func (v *Values) DropHead(count int) {
	size := len(v.Head(count).Data)
	v.Data = v.Data[:copy(v.Data, v.Data[size:])]
	v.Count -= count
	if v.Width == 0 {
		for i, offset := range v.Offsets[count:] {
			v.Offsets[i] = offset - int32(size)
		}
		v.Offsets = v.Offsets[:v.Count+1]
	}
}

// Integer reads one value of an INT32 or an INT64 column.
func Integer(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// Extend lengthens a buffer by n elements, and returns those. They hold whatever the memory held before.
func Extend[T any](buffer *[]T, n int) []T {
	start := len(*buffer)
	*buffer = slices.Grow(*buffer, n)[:start+n]
	return (*buffer)[start:]
}

// Slack is the spare capacity that a buffer needs after its end, so that appendShort is fast for its last values too.
const Slack = 16

// appendShort is append, but copies a short value as two words, without a call, where both slices have Slack.
func appendShort(out, value []byte) []byte {
	start := len(out)
	if len(value) <= Slack && cap(value) >= Slack && cap(out)-start >= Slack {
		*(*[Slack]byte)(out[start : start+Slack]) = [Slack]byte(value[:Slack])
		return out[:start+len(value)]
	}
	return append(out, value...)
}
