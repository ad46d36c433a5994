package rows_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

func FuzzGatheredColumnsKeepTheirOwnNulls(f *testing.F) {
	f.Add([]byte{0, 7, 7, 0, 7, 0, 0, 0, 7, 0}, []byte{0, 0, 7}, []byte{1, 0, 5, 4, 2})
	f.Add([]byte{0, 7, 3}, []byte{5, 2}, []byte{4, 3, 2, 1, 0})
	long := rows.Type{Kind: rows.Long}
	schema := &rows.Schema{Fields: []rows.Field{{ID: 1, Type: long}, {ID: 2, Type: long}, {ID: 3, Type: long}}}
	f.Fuzz(func(t *testing.T, first, second, chosen []byte) {
		var batches []rows.Batch
		for _, nulls := range [][]byte{append(first, 0), append(second, 0)} {
			batch := rows.Batch{Schema: schema, Len: len(nulls)}
			for c, column := range columns.New(schema.Fields) {
				for row, bits := range nulls {
					if bits>>c&1 == 1 {
						column.AppendNull()
					} else {
						column.AppendInt(int64(row))
					}
				}
				batch.Columns = append(batch.Columns, column.Array(long))
			}
			batches = append(batches, batch)
		}
		var picks []rows.Ref
		for _, n := range chosen {
			picks = append(picks, rows.Ref{Batch: int32(n % 2), Row: int32(int(n/2) % batches[n%2].Len)})
		}
		for c, got := range rows.Gather(batches, picks).Columns {
			nulls := 0
			for i, p := range picks {
				source := batches[p.Batch].Columns[c]
				if !array.SliceEqual(got, int64(i), int64(i+1), source, int64(p.Row), int64(p.Row+1)) {
					t.Fatalf("row %d of column %d is %s", i, c, got.ValueStr(i))
				}
				if got.IsNull(i) {
					nulls++
				}
			}
			if got.NullN() != nulls {
				t.Fatalf("column %d counts %d of its %d nulls", c, got.NullN(), nulls)
			}
		}
	})
}
