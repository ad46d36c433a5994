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

// recast converts a batch between a caller's types and the stored ones. The two schemas have one shape.
func recast(b rows.Batch, to *rows.Schema) (rows.Batch, error) {
	out := rows.Batch{Schema: to, Columns: slices.Clone(b.Columns), Ops: b.Ops, Len: b.Len}
	for i, f := range to.Fields {
		data, err := recastData(b.Columns[i].Data(), b.Schema.Fields[i].Type, f.Type)
		if err != nil {
			return out, fmt.Errorf("column %s: %w", f.Name, err)
		}
		if data != b.Columns[i].Data() {
			out.Columns[i] = array.MakeFromData(data)
		}
	}
	return out, nil
}

func recastData(data arrow.ArrayData, from, to rows.Type) (_ arrow.ArrayData, err error) {
	if !to.Nested() {
		if from.Kind == to.Kind {
			return data, nil
		}
		return recastValues(array.MakeFromData(data), from, to)
	}
	parent := data
	if to.Kind == rows.Map {
		parent = data.Children()[0]
	}
	members := slices.Clone(parent.Children())
	for i := range members {
		if members[i], err = recastData(members[i], from.Fields[i].Type, to.Fields[i].Type); err != nil {
			return nil, err
		}
	}
	target := to.Arrow()
	if to.Kind == rows.Map {
		members = []arrow.ArrayData{array.NewData(target.(*arrow.MapType).Elem(), parent.Len(), parent.Buffers(), members, 0, 0)}
	}
	return array.NewData(target, data.Len(), data.Buffers(), members, data.NullN(), 0), nil
}

func recastValues(values arrow.Array, from, to rows.Type) (arrow.ArrayData, error) {
	out := &columns.New([]rows.Field{{Type: to}})[0]
	integer, text := lake.Integers(values), lake.Bytes(values)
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
			id, err := uuid.ParseBytes(text(row))
			out.AppendBytes(id[:])
			fits = err == nil
		case to.Kind == rows.Time:
			clock, err := time.Parse(time.DateTime, "1970-01-01 "+string(text(row)))
			out.AppendInt(clock.UnixMicro())
			fits = err == nil
		case integer != nil:
			n := integer(row)
			out.AppendInt(n)
			fits = to.Kind == rows.Long || math.MinInt32 <= n && n <= math.MaxInt32
		default:
			out.AppendBytes(text(row))
			fits = to.Kind == rows.Binary || len(text(row)) == to.Length
		}
		if !fits {
			return nil, fmt.Errorf("another writer stored %s, which is no %v; take the column out of the table's option %s",
				rows.AppendText(nil, from, values, row), to, typesOption)
		}
	}
	return out.Array(to).Data(), nil
}

// storedIDs returns the IDs in stored of those of a caller's columns that the schema has.
func (s *schema) storedIDs(columns *rows.Schema) (ids []int) {
	for _, f := range columns.Fields {
		if s.stored.Index(f.ID-1) >= 0 {
			ids = append(ids, f.ID-1)
		}
	}
	return ids
}

// show returns stored rows as a caller's columns.
func (s *schema) show(b rows.Batch, columns *rows.Schema) (rows.Batch, error) {
	ids := s.storedIDs(columns)
	b = rows.Conform(b, s.stored.Project(ids))
	for i := range ids {
		ids[i]++
	}
	b, err := recast(b, s.shown.Project(ids))
	if err != nil {
		return b, err
	}
	b = rows.Conform(b, &rows.Schema{Fields: renumbered(columns.Fields)})
	b.Schema, b.Ops = columns, nil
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
