package decode

// Arrow's reader is the reference for the levels and values of every chunk.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/parquettest"
)

// maxEntries bounds what is compared, since a few bytes may hold billions.
const maxEntries = 5000

var errNotCompared = errors.New("the file is too large, or has Hadoop's LZ4, which Arrow lacks")

// overflowingDictionaries go on in each of the encodings that follow a full dictionary.
func overflowingDictionaries(t testing.TB) (files [][]byte) {
	var numbers, texts []string
	for i := range 700 {
		number := fmt.Sprint(i / 9 * (i % 3))
		text := `"é` + number + `"`
		if i%50 > 44 {
			number, text = "null", "null"
		}
		numbers = append(numbers, number)
		texts = append(texts, text)
	}
	column := func(t arrow.DataType, values []string) arrow.Array {
		return parquettest.ArrayOf(t, "["+strings.Join(values, ",")+"]")
	}
	columns := []arrow.Array{
		column(arrow.PrimitiveTypes.Int64, numbers),
		column(arrow.BinaryTypes.String, texts),
		column(arrow.PrimitiveTypes.Float32, numbers),
	}
	for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		for _, encodings := range [][2]parquet.Encoding{
			{parquet.Encodings.Plain, parquet.Encodings.Plain},
			{parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.DeltaByteArray},
			{parquet.Encodings.ByteStreamSplit, parquet.Encodings.DeltaLengthByteArray},
		} {
			files = append(files, parquettest.Write(t, columns,
				parquet.WithDataPageVersion(version), parquet.WithDataPageSize(40), parquet.WithBatchSize(30),
				parquet.WithDictionaryPageSizeLimit(200),
				parquet.WithEncodingFor("a", encodings[0]), parquet.WithEncodingFor("b", encodings[1])))
		}
	}
	return files
}

// ourChunks describes each chunk of the first row group.
func ourChunks(content []byte) (string, error) {
	f, err := open(content)
	if err != nil || len(f.RowGroups) == 0 {
		return "", err
	}
	chunks, err := f.readChunks(f.RowGroups[0])
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for i, c := range chunks {
		if err := c.check(f.source.size); err != nil {
			return "", err
		}
		if c.entries > maxEntries || c.codec == compress.Codecs.Lz4 {
			return "", errNotCompared
		}
		column := f.newColumn(f.Leaves[i], c, f.source, &memory{left: testOptions.BaseMemoryBytes})
		for !column.isExhausted() {
			if column.size() >= BatchBytes {
				return "", errNotCompared
			}
			if err := column.fill(column.rows() + 1); err != nil {
				return "", err
			}
		}
		if int64(column.rows()) != f.RowGroups[0].Rows {
			return "", errors.New("the chunk does not have the row group's rows")
		}
		describe(&text, column.decoded)
	}
	return text.String(), nil
}

func describe(text *strings.Builder, e entries) {
	fmt.Fprintf(text, "%d %v %v\n", e.count, e.defs, e.reps)
	for i := range e.values.Count {
		fmt.Fprintf(text, "%x,", e.values.At(i))
	}
}

func arrowsChunks(content []byte) (_ string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	reader := parquettest.Must(file.NewParquetReader(bytes.NewReader(content)))
	var text strings.Builder
	for i := range reader.MetaData().Schema.NumColumns() {
		var e entries
		switch column := parquettest.Must(reader.RowGroup(0).Column(i)).(type) {
		case *file.BooleanColumnChunkReader:
			e = readByArrow(column, func(v bool) []byte { return map[bool][]byte{false: {0}, true: {1}}[v] })
		case *file.Int32ColumnChunkReader:
			e = readByArrow(column, bytesOf[int32])
		case *file.Int64ColumnChunkReader:
			e = readByArrow(column, bytesOf[int64])
		case *file.Float32ColumnChunkReader:
			e = readByArrow(column, bytesOf[float32])
		case *file.Float64ColumnChunkReader:
			e = readByArrow(column, bytesOf[float64])
		case *file.Int96ColumnChunkReader:
			e = readByArrow(column, func(v parquet.Int96) []byte { return v[:] })
		case *file.ByteArrayColumnChunkReader:
			e = readByArrow(column, parquet.ByteArray.Bytes)
		case *file.FixedLenByteArrayColumnChunkReader:
			e = readByArrow(column, parquet.FixedLenByteArray.Bytes)
		}
		describe(&text, e)
	}
	return text.String(), nil
}

func bytesOf[T int32 | int64 | float32 | float64](v T) []byte { return arrow.GetBytes([]T{v}) }

type arrowColumn[T any] interface {
	file.ColumnChunkReader
	ReadBatchInPage(n int64, values []T, defs, reps []int16) (int64, int, error)
}

func readByArrow[T any](column arrowColumn[T], bytesOf func(T) []byte) entries {
	const step = 100
	e := entries{values: encoding.Values{Offsets: []int32{0}}}
	values, defs, reps := make([]T, step), make([]int16, step), make([]int16, step)
	for column.HasNext() && e.count <= maxEntries {
		count, valueCount, err := column.ReadBatchInPage(step, values, defs, reps)
		if err != nil || count == 0 {
			panic(fmt.Sprint("no entries: ", err))
		}
		e.count += int(count)
		for i := range count {
			if column.Descriptor().MaxDefinitionLevel() > 0 {
				e.defs = append(e.defs, uint8(defs[i]))
			}
			if column.Descriptor().MaxRepetitionLevel() > 0 {
				e.reps = append(e.reps, uint8(reps[i]))
			}
		}
		for _, v := range values[:valueCount] {
			e.values.Append(bytesOf(v))
		}
	}
	return parquettest.Must(e, column.Err())
}

func TestDecodesWhatArrowDecodes(t *testing.T) {
	files := append(parquettest.Samples(t), overflowingDictionaries(t)...)
	for _, path := range parquettest.CorpusPaths() {
		files = append(files, parquettest.Must(os.ReadFile(path)))
	}
	for i, content := range files {
		got, err := ourChunks(content)
		if errors.Is(err, errNotCompared) {
			continue
		}
		if want, wantErr := arrowsChunks(content); got != want || err != nil || wantErr != nil {
			t.Errorf("file %d: got %.200s, %v\nwant %.200s, %v", i, got, err, want, wantErr)
		}
	}
}

// The two notice different damage, so only what both accept is compared.
func FuzzDecodeGivesArrowsValues(f *testing.F) {
	for _, content := range append(parquettest.Samples(f), overflowingDictionaries(f)...) {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		got, err := ourChunks(content)
		if err != nil {
			return
		}
		if want, wantErr := arrowsChunks(content); wantErr == nil && got != want {
			t.Fatalf("got %.500s\nwant %.500s", got, want)
		}
	})
}
