package hudi

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// BenchmarkUpsert has commits that make base files, logs and a compaction.
func BenchmarkUpsert(b *testing.B) {
	const writes, writeRows = 12, 100_000
	schema := &rows.Schema{Key: []int{1}}
	kinds := []rows.Kind{
		rows.Long, rows.Long, rows.Long, rows.Long, rows.Double, rows.Double,
		rows.String, rows.String, rows.String, rows.String,
	}
	for i, kind := range kinds {
		schema.Fields = append(schema.Fields, field(i+1, fmt.Sprint("c", i), kind))
	}
	batches := make([]rows.Batch, writes)
	for w := range batches {
		batches[w] = rows.Batch{Schema: schema, Len: writeRows}
		for i, values := range columns.New(schema.Fields) {
			for range writeRows {
				switch n := rand.Int64N(2 * writes * writeRows); {
				case i < 4:
					values.AppendInt(n)
				case i < 6:
					values.AppendFloat(float64(n) / 100)
				case i < 9:
					values.AppendString(fmt.Sprint("status", n%6))
				default:
					values.AppendString(fmt.Sprint("please leave the parcel at door ", n, " and ring twice"))
				}
			}
			batches[w].Columns = append(batches[w].Columns, values.Array(schema.Fields[i].Type))
		}
	}
	for b.Loop() {
		table := NewWarehouse(storetest.NewMemory(), Options{}).Table(laketest.Name)
		w, err := table.NewWriter(b.Context(), lake.Layout{})
		must(b, err)
		for i := range batches {
			must(b, w.Write(b.Context(), batches[i:i+1]))
			if i >= 5 && i%2 == 1 {
				must(b, w.Commit(b.Context(), checkpoint.NewMove(nil, nil)))
			}
		}
	}
	b.ReportMetric(float64(b.N*writes*writeRows)/b.Elapsed().Seconds(), "rows/s")
}
