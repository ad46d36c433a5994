package external

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/rows"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t testing.TB, file []byte) *Reader {
	t.Helper()
	r, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func readAll(r *Reader, positions ...int) (batches []rows.Batch, err error) {
	for group := range r.RowGroups() {
		for batch, err := range r.Read(group, positions) {
			if err != nil {
				return nil, err
			}
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

func jsonLines(batches []rows.Batch) string {
	var out []byte
	for _, batch := range batches {
		for row := range batch.Len {
			out = append(rows.AppendJSON(out, &batch, row), '\n')
		}
	}
	return string(out)
}

func readText(t testing.TB, r *Reader, positions ...int) string {
	t.Helper()
	batches, err := readAll(r, positions...)
	if err != nil {
		t.Fatal(err)
	}
	return jsonLines(batches)
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func arrayOf(t arrow.DataType, values string) arrow.Array {
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	return must(column, err)
}

// write has Arrow's writer make a file of columns named a, b, c...
func write(t testing.TB, columns []arrow.Array, options ...parquet.WriterProperty) []byte {
	t.Helper()
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: c.DataType(), Nullable: true}
	}
	record := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
	var file bytes.Buffer
	w := must(pqarrow.NewFileWriter(record.Schema(), &file, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	if err := w.Write(record); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}
