package paimon

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// rowGroupRows bounds what a merge must later hold of each file.
const rowGroupRows = 128 << 10

// toRecords gives rows of stored a sequence number and their kinds.
func (s *schema) toRecords(b rows.Batch, sequence int64) rows.Batch {
	kinds := make([]int32, b.Len)
	for row := range kinds {
		if kinds[row] = insertRecord; b.Op(row) == rows.Delete {
			kinds[row] = deleteRecord
		}
	}
	records := rows.Batch{Schema: s.recordsOf(s.stored), Len: b.Len}
	records.Columns = []arrow.Array{sequenceColumn(sequence, b.Len), numbers(kindField.Type, kinds)}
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

// withoutNulls uncovers the zeros below the nulls. A delete carries only its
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
