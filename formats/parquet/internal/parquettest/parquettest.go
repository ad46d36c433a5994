// Package parquettest makes the Parquet files that the readers' tests share: random ones from Arrow's writer,
// the public corpus, and handmade ones for what no writer would produce. Start at Samples.
package parquettest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Must returns v, or panics.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// WantError fails the test unless the error's message has this text.
func WantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// ArrayOf parses a JSON array.
func ArrayOf(t arrow.DataType, values string) arrow.Array {
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	return Must(column, err)
}

// Write has Arrow's writer make a file of columns named a, b, c...
func Write(t testing.TB, columns []arrow.Array, options ...parquet.WriterProperty) []byte {
	t.Helper()
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: c.DataType(), Nullable: true}
	}
	record := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
	var file bytes.Buffer
	properties := parquet.NewWriterProperties(options...)
	w := Must(pqarrow.NewFileWriter(record.Schema(), &file, properties, pqarrow.DefaultWriterProps()))
	if err := w.Write(record); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// CorpusPaths returns the files in ../shared/corpus/parquet beside the repository, if that folder is there.
func CorpusPaths() []string {
	root := Must(os.Getwd())
	for root != filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		root = filepath.Dir(root)
	}
	return Must(filepath.Glob(filepath.Join(root, "../shared/corpus/parquet/*.parquet")))
}

// Samples returns small files of many types, encodings and codecs.
func Samples(t testing.TB) (files [][]byte) {
	for seed := range uint64(12) {
		g := Generator{rand.New(rand.NewPCG(seed, 1))}
		files = append(files, g.Write(t, g.Batch(12)))
	}
	texts := []arrow.Array{ArrayOf(arrow.BinaryTypes.String, `["abc","abd",null,""]`)}
	for _, e := range []parquet.Encoding{parquet.Encodings.DeltaByteArray, parquet.Encodings.DeltaLengthByteArray} {
		files = append(files, Write(t, texts, parquet.WithDictionaryDefault(false), parquet.WithEncoding(e)))
	}
	for _, path := range CorpusPaths() {
		if file := Must(os.ReadFile(path)); len(file) < 2000 {
			files = append(files, file)
		}
	}
	return files
}
