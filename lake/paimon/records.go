package paimon

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
)

// A record is a row as a data file has it. In a primary-key table it starts with a sequence number, of which the
// highest wins, and a kind, which tells a put from a delete.

const (
	// systemColumns counts the sequence number and the kind.
	systemColumns = 2
	// rowGroupRows bounds what a merge must later hold of each file.
	rowGroupRows = 128 << 10
)

// The kinds of record that lakefeed writes. Paimon also has 1 and 2, for the old and the new row of an update.
const (
	insertRecord = 0
	deleteRecord = 3
)

// removesRow reports whether a record of this kind removes its key's row: a delete, or the old row of an update. Those
// are the odd kinds.
func removesRow(kind int32) bool { return kind&1 != 0 }

// recordsOf returns the schema of records with the given columns.
func (s *schema) recordsOf(columns *rows.Schema) *rows.Schema {
	if !s.keyed() {
		return columns
	}
	return &rows.Schema{Fields: append([]rows.Field{sequenceField, kindField}, columns.Fields...)}
}

// recordsWithKey returns the schema of records that have the sort key, and then the other columns among ids.
func (s *schema) recordsWithKey(ids []int) *rows.Schema {
	others := slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return slices.Contains(s.sortKey, id) })
	return s.recordsOf(s.stored.Project(slices.Concat(s.sortKey, others)))
}

func sequencesOf(records *rows.Batch) []int64 {
	return rows.Values[int64](records.Columns[0].Data(), 1)[:records.Len]
}

func kindsOf(records *rows.Batch) []int32 {
	return rows.Values[int32](records.Columns[1].Data(), 1)[:records.Len]
}

// integerColumn returns a column without nulls that shares the values' memory.
func integerColumn[T int32 | int64](t rows.Type, values []T) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(t.Arrow(), len(values), buffers, nil, 0, 0))
}

func sequenceColumn(sequence int64, count int) arrow.Array {
	return integerColumn(sequenceField.Type, slices.Repeat([]int64{sequence}, count))
}

// toRecords gives rows of the stored schema a sequence number and their kinds.
func (s *schema) toRecords(b rows.Batch, sequence int64) rows.Batch {
	kinds := make([]int32, b.Len)
	for row := range kinds {
		kinds[row] = insertRecord
		if b.Op(row) == rows.Delete {
			kinds[row] = deleteRecord
		}
	}
	records := rows.Batch{Schema: s.recordsOf(s.stored), Len: b.Len}
	records.Columns = []arrow.Array{sequenceColumn(sequence, b.Len), integerColumn(kindField.Type, kinds)}
	for i, column := range b.Columns {
		if f := s.stored.Fields[i]; f.Required && column.NullN() > 0 && nullOnlyInDeletes(&b, column) {
			column = array.MakeFromData(withoutNulls(column.Data(), f.Type))
		}
		records.Columns = append(records.Columns, column)
	}
	return records
}

func nullOnlyInDeletes(b *rows.Batch, column arrow.Array) bool {
	for row := range b.Len {
		if column.IsNull(row) && b.Op(row) != rows.Delete {
			return false
		}
	}
	return true
}

// withoutNulls drops the validity bitmap, so that each null reads as zero. A delete carries only its
// key, and still needs a value in each column that is NOT NULL.
func withoutNulls(data arrow.ArrayData, t rows.Type) arrow.ArrayData {
	buffers, members := slices.Clone(data.Buffers()), slices.Clone(data.Children())
	buffers[0] = nil
	for i, member := range t.Fields {
		if t.Kind == rows.Struct && member.Required {
			members[i] = withoutNulls(members[i], member.Type)
		}
	}
	return array.NewData(data.DataType(), data.Len(), buffers, members, 0, 0)
}
