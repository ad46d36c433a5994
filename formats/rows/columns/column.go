// Package columns collects values row by row into Arrow arrays. Unlike Arrow's
// own builders, a Column can take rows back, follow a schema change and be reused.
package columns

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/rows"
)

// Column holds the values of one field. The caller appends only values of the
// field's kind.
type Column struct {
	// words has an entry per row: the value, or where the row ends in bytes or
	// in Members. Ints and floats are held at full width, so widening is free.
	words []int64
	bytes []byte
	nulls []int32 // rows, ascending
	// Members go with the type's Fields.
	Members []Column

	id    int
	kind  rows.Kind
	width int // of a value in bytes, where those are of one size
}

// New returns an empty column for each field.
func New(fields []rows.Field) []Column { return Evolve(nil, fields, 0) }

// Evolve fits columns of the given length to fields that extend theirs. Columns
// are matched by ID, and new ones are null.
func Evolve(old []Column, fields []rows.Field, length int) []Column {
	byID := make(map[int]*Column, len(old))
	for i := range old {
		byID[old[i].id] = &old[i]
	}
	evolved := make([]Column, len(fields))
	for i, f := range fields {
		c := &evolved[i]
		if before := byID[f.ID]; before != nil {
			*c = *before
		}
		c.id, c.kind, c.width = f.ID, f.Type.Kind, f.Type.Length
		if c.kind == rows.Decimal || c.kind == rows.UUID {
			c.width = 16
		}
		if f.Type.Nested() {
			c.Members = Evolve(c.Members, f.Type.Fields, c.memberLen())
		}
		c.PadNulls(length)
	}
	return evolved
}

// Len counts the finished rows.
func (c *Column) Len() int { return len(c.words) }

// EndsInNull reports whether the last finished row is null.
func (c *Column) EndsInNull() bool {
	return len(c.nulls) > 0 && int(c.nulls[len(c.nulls)-1]) == len(c.words)-1
}

// AppendInt appends an integer, a date, a time, or a boolean as 0 or 1.
func (c *Column) AppendInt(v int64) { c.words = append(c.words, v) }

// AppendFloat appends a float or a double.
func (c *Column) AppendFloat(v float64) { c.words = append(c.words, int64(math.Float64bits(v))) }

// AppendBytes appends a string, a binary, a UUID or a fixed.
func (c *Column) AppendBytes(v []byte) {
	c.bytes = append(c.bytes, v...)
	c.words = append(c.words, int64(len(c.bytes)))
}

// AppendString appends a string.
func (c *Column) AppendString(v string) {
	c.bytes = append(c.bytes, v...)
	c.words = append(c.words, int64(len(c.bytes)))
}

// Room returns memory for so many more values, and the bytes so far, behind which a string column may be written too.
func (c *Column) Room(count int) (words []int64, bytes []byte) {
	c.words = slices.Grow(c.words, count)
	return c.words[len(c.words):][:count], c.bytes
}

// Claim appends the first values in the Room. For a string, that is where it ends.
func (c *Column) Claim(count int) {
	if c.words = c.words[:len(c.words)+count]; c.kind == rows.String {
		c.bytes = c.bytes[:c.end()]
	}
}

// AppendDecimal appends a decimal's unscaled value.
func (c *Column) AppendDecimal(v decimal128.Num) {
	c.bytes = binary.LittleEndian.AppendUint64(c.bytes, v.LowBits())
	c.bytes = binary.LittleEndian.AppendUint64(c.bytes, uint64(v.HighBits()))
	c.words = append(c.words, int64(len(c.bytes)))
}

// AppendNested finishes a struct, list or map from what was appended to Members.
func (c *Column) AppendNested() {
	end := 0
	if c.kind != rows.Struct {
		end = c.Members[0].Len()
	}
	c.words = append(c.words, int64(end))
}

// AppendNull appends a null of any kind.
func (c *Column) AppendNull() {
	c.nulls = append(c.nulls, int32(len(c.words)))
	if c.kind < rows.Struct {
		if c.width > 0 {
			c.bytes = append(c.bytes, make([]byte, c.width)...)
		}
		c.words = append(c.words, int64(len(c.bytes)))
		return
	}
	if c.kind == rows.Struct {
		for i := range c.Members {
			c.Members[i].AppendNull()
		}
	}
	c.AppendNested()
}

// PadNulls appends nulls until the column has so many rows. A struct's members may fall behind it, if each is padded
// before its next value.
func (c *Column) PadNulls(length int) {
	from := c.Len()
	if from >= length {
		return
	}
	if c.kind >= rows.Struct || c.width > 0 {
		for range length - from {
			c.AppendNull()
		}
		return
	}
	c.words, c.nulls = slices.Grow(c.words, length-from), slices.Grow(c.nulls, length-from)
	for row := from; row < length; row++ {
		c.words, c.nulls = append(c.words, int64(len(c.bytes))), append(c.nulls, int32(row))
	}
}

// Truncate keeps the first rows, and drops the rest with any unfinished one.
func (c *Column) Truncate(length int) {
	c.words = c.words[:min(length, len(c.words))]
	for len(c.nulls) > 0 && int(c.nulls[len(c.nulls)-1]) >= length {
		c.nulls = c.nulls[:len(c.nulls)-1]
	}
	if len(c.bytes) > 0 {
		c.bytes = c.bytes[:c.end()]
	}
	for i := range c.Members {
		c.Members[i].Truncate(c.memberLen())
	}
}

// Capacity is the memory that the column holds, in bytes.
func (c *Column) Capacity() int {
	const overhead = 128
	size := overhead + 8*cap(c.words) + cap(c.bytes) + 4*cap(c.nulls)
	for i := range c.Members {
		size += c.Members[i].Capacity()
	}
	return size
}

func (c *Column) end() int {
	if len(c.words) == 0 {
		return 0
	}
	return int(c.words[len(c.words)-1])
}

func (c *Column) memberLen() int {
	if c.kind == rows.Struct {
		return c.Len()
	}
	return c.end()
}
