// Package columns collects values row by row into Arrow arrays. Start at New, append to each Column, and finish
// with Column.Array. Unlike Arrow's builders, a Column can drop its last rows, follow a schema change and be reused.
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
	// words has an entry for each row. For a boolean, an integer, a float or a time, that is the value. It is held at
	// 64 bits, so that a column can widen without being rewritten. For other primitives it is where the row ends in
	// bytes, and for a list or a map where it ends in Members.
	words []int64
	bytes []byte
	// nulls lists the rows that are null, in ascending order.
	nulls []int32
	// Members go with the type's Fields.
	Members []Column

	id   int
	kind rows.Kind
	// width is the size in bytes of a decimal, a UUID or a fixed, and 0 for other kinds.
	width int
}

// New returns an empty column for each field.
func New(fields []rows.Field) []Column { return Evolve(nil, fields, 0) }

// Evolve adapts columns that have length rows to a later version of their fields.
// Columns are matched by ID, and new ones are filled with nulls. The result takes over the memory of old.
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
		c.id = f.ID
		c.kind = f.Type.Kind
		c.width = f.Type.Length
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

// Room lets a caller write many values in place, which Claim then appends. It returns an entry for each of count more
// rows, and the bytes of the rows so far. Strings may be written into the spare capacity behind those bytes.
func (c *Column) Room(count int) (words []int64, bytes []byte) {
	c.words = slices.Grow(c.words, count)
	return c.words[len(c.words):][:count], c.bytes
}

// Claim appends the first count entries that were written into Room. A string's entry is where it ends in the bytes.
func (c *Column) Claim(count int) {
	c.words = c.words[:len(c.words)+count]
	if c.kind == rows.String {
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

// PadNulls appends nulls until the column has length rows. A member of a struct may have fewer rows than
// the struct, as long as the caller pads it before appending its next value.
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
	c.words = slices.Grow(c.words, length-from)
	c.nulls = slices.Grow(c.nulls, length-from)
	for row := from; row < length; row++ {
		c.words = append(c.words, int64(len(c.bytes)))
		c.nulls = append(c.nulls, int32(row))
	}
}

// Truncate keeps the first length rows. It drops the others, and whatever an unfinished row has added to Members.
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

// end returns where the last row ends, in bytes or in Members.
func (c *Column) end() int {
	if len(c.words) == 0 {
		return 0
	}
	return int(c.words[len(c.words)-1])
}

// memberLen returns the number of rows that the finished rows take in each member.
func (c *Column) memberLen() int {
	if c.kind == rows.Struct {
		return c.Len()
	}
	return c.end()
}
