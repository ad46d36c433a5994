package paimon

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

// convertTypes converts a batch from a caller's types to the stored ones, or back. The two schemas have the same
// fields in the same order, and differ only as typesOption says.
func convertTypes(b rows.Batch, to *rows.Schema) (rows.Batch, error) {
	out := rows.Batch{Schema: to, Columns: slices.Clone(b.Columns), Ops: b.Ops, Len: b.Len}
	for i, f := range to.Fields {
		data, err := convertData(b.Columns[i].Data(), b.Schema.Fields[i].Type, f.Type)
		if err != nil {
			return out, fmt.Errorf("column %s: %w", f.Name, err)
		}
		if data != b.Columns[i].Data() {
			out.Columns[i] = array.MakeFromData(data)
		}
	}
	return out, nil
}

func convertData(data arrow.ArrayData, from, to rows.Type) (_ arrow.ArrayData, err error) {
	if !to.Nested() {
		if from.Kind == to.Kind {
			return data, nil
		}
		return convertValues(array.MakeFromData(data), from, to)
	}
	// A map has one child, a struct of its entries, whose children are the keys and the values.
	parent := data
	if to.Kind == rows.Map {
		parent = data.Children()[0]
	}
	members := slices.Clone(parent.Children())
	for i := range members {
		members[i], err = convertData(members[i], from.Fields[i].Type, to.Fields[i].Type)
		if err != nil {
			return nil, err
		}
	}
	target := to.Arrow()
	if to.Kind == rows.Map {
		entryType := target.(*arrow.MapType).Elem()
		members = []arrow.ArrayData{array.NewData(entryType, parent.Len(), parent.Buffers(), members, 0, 0)}
	}
	return array.NewData(target, data.Len(), data.Buffers(), members, data.NullN(), 0), nil
}

// convertValues converts a primitive column. Only a value that another writer has stored can fail to fit.
func convertValues(values arrow.Array, from, to rows.Type) (arrow.ArrayData, error) {
	out := &columns.New([]rows.Field{{Type: to}})[0]
	integerAt, bytesAt := lake.Integers(values), lake.Bytes(values)
	var scratch []byte
	for row := range values.Len() {
		fits := true
		switch {
		case values.IsNull(row):
			out.AppendNull()
		case to.Kind == rows.String:
			scratch = rows.AppendText(scratch[:0], from, values, row)
			out.AppendBytes(scratch)
		case to.Kind == rows.UUID:
			id, err := uuid.ParseBytes(bytesAt(row))
			out.AppendBytes(id[:])
			fits = err == nil
		case to.Kind == rows.Time:
			clock, err := time.Parse(time.DateTime, "1970-01-01 "+string(bytesAt(row)))
			out.AppendInt(clock.UnixMicro())
			fits = err == nil
		case integerAt != nil:
			n := integerAt(row)
			out.AppendInt(n)
			fits = to.Kind == rows.Long || (math.MinInt32 <= n && n <= math.MaxInt32)
		default:
			out.AppendBytes(bytesAt(row))
			fits = to.Kind == rows.Binary || len(bytesAt(row)) == to.Length
		}
		if !fits {
			return nil, fmt.Errorf("another writer stored %s, which is no %v; "+
				"take the column out of the table's option %s",
				rows.AppendText(nil, from, values, row), to, typesOption)
		}
	}
	return out.Array(to).Data(), nil
}

// storedIDs returns the stored IDs of a caller's columns. It leaves out those that this schema lacks.
func (s *schema) storedIDs(columns *rows.Schema) (ids []int) {
	for _, f := range columns.Fields {
		if id := toStoredID(f.ID); s.stored.Index(id) >= 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// toCallerRows converts stored rows to a caller's columns. A column that this schema lacks is null.
func (s *schema) toCallerRows(b rows.Batch, columns *rows.Schema) (rows.Batch, error) {
	storedIDs := s.storedIDs(columns)
	callerIDs := make([]int, len(storedIDs))
	for i, id := range storedIDs {
		callerIDs[i] = toCallerID(id)
	}
	b = rows.Conform(b, s.stored.Project(storedIDs))
	b, err := convertTypes(b, s.caller.Project(callerIDs))
	if err != nil {
		return b, err
	}
	b = rows.Conform(b, &rows.Schema{Fields: withPaimonMemberIDs(columns.Fields)})
	b.Schema = columns
	b.Ops = nil
	return b, nil
}

// columnsOf returns a batch's columns with these IDs.
func columnsOf(b *rows.Batch, ids []int) []arrow.Array {
	out := make([]arrow.Array, len(ids))
	for i, id := range ids {
		out[i] = b.Column(id)
	}
	return out
}
