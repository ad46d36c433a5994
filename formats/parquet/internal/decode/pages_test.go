package decode

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/rows"
)

// testOptions have a window so small that most headers and pages cross it.
var testOptions = Options{
	MaxFooterBytes: 1 << 20, MaxFields: 1000, MaxDepth: 100, MaxRowBytes: 1 << 20, BaseMemoryBytes: 16 << 20,
	WindowBytes: 50,
}

func open(content []byte) (*File, error) {
	return Open(bytes.NewReader(content), int64(len(content)), testOptions)
}

func noConverter(*Field) Converter { return nil }

func TestClaimedSizesAreNotAllocated(t *testing.T) {
	if _, err := (&memory{left: 512 << 20}).resize(new([]byte), 2e9); !errors.Is(err, errBomb) {
		t.Error(err)
	}
	large := make([]byte, 1<<20)
	err := decompress(compress.Codecs.Snappy, make([]byte, 10), snappy.Encode(nil, large))
	parquettest.WantError(t, err, "its size is not")
	frame := parquettest.Must(zstd.NewWriter(nil)).EncodeAll(large, nil)
	err = decompress(compress.Codecs.Zstd, make([]byte, 10), frame)
	parquettest.WantError(t, err, "exceeds")
}

// The pages get a right checksum, so that their content is decoded.
func FuzzColumn(f *testing.F) {
	f.Add(uint8(0), uint8(encoding.RLEDictionary), uint8(3), uint8(1),
		[]byte("\x01\x00\x00\x00a"), []byte("\x02\x00\x00\x00\x03\x05\x01\x04\x00"))
	f.Add(uint8(7), uint8(encoding.DeltaBinaryPacked), uint8(3), uint8(0),
		[]byte{}, encoding.AppendDeltas(nil, arrow.GetBytes([]int64{1, 5, -9}), 8))
	f.Add(uint8(5), uint8(encoding.Plain), uint8(5), uint8(0), []byte{}, []byte{0x15})
	types := []parquet.Type{parquet.Types.ByteArray, parquet.Types.Boolean, parquet.Types.Int32, parquet.Types.Int64}
	kinds := []rows.Kind{rows.Binary, rows.Boolean, rows.Int, rows.Long}
	f.Fuzz(func(t *testing.T, kind, valueEncoding, count, entries uint8, dictionary, content []byte) {
		var chunk []byte
		if entries > 0 {
			chunk = parquettest.DictionaryPage(int(entries), dictionary)
		}
		chunk = append(chunk, parquettest.DataPage(int(count), int(valueEncoding), content)...)
		element := parquettest.Element{Name: "a", Type: types[kind%4]}
		if kind&4 == 0 {
			element.Repetition = parquet.Repetitions.Optional
		}
		schema := &rows.Schema{Fields: []rows.Field{{Type: rows.Type{Kind: kinds[kind%4]}}}}
		for _, pages := range [][]byte{chunk, content} {
			file := parquettest.Must(open(parquettest.Handmade{
				Elements: []parquettest.Element{element},
				Chunks:   []parquettest.Chunk{{Pages: pages, Entries: int(count)}},
				Rows:     int64(count),
			}.Bytes()))
			half := int(count)/2 + 1
			for batch, err := range file.Read(0, Selection{file.Fields, schema, noConverter, half}) {
				if err != nil {
					break
				}
				if column := batch.Columns[0]; column.Len() != batch.Len || column.String() == "" {
					t.Fatalf("got %v for %d rows", column, batch.Len)
				}
			}
		}
	})
}

type countingFile struct {
	*bytes.Reader
	requests int
}

func (f *countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.requests++
	return f.Reader.ReadAt(p, offset)
}

func TestSmallFilesAndNeighbouringChunksTakeOneRequest(t *testing.T) {
	column := parquettest.ArrayOf(arrow.PrimitiveTypes.Int64, "[1,2]")
	content := parquettest.Write(t, []arrow.Array{column, column, column})
	schema := &rows.Schema{Fields: slices.Repeat([]rows.Field{{Type: rows.Type{Kind: rows.Long}}}, 3)}
	for _, c := range []struct {
		wholeFile, wholeGroup int64
		want                  int
	}{{1 << 20, 1 << 20, 1}, {0, 1 << 20, 2}, {0, 0, 4}} {
		options := testOptions
		options.WindowBytes = 1 << 20
		options.WholeFileBytes = c.wholeFile
		options.WholeGroupBytes = c.wholeGroup
		source := &countingFile{Reader: bytes.NewReader(content)}
		file := parquettest.Must(Open(source, source.Size(), options))
		for batch, err := range file.Read(0, Selection{file.Fields, schema, noConverter, BatchRows}) {
			if got := parquettest.Must(batch, err).Columns[2].String(); got != "[1 2]" {
				t.Error(got)
			}
		}
		if source.requests != c.want {
			t.Errorf("%+v took %d requests", c, source.requests)
		}
	}
}
