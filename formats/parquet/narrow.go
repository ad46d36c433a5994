package parquet

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
)

// Narrow is a Parquet type that holds only some values of a column's kind.
// Writing any other is an error. The zero value is the kind's own type.
type Narrow uint8

// Int8 and Int16 are for an Int, and Millis for a Time or either Timestamp.
const (
	Int8 Narrow = iota + 1
	Int16
	Millis
)

const microsPerMilli = 1000

func (n Narrow) bits() int { return 8 * int(n) }

// narrowTo gives a leaf its narrow type.
func (l *leaf) narrowTo(n Narrow) {
	if l.narrow = n; n == Millis && l.field().Type.Kind == rows.Time {
		l.physical, l.width = typeInt32, 4
	}
}

// sourceWidth is the size of a value before it is narrowed.
func (l *leaf) sourceWidth() int {
	if l.narrow == Millis {
		return 8
	}
	return l.width
}

// narrowed converts values to the leaf's narrow type.
func (s *shredder) narrowed(v values) values {
	refuse := func(format string, args ...any) {
		if s.err == nil {
			s.err = fmt.Errorf("column %s: %s", strings.Join(s.leaf.path, "."), fmt.Sprintf(format, args...))
		}
	}
	if s.leaf.narrow != Millis {
		limit := int32(1) << (s.leaf.narrow.bits() - 1)
		for _, n := range arrow.GetData[int32](v.data) {
			if n < -limit || n >= limit {
				refuse("%d does not fit its %d bits; give the column a wider type", n, s.leaf.narrow.bits())
			}
		}
		return v
	}
	out := s.millis[:0]
	for _, micros := range arrow.GetData[int64](v.data) {
		if micros%microsPerMilli != 0 {
			refuse("it holds milliseconds, and a value has finer digits; give the column a finer type")
		}
		out = binary.LittleEndian.AppendUint64(out, uint64(micros/microsPerMilli))[:len(out)+s.leaf.width]
	}
	s.millis = out
	return values{count: v.count, data: out, width: s.leaf.width}
}

// narrowElement is schemaElement for a narrow column.
func narrowElement(t *thrift, f rows.Field, n Narrow) {
	const convertedTimestampMillis, convertedInt8, logicalInteger, milliseconds = 9, 15, 10, 1
	kind := f.Type.Kind
	if kind == rows.Int || kind == rows.Time {
		t.i32(1, typeInt32)
	} else {
		t.i32(1, typeInt64)
	}
	if f.Required {
		t.i32(3, required)
	} else {
		t.i32(3, optional)
	}
	t.binary(4, []byte(f.Name))
	switch kind {
	case rows.Int:
		t.i32(6, convertedInt8+int(n-Int8))
	case rows.TimestampTZ:
		t.i32(6, convertedTimestampMillis)
	}
	t.i32(9, f.ID)
	t.member(10, func() {
		if kind == rows.Int {
			t.member(logicalInteger, func() {
				t.i8(1, n.bits())
				t.flag(2, true)
			})
			return
		}
		t.member(logicalTypes[kind], func() {
			t.flag(1, kind == rows.TimestampTZ)
			t.member(2, func() { t.member(milliseconds, noFields) })
		})
	})
}

// narrowKind returns the kind that holds a narrow Arrow type, or 0.
func narrowKind(t arrow.DataType) rows.Kind {
	switch t := t.(type) {
	case *arrow.Int8Type, *arrow.Int16Type:
		return rows.Int
	case *arrow.Time32Type:
		return rows.Time
	case *arrow.TimestampType:
		if t.Unit == arrow.Millisecond && t.TimeZone == "" {
			return rows.Timestamp
		} else if t.Unit == arrow.Millisecond {
			return rows.TimestampTZ
		}
	}
	return 0
}

// widened converts an array of a narrow type to that of its kind.
func widened(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	var wide []byte
	switch data.DataType().ID() {
	case arrow.INT8:
		wide = scaled[int8, int32](data, 1)
	case arrow.INT16:
		wide = scaled[int16, int32](data, 1)
	case arrow.TIME32:
		wide = scaled[int32, int64](data, microsPerMilli)
	default:
		wide = scaled[int64, int64](data, microsPerMilli)
	}
	return array.NewData(to, data.Len(), []*memory.Buffer{data.Buffers()[0], memory.NewBufferBytes(wide)}, nil, data.NullN(), 0)
}

func scaled[From int8 | int16 | int32 | int64, To int32 | int64](data arrow.ArrayData, factor To) []byte {
	out := make([]To, data.Len())
	for i, v := range rows.Values[From](data, 1)[:len(out)] {
		out[i] = To(v) * factor
	}
	return arrow.GetBytes(out)
}
