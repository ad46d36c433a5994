package iceberg

import (
	"fmt"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

var idsOnly = &rows.Schema{Key: []int{1}, LastID: 1, Fields: []rows.Field{
	{ID: 1, Name: "id", Type: rows.Type{Kind: rows.Long}, Required: true},
}}

// idTable is a table of nothing but keys, with one writer.
type idTable struct {
	testing.TB
	warehouse *Warehouse
	table     *Table
	writer    lake.Writer
}

func newIDTable(tb testing.TB, warehouse *Warehouse) *idTable {
	t := &idTable{TB: tb, warehouse: warehouse, table: warehouse.Table(laketest.Name).(*Table)}
	_, err := t.table.Load(tb.Context())
	t.must(err)
	t.writer, err = t.table.NewWriter(tb.Context(), lake.Layout{})
	t.must(err)
	return t
}

func (t *idTable) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// commit puts or deletes so many keys, counted from first.
func (t *idTable) commit(op rows.Op, first, count int) {
	t.Helper()
	batch := rows.Batch{Schema: idsOnly, Len: count}
	ids := &columns.New(idsOnly.Fields)[0]
	for i := range count {
		// Scattered values do not compress, so that many keys make a large file, which no compaction picks.
		ids.AppendInt(int64(uint64(first+i) * 0x9e3779b97f4a7c15))
		batch.Ops = append(batch.Ops, op)
	}
	batch.Columns = append(batch.Columns, ids.Array(idsOnly.Fields[0].Type))
	t.must(t.writer.Write(t.Context(), []rows.Batch{batch}))
	t.must(t.writer.Commit(t.Context(), checkpoint.NewMove(nil, nil)))
}

// compactSmallFiles commits enough small files to be merged, and has another handle merge them.
func (t *idTable) compactSmallFiles(first int) {
	t.Helper()
	for i := range fanIn {
		t.commit(rows.Put, first+10*i, 10)
	}
	done, err := t.warehouse.Table(laketest.Name).Maintain(t.Context(), lake.Policy{})
	t.must(err)
	if done.FilesCompacted == 0 {
		t.Fatal("nothing was compacted")
	}
}

// BenchmarkCommitAfterCompaction times the first commit after 80 rows have moved, in tables of several sizes.
func BenchmarkCommitAfterCompaction(b *testing.B) {
	for _, keys := range []int{100_000, 1_000_000, 4_000_000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			t := newIDTable(b, NewWarehouse(storetest.NewMemory()))
			t.commit(rows.Put, 0, keys)
			for b.Loop() {
				b.StopTimer()
				t.compactSmallFiles(keys)
				b.StartTimer()
				t.commit(rows.Put, keys, 1)
			}
		})
	}
}
