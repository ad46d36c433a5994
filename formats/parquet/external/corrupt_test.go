package external

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/parquet/internal/thrift"
)

func TestCutOffFiles(t *testing.T) {
	file := write(t, []arrow.Array{arrayOf(arrow.BinaryTypes.String, `["x","y"]`)})
	for size := 12; size < len(file); size++ {
		_, err := Open(bytes.NewReader(file[:size]), int64(size))
		wantError(t, err, "cut off")
	}
	others := map[string]string{"": "too few", "id,name\n1,a\n2,b\n": "not a Parquet file", "PARE0000PARE": "encrypted"}
	for text, want := range others {
		_, err := Open(bytes.NewReader([]byte(text)), int64(len(text)))
		wantError(t, err, want)
	}
}

// int32File has one optional column.
func int32File(page []byte, rows int) parquettest.Handmade {
	return parquettest.Handmade{
		Elements: []parquettest.Element{
			{Name: "a", Repetition: parquet.Repetitions.Optional, Type: parquet.Types.Int32},
		},
		Chunks: []parquettest.Chunk{{Pages: page, Entries: rows}},
		Rows:   int64(rows),
	}
}

func TestRowCountsMustAgree(t *testing.T) {
	body := append(parquettest.Levels(1, 1, 1, 1), make([]byte, 3*4)...)
	for count, want := range map[int64]string{2: "more rows than the footer counts", 4: "ends early"} {
		file := int32File(parquettest.DataPage(3, encoding.Plain, body), 3)
		file.Rows = count
		_, err := readAll(open(t, file.Bytes()))
		wantError(t, err, want)

		file.FileRows = 3
		_, err = Open(bytes.NewReader(file.Bytes()), int64(len(file.Bytes())))
		wantError(t, err, "counts 3 rows")
	}
}

// withPage reads an optional int32 column of one row from a handmade page. Its
// header has the given fields from 2 on: the two sizes, and perhaps a checksum.
func withPage(t *testing.T, body []byte, fields ...int64) (string, error) {
	header := []byte{0x15, 0}
	for _, v := range fields {
		header = binary.AppendVarint(append(header, 0x15), v)
	}
	header = append(header, byte(4-len(fields))<<4|byte(thrift.Struct), 0x15, 2, 0x15, 0, 0x15, 6, 0x15, 6, 0, 0)
	batches, err := readAll(open(t, int32File(slices.Concat(header, body), 1).Bytes()))
	return jsonLines(batches), err
}

func TestPageChecksums(t *testing.T) {
	body := []byte{2, 0, 0, 0, 2, 1, 42, 0, 0, 0}
	sum := int64(int32(crc32.ChecksumIEEE(body)))
	if got, err := withPage(t, body, 10, 10, sum); err != nil || got != "{\"a\":42}\n" {
		t.Fatal(got, err)
	}
	body[6]++
	_, err := withPage(t, body, 10, 10, sum)
	wantError(t, err, "checksum")
}

