package orc

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/nanos"
)

func TestCutOffFiles(t *testing.T) {
	declared := columnsOf("a:string,b:int")
	for _, compression := range compressions {
		file := write(t, declared, compression, stripeBytes, batchOf(Schema(declared), `["x","y"]`, "[1,null]"))
		for size := len(magic) + 1; size < len(file); size++ {
			_, err := Open(bytes.NewReader(file[:size]), int64(size))
			wantError(t, err, "cut off")
		}
	}
	_, err := Open(strings.NewReader("id,name\n1,a\n2,b\n"), 16)
	wantError(t, err, "not an ORC file")
}

func TestHive11PostscriptWithoutMagic(t *testing.T) {
	declared := columnsOf("a:int")
	file := write(t, declared, "zlib", stripeBytes, batchOf(Schema(declared), "[1]"))
	const signature = 7
	file = append(file[:len(file)-1-signature], file[len(file)-1]-signature)
	sameLines(t, lines(mustRead(t, open(t, file))), []string{`{"a":1}`})
}

// forge writes a file of one column, whose streams the caller fills.
func forge(columnType string, rows int64, fill func(column *encoder)) []byte {
	var file bytes.Buffer
	w := must(NewWriter(&file, columnsOf("a:"+columnType), Options{Compression: "zstd"}))
	w.encoders[0].stripe.count = rows
	fill(w.encoders[1])
	must(0, w.Close())
	return file.Bytes()
}

func TestClaimedSizesAreNotAllocated(t *testing.T) {
	for want, file := range map[string][]byte{
		"ends early":  forge("binary", 1, func(e *encoder) { e.secondary.add(100 << 20) }),
		"larger than": forge("string", 1, func(e *encoder) { e.secondary.add(1 << 40) }),
		"bomb":        forge("array<array<int>>", 1, func(e *encoder) { e.secondary.add(1 << 31) }),
		"row 2":       forge("int", 1<<31-1, func(e *encoder) { e.addInt(1) }),
		"not valid":   forge("string", 1, func(e *encoder) { e.addText([]byte("\xc4\xe3")) }),
		"null key": forge("map<int,int>", 1, func(e *encoder) {
			e.secondary.add(1)
			e.members[0].present.add(false)
			e.members[0].stripe.hasNull = true
		}),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readAll(open(t, file))
		runtime.ReadMemStats(&after)
		wantError(t, err, want)
		if after.TotalAlloc-before.TotalAlloc > 4<<20 {
			t.Errorf("%v took %d bytes", err, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestChunksCannotOutgrowTheBlock(t *testing.T) {
	for _, name := range compressions[1:] {
		kind := must(parseCodec(name))
		chunk := must(newCompressor(kind)).chunk(make([]byte, writeBlock))
		_, err := (&decompressor{codec: kind, block: 1000}).expand(chunk[3:])
		wantError(t, err, "chunk is corrupt")

		file := &tail{codec: kind, block: writeBlock}
		in := &input{source: file.source(nil, 1<<20), stored: bytes.Repeat(chunk, 100)}
		if _, err := in.all(); !errors.Is(err, errBomb) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestLargeValuesMakeShortBatches(t *testing.T) {
	value := bytes.Repeat([]byte("x"), 500_000)
	count := 0
	for batch, err := range open(t, forge("string", 100, func(e *encoder) {
		for range 100 {
			e.addText(value)
		}
	})).Read(0, nil) {
		count += must(batch, err).Len
		if batch.Size() > batchBytes+600_000 {
			t.Fatalf("a batch holds %d bytes", batch.Size())
		}
	}
	if count != 100 {
		t.Fatalf("read %d rows", count)
	}
}

// meteredFile fails once it has given its budget of bytes.
type meteredFile struct {
	io.ReaderAt
	budget int
}

func (f *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.budget -= len(p)
	if f.budget < 0 {
		return 0, io.ErrClosedPipe
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestLongStreamsAreFetchedInWindows(t *testing.T) {
	declared := columnsOf("a:string,b:int")
	noise := make([]byte, 3*windowBytes)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range noise {
		noise[i] = 'a' + byte(random.IntN(26))
	}
	batch := batchOf(Schema(declared), `["`+string(noise)+`"]`, "[7]")
	for _, compression := range compressions {
		r := open(t, write(t, declared, compression, stripeBytes, batch))
		if got := mustRead(t, r)[0]; !array.Equal(got.Columns[0], batch.Columns[0]) {
			t.Fatalf("%s changed the value", compression)
		}
		r.file = &meteredFile{r.file, windowBytes + 1000}
		for got, err := range r.Read(0, []int{1}) {
			if !array.Equal(must(got, err).Columns[0], batch.Columns[1]) {
				t.Fatal(got.Columns)
			}
		}
		if _, err := readAll(r); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("the store's error came as %v", err)
		}
	}
}

func samples(t testing.TB) (files [][]byte) {
	for seed := range uint64(16) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		declared := g.members(4, true, 0)
		compression := compressions[max(0, int(seed)-11)]
		files = append(files, write(t, declared, compression, stripeBytes, g.batch(declared, 30)))
	}
	paths, _ := filepath.Glob(filepath.Join(corpus, "*.orc"))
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
	for stripe := range r.Stripes() {
		for batch, err := range r.WithNanos(nanos.Policies{Default: nanos.Truncate}).Read(stripe, nil) {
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
		for range 400 {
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
