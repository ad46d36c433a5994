package external

import (
	"bytes"
	"testing"

	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/rows"
)

var (
	arrayOf   = parquettest.ArrayOf
	write     = parquettest.Write
	wantError = parquettest.WantError
)

func must[T any](v T, err error) T { return parquettest.Must(v, err) }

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