func TestClaimedSizesAreNotAllocated(t *testing.T) {
	if _, err := withPage(t, make([]byte, 10), 2e9, 10); !errors.Is(err, encoding.ErrCorrupt) {
		t.Error(err)
	}
	if _, err := withPage(t, make([]byte, 10), 10, 2e9); !errors.Is(err, encoding.ErrCorrupt) {
		t.Error(err)
	}
	for name, footer := range map[string][]byte{
		"a long list":  append(binary.AppendUvarint([]byte{0x29, 0xfc}, 90e6), 0),
		"many members": append(binary.AppendVarint([]byte{0x29, 0x1c, 0x48, 1, 'm', 0x15}, 2e9), 0, 0x29, 0x0c, 0),
	} {
		file := parquettest.AppendFooter([]byte("PAR1"), footer)
		if _, err := Open(bytes.NewReader(file), int64(len(file))); !errors.Is(err, thrift.ErrCorrupt) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestARowThatExpandsWithoutLimitIsRefused(t *testing.T) {
	const elements, valueBytes = 100_000, 10_000
	entry := append(binary.LittleEndian.AppendUint32(nil, valueBytes), make([]byte, valueBytes)...)
	ones := bytes.Repeat([]byte{1}, elements)
	reps := append([]byte{0}, ones[1:]...)
	indexes := encoding.AppendRepeatedRun([]byte{1}, 0, elements, 1)
	body := slices.Concat(parquettest.Levels(1, reps...), parquettest.Levels(1, ones...), indexes)
	pages := parquettest.DictionaryPage(1, entry)
	pages = append(pages, parquettest.DataPage(elements, encoding.RLEDictionary, body)...)
	file := parquettest.Handmade{
		Elements: []parquettest.Element{
			{Name: "a", Repetition: parquet.Repetitions.Repeated, Type: parquet.Types.ByteArray},
		},
		Chunks: []parquettest.Chunk{{Pages: pages, Entries: elements}},
		Rows:   1,
	}
	_, err := readAll(open(t, file.Bytes()))
	wantError(t, err, `row 1, column "a": the row is larger than 128 MiB`)
}

func TestTheLevelsOfAListsMembersMustAgree(t *testing.T) {
	leaf := func(reps ...uint8) parquettest.Chunk {
		body := slices.Concat(parquettest.Levels(1, reps...), parquettest.Levels(1, 1, 1, 1), make([]byte, 3*4))
		return parquettest.Chunk{Pages: parquettest.DataPage(3, encoding.Plain, body), Entries: 3}
	}
	file := parquettest.Handmade{
		Elements: []parquettest.Element{
			{Name: "a", Repetition: parquet.Repetitions.Repeated, Children: 2},
			{Name: "x", Type: parquet.Types.Int32},
			{Name: "y", Type: parquet.Types.Int32},
		},
		Chunks: []parquettest.Chunk{leaf(0, 1, 0), leaf(0, 1, 0)},
		Rows:   2,
	}
	const element = `{"x":0,"y":0}`
	if got := readText(t, open(t, file.Bytes())); got != `{"a":[`+element+","+element+"]}\n"+`{"a":[`+element+"]}\n" {
		t.Fatal(got)
	}
	file.Chunks[1] = leaf(0, 0, 1)
	_, err := readAll(open(t, file.Bytes()))
	wantError(t, err, "do not agree")
}

// failingFile fails every read once it has an error.
type failingFile struct {
	io.ReaderAt
	err error
}

func (f *failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestStoreErrorsComeThrough(t *testing.T) {
	content := write(t, []arrow.Array{arrayOf(arrow.PrimitiveTypes.Int32, "[1]")})
	file := &failingFile{ReaderAt: bytes.NewReader(content)}
	r := must(Open(file, int64(len(content))))
	file.err = io.ErrClosedPipe
	if _, err := readAll(r); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
	if _, err := Open(file, 100); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

// survive checks that any bytes give an error or sound batches.
func survive(t *testing.T, file []byte) {
	r, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return
	}
	for group := range r.RowGroups() {
		for batch, err := range r.WithNanos(nanos.Policies{Default: nanos.Truncate}).Read(group, nil) {
			if err != nil || batch.Len == decode.BatchRows { // a few bytes may hold billions of rows
				return
			}
			for _, column := range batch.Columns {
				if err := array.ValidateFull(column); err != nil || column.Len() != batch.Len {
					t.Fatalf("a column has %d of %d rows: %v", column.Len(), batch.Len, err)
				}
			}
		}
	}
}

func TestDamagedBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, file := range parquettest.Samples(t) {
		for range 300 {
			damaged := bytes.Clone(file)
			for range 1 + random.IntN(3) {
				damaged[random.IntN(len(file))] = byte(random.Uint32())
			}
			survive(t, damaged)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range parquettest.Samples(f) {
		f.Add(file)
	}
	f.Fuzz(survive)
}
