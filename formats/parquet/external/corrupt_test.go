package external

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"lakefeed/formats/convert/nanos"
)

func TestCutOffFiles(t *testing.T) {
	file := write(t, []arrow.Array{arrayOf(arrow.BinaryTypes.String, `["x","y"]`)})
	for size := 12; size < len(file); size++ {
		_, err := Open(bytes.NewReader(file[:size]), int64(size))
		wantError(t, err, "cut off")
	}
	for text, want := range map[string]string{"": "too few", "id,name\n1,a\n2,b\n": "not a Parquet file", "PARE0000PARE": "encrypted"} {
		_, err := Open(bytes.NewReader([]byte(text)), int64(len(text)))
		wantError(t, err, want)
	}
}

func TestRowCountsMustAgree(t *testing.T) {
	file := write(t, []arrow.Array{arrayOf(arrow.PrimitiveTypes.Int32, "[1,2,3]")})
	for count, want := range map[int64]string{2: "more rows than the footer counts", 4: "ends early"} {
		r := open(t, file)
		r.meta.RowGroups[0].NumRows = count
		_, err := readAll(r)
		wantError(t, err, want)
		wantError(t, checkRowCounts(r.meta), "counts 3 rows")
	}
}

// withPage reads an optional int32 column of one row from a handmade page. Its
// header has the given fields from 2 on: the two sizes, and perhaps a checksum.
func withPage(t *testing.T, body []byte, fields ...int64) (string, error) {
	r := open(t, write(t, []arrow.Array{arrayOf(arrow.PrimitiveTypes.Int32, "[1]")}, parquet.WithDictionaryDefault(false)))
	page := []byte{0x15, 0}
	for _, v := range fields {
		page = binary.AppendVarint(append(page, 0x15), v)
	}
	page = append(page, byte(4-len(fields))<<4|thriftStruct, 0x15, 2, 0x15, 0, 0x15, 6, 0x15, 6, 0, 0)
	file := slices.Concat([]byte(magic), page, body)
	r.file, r.size = bytes.NewReader(file), int64(len(file))
	r.meta.RowGroups[0].Columns[0].MetaData.TotalCompressedSize = r.size - 4
	batches, err := readAll(r)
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
	if _, err := withPage(t, make([]byte, 10), 2e9, 10); !errors.Is(err, errPage) {
		t.Error(err)
	}
	if _, err := (&rowGroup{allowance: baseAllowance}).resize(new([]byte), 2e9); !errors.Is(err, errBomb) {
		t.Error(err)
	}
	if _, err := withPage(t, make([]byte, 10), 10, 2e9); !errors.Is(err, errPage) {
		t.Error(err)
	}
	large := make([]byte, 1<<20)
	wantError(t, expand(compress.Codecs.Snappy, make([]byte, 10), snappy.Encode(nil, large)), "its size is not")
	wantError(t, expand(compress.Codecs.Zstd, make([]byte, 10), must(zstd.NewWriter(nil)).EncodeAll(large, nil)), "exceeds")
	if _, ok := skipDeltas(append(binary.AppendUvarint(nil, 1<<31), 1, 2, 0, 0, 0)); ok {
		t.Error("a delta block of two billion values was accepted")
	}
	for name, footer := range map[string][]byte{
		"a long list":  append(binary.AppendUvarint([]byte{0x29, 0xfc}, 90e6), 0),
		"many members": append(binary.AppendVarint([]byte{0x29, 0x1c, 0x48, 1, 'm', 0x15}, 2e9), 0, 0),
	} {
		if err := checkFooter(footer); !errors.Is(err, errMetadata) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

type failingFile struct{ err error }

func (f failingFile) ReadAt([]byte, int64) (int, error) { return 0, f.err }

func TestStoreErrorsComeThrough(t *testing.T) {
	r := open(t, write(t, []arrow.Array{arrayOf(arrow.PrimitiveTypes.Int32, "[1]")}))
	r.file = failingFile{io.ErrClosedPipe}
	if _, err := readAll(r); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
	if _, err := Open(r.file, 100); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

func samples(t testing.TB) (files [][]byte) {
	for seed := range uint64(12) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		files = append(files, g.write(t, g.batch(12)))
	}
	for _, encoding := range []parquet.Encoding{parquet.Encodings.DeltaByteArray, parquet.Encodings.DeltaLengthByteArray} {
		column := arrayOf(arrow.BinaryTypes.String, `["abc","abd",null,""]`)
		files = append(files, write(t, []arrow.Array{column}, parquet.WithDictionaryDefault(false), parquet.WithEncoding(encoding)))
	}
	paths, _ := filepath.Glob(filepath.Join(corpus, "*.parquet"))
	for _, path := range paths {
		if file := must(os.ReadFile(path)); len(file) < 2000 {
			files = append(files, file)
		}
	}
	return files
}

// survive checks that any bytes give an error or sound batches.
func survive(t *testing.T, file []byte) {
	r, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return
	}
	for group := range r.RowGroups() {
		for batch, err := range r.WithNanos(nanos.Policies{Default: nanos.Truncate}).Read(group, nil) {
			if err != nil || batch.Len == batchRows { // a few bytes may hold billions of rows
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
	for _, file := range samples(t) {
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
	for _, file := range samples(f) {
		f.Add(file)
	}
	f.Fuzz(survive)
}
