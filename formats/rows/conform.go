package rows

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Conform returns the batch under another version of its schema, matching
// fields by ID at every depth. Missing fields become null, and extra ones are dropped.
// A type may only have changed as WidensTo allows; anything else panics.
// Columns that need no conversion share their buffers with b.
func Conform(b Batch, to *Schema) Batch {
	if b.Schema.Equal(to) {
		b.Schema = to
		return b
	}
	columns := make([]arrow.Array, len(to.Fields))
	for i, field := range to.Fields {
		switch at := b.Schema.Index(field.ID); {
		case at < 0:
			columns[i] = Nulls(field.Type, b.Len)
		case b.Schema.Fields[at].Type.Equal(field.Type):
			columns[i] = b.Columns[at]
		default:
			columns[i] = array.MakeFromData(conform(b.Columns[at].Data(), b.Schema.Fields[at].Type, field.Type))
		}
	}
	return Batch{Schema: to, Columns: columns, Ops: b.Ops, Len: b.Len}
}

func conform(data arrow.ArrayData, from, to Type) arrow.ArrayData {
	if from.Equal(to) {
		return data
	}
	target := to.Arrow()
	buffers := data.Buffers()
	n := data.Len()
	var children []arrow.ArrayData
	// A wider decimal has no case, since it keeps its buffers.
	switch {
	case !from.WidensTo(to) && (from.Kind != to.Kind || !to.Nested()):
		panic(fmt.Sprintf("rows: %v cannot be read as %v", from, to))
	case to.Kind == Long:
		buffers = []*memory.Buffer{buffers[0], widen[int32, int64](data)}
	case to.Kind == Double:
		buffers = []*memory.Buffer{buffers[0], widen[float32, float64](data)}
	case to.Kind == Struct:
		children = conformMembers(data.Children(), n, from, to)
	case to.Kind == List:
		children = conformMembers(data.Children(), data.Children()[0].Len(), from, to)
	case to.Kind == Map:
		if from.Fields[0].ID != to.Fields[0].ID {
			return Nulls(to, n).Data() // keys cannot be null
		}
		entries := data.Children()[0]
		members := conformMembers(entries.Children(), entries.Len(), from, to)
		entryType := target.(*arrow.MapType).Elem()
		children = append(children, array.NewData(entryType, entries.Len(), entries.Buffers(), members, 0, 0))
	}
	return array.NewData(target, n, buffers, children, data.NullN(), 0)
}

func conformMembers(members []arrow.ArrayData, n int, from, to Type) []arrow.ArrayData {
	out := make([]arrow.ArrayData, len(to.Fields))
	for i, field := range to.Fields {
		if at := slices.IndexFunc(from.Fields, func(f Field) bool { return f.ID == field.ID }); at >= 0 {
			out[i] = conform(members[at], from.Fields[at].Type, field.Type)
		} else {
			out[i] = Nulls(field.Type, n).Data()
		}
	}
	return out
}

func widen[From int32 | float32, To int64 | float64](data arrow.ArrayData) *memory.Buffer {
	out := make([]To, data.Len())
	for i, v := range Values[From](data, 1)[:len(out)] {
		out[i] = To(v)
	}
	return bufferOf(out)
}
