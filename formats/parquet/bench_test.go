package parquet_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/test/workload"
)

const benchmarkRows = 200_000

// orders returns rows of the workload that make bench uses.
func orders(count int) rows.Batch {
	kinds := map[string]rows.Kind{
		"long": rows.Long, "double": rows.Double, "boolean": rows.Boolean, "string": rows.String,
	}
	schema := &rows.Schema{}
	for i, column := range workload.Columns {
		field := rows.Field{ID: i + 1, Name: column[0], Type: rows.Type{Kind: kinds[column[1]]}}
		schema.Fields = append(schema.Fields, field)
	}
	stream := workload.Append(1)
	for range count {
		stream.Next()
	}
	built := columns.New(schema.Fields)
	for id := range int64(count) {
		r, _ := stream.Row(id + 1)
		paid := map[bool]int64{true: 1}[r.Paid]
		values := []any{
			r.ID, r.CustomerID, r.Quantity, r.CreatedMs, r.Price, r.Score, paid,
			r.Status, r.Region, r.Channel, r.Email, r.Note,
		}
		for i, value := range values {
			switch value := value.(type) {
			case int64:
				built[i].AppendInt(value)
			case float64:
				built[i].AppendFloat(value)
			case string:
				built[i].AppendString(value)
			}
		}
	}
	batch := rows.Batch{Schema: schema, Len: count}
	for i, f := range schema.Fields {
		batch.Columns = append(batch.Columns, built[i].Array(f.Type))
	}
	return batch
}

// Run it with GOMAXPROCS=1, because only our writer uses several cores.
func BenchmarkWriter(b *testing.B) {
	batch := orders(benchmarkRows)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			_, summary := write(b, parquet.Options{}, batch.Schema, []rows.Batch{batch})
			b.ReportMetric(float64(summary.Size), "file-bytes")
		}
	})
	b.Run("arrow", func(b *testing.B) {
		for b.Loop() {
			var file bytes.Buffer
			writeByArrow(b, &file, batch)
			b.ReportMetric(float64(file.Len()), "file-bytes")
		}
	})
}

// writeByArrow gives Arrow's writer dictionaries only where they save space.
func writeByArrow(b *testing.B, out io.Writer, batch rows.Batch) {
	options := []arrowparquet.WriterProperty{
		arrowparquet.WithCompression(compress.Codecs.Zstd),
		arrowparquet.WithCompressionLevel(1),
		arrowparquet.WithDictionaryDefault(false),
	}
	var fields []arrow.Field
	for _, f := range batch.Schema.Fields {
		fields = append(fields, arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: true})
	}
	for _, name := range []string{"quantity", "status", "region", "channel"} {
		options = append(options, arrowparquet.WithDictionaryFor(name, true))
	}
	schema := arrow.NewSchema(fields, nil)
	properties := arrowparquet.NewWriterProperties(options...)
	w, err := pqarrow.NewFileWriter(schema, out, properties, pqarrow.DefaultWriterProps())
	if err == nil {
		err = w.Write(array.NewRecordBatch(schema, batch.Columns, int64(batch.Len)))
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		b.Fatal(err)
	}
}

func readAndDiscard(b *testing.B, file []byte, schema *rows.Schema) {
	r, err := parquet.Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		b.Fatal(err)
	}
	for _, err := range r.Read(schema, nil) {
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	batch := orders(benchmarkRows)
	for encoding, options := range map[string]parquet.Options{"plain": {}, "deltas": {Deltas: true}} {
		file, _ := write(b, options, batch.Schema, []rows.Batch{batch})
		for name, schema := range map[string]*rows.Schema{"all": batch.Schema, "key": batch.Schema.Project([]int{1})} {
			b.Run(encoding+"/"+name, func(b *testing.B) {
				for b.Loop() {
					readAndDiscard(b, file, schema)
				}
			})
		}
	}
}

func BenchmarkFileOfAFewRows(b *testing.B) {
	batch := orders(3)
	for b.Loop() {
		file, _ := write(b, parquet.Options{}, batch.Schema, []rows.Batch{batch})
		readAndDiscard(b, file, batch.Schema)
	}
}
