package parquettest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/rows"
)

// Generator makes random batches, and files of them with random settings.
type Generator struct{ *rand.Rand }

// Write has Arrow's writer make a file of a batch.
func (g Generator) Write(t testing.TB, batch rows.Batch) []byte {
	codecs := []compress.Compression{
		compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd,
		compress.Codecs.Lz4Raw,
	}
	return Write(t, batch.Columns,
		parquet.WithCompression(codecs[g.IntN(len(codecs))]),
		parquet.WithDictionaryDefault(g.IntN(2) == 0),
		parquet.WithDataPageVersion(parquet.DataPageVersion(g.IntN(2))),
		parquet.WithStoreDecimalAsInteger(g.IntN(2) == 0),
		parquet.WithDataPageSize(100<<g.IntN(10)),
		parquet.WithBatchSize(50),
		parquet.WithMaxRowGroupLength(1000))
}

// Batch returns n rows of a random schema.
func (g Generator) Batch(n int) rows.Batch {
	batch := rows.Batch{Schema: &rows.Schema{Fields: g.fields(1+g.IntN(5), 0)}, Len: n}
	for _, f := range batch.Schema.Fields {
		builder := array.NewBuilder(memory.DefaultAllocator, f.Type.Arrow())
		for range n {
			g.value(builder, true)
		}
		batch.Columns = append(batch.Columns, builder.NewArray())
	}
	return batch
}

func (g Generator) fields(n, depth int) []rows.Field {
	fields := make([]rows.Field, n)
	for i := range fields {
		t := rows.Type{Kind: rows.Kind(1 + g.IntN(int(rows.Binary)))}
		if depth < 3 && g.IntN(2) == 0 {
			t.Kind = rows.Struct + rows.Kind(g.IntN(3))
			members := map[rows.Kind]int{rows.Struct: 1 + g.IntN(3), rows.List: 1, rows.Map: 2}
			t.Fields = g.fields(members[t.Kind], depth+1)
		}
		if t.Kind == rows.Decimal {
			t.Precision, t.Scale = 7+g.IntN(32), 2
		}
		fields[i] = rows.Field{Name: string(rune('a' + i)), Type: t}
	}
	return fields
}

func (g Generator) value(to array.Builder, nullable bool) {
	if nullable && g.IntN(5) == 0 {
		to.AppendNull()
		return
	}
	text := fmt.Sprint(g.IntN(20000) - 10000)
	switch to := to.(type) {
	case *array.StructBuilder:
		to.Append(true)
		for i := range to.NumField() {
			g.value(to.FieldBuilder(i), true)
		}
	case *array.MapBuilder:
		to.Append(true)
		for range g.IntN(3) {
			g.value(to.KeyBuilder(), false)
			g.value(to.ItemBuilder(), true)
		}
	case *array.ListBuilder:
		to.Append(true)
		for range g.IntN(4) {
			g.value(to.ValueBuilder(), true)
		}
	case *array.BooleanBuilder:
		to.Append(g.IntN(2) == 0)
	case *array.Date32Builder:
		to.Append(arrow.Date32(g.IntN(40000) - 20000))
	case *array.Time64Builder:
		to.Append(arrow.Time64(g.Int64N(86400e6)))
	case *array.TimestampBuilder:
		to.Append(arrow.Timestamp(g.Int64N(1e17) - 5e16))
	case *array.BinaryBuilder:
		to.AppendString(text)
	default:
		Must(0, to.AppendValueFromString(text))
	}
}
