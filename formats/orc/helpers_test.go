package orc

import (
	"bytes"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t tester, file []byte) *Reader {
	t.Helper()
	r, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

func readAll(r *Reader) (batches []rows.Batch, err error) {
	for stripe := range r.Stripes() {
		for batch, err := range r.Read(stripe, nil) {
			if err != nil {
				return nil, err
			}
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

func mustRead(t tester, r *Reader) []rows.Batch {
	t.Helper()
	batches, err := readAll(r)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return batches
}

func lines(batches []rows.Batch) (out []string) {
	for _, batch := range batches {
		for row := range batch.Len {
			out = append(out, string(rows.AppendJSON(nil, &batch, row)))
		}
	}
	return out
}

func sameLines(t tester, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func wantError(t tester, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// columnsOf reads "a:int,b:string".
func columnsOf(text string) []Column { return must(ParseType("struct<" + text + ">")).Members }

// batchOf takes a JSON array of values for each column.
func batchOf(schema *rows.Schema, values ...string) rows.Batch {
	batch := rows.Batch{Schema: schema, Columns: make([]arrow.Array, len(values))}
	for i, text := range values {
		t := schema.Fields[i].Type.Arrow()
		column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(text))
		batch.Columns[i] = must(column, err)
		batch.Len = column.Len()
	}
	return batch
}

// write returns a file whose stripes end at the given size.
func write(t tester, columns []Column, compression string, limit int64, batches ...rows.Batch) []byte {
	t.Helper()
	var file bytes.Buffer
	w := must(NewWriter(&file, columns, Options{Compression: compression}))
	w.stripeLimit = limit
	for _, batch := range batches {
		if err := w.Write(batch); err != nil {
			t.Fatalf("%v", err)
		}
	}
	if err := w.Close(); err != nil || w.Size() != int64(file.Len()) {
		t.Fatalf("closing gave %v and a size of %d for %d bytes", err, w.Size(), file.Len())
	}
	return file.Bytes()
}

var compressions = []string{"NONE", "zlib", "Snappy", "lz4", "zstd"}
