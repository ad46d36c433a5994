package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
)

const microsPerMilli = 1000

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
