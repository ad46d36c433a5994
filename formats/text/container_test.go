package text

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/text/compression"
)

var codecs = []compression.Codec{compression.Gzip, compression.Bzip2, compression.Zstd, compression.Zip}

func packed(t testing.TB, codec compression.Codec, text string) string {
	var file bytes.Buffer
	w := must(codec.NewWriter(&file, "a.csv"))(t)
	must(io.WriteString(w, text))(t)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func zipped(t testing.TB, namesAndTexts ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(namesAndTexts); i += 2 {
		must(io.WriteString(must(w.Create(namesAndTexts[i]))(t), namesAndTexts[i+1]))(t)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%d,\"line\n%d\"\n", i, i)
	}
	return text.String()
}

func TestEncodings(t *testing.T) {
	in := func(name string) ReadOptions { return ReadOptions{Encoding: name} }
	many := strings.Repeat("\xd6\xd0\xce\xc4x", 40000)
	runCases(t, CSV, []readCase{
		{name: "GBK", options: in("gbk"), file: "\xd6\xd0,\xce\xc4\n", rows: "中|文"},
		{name: "GBK that is UTF-8 by chance", options: in("GB2312"), file: "1,\xc5\xae\n", rows: "1|女"},
		{
			name: "GBK whose second byte is the delimiter", options: ReadOptions{Encoding: "GBK", FieldDelimiter: "|"},
			file: "\x96\x7c|a\n", rows: "東|a",
		},
		{name: "characters across chunks", options: in("GB18030"), file: many, rows: strings.Repeat("中文x", 40000)},
		{name: "Latin-1", options: in("ISO-8859-1"), file: "caf\xe9", rows: "café"},
		{
			name: "UTF-16 by its mark", options: in("GBK"), file: "\xff\xfea\x00,\x00\x2d\x4e\xfd\xff\r\x00\n\x00",
			rows: "a|中\ufffd",
		},
		{name: "UTF-16 unmarked", file: "a\x00,\x00b\x00\n\x00", err: "such as UTF-16LE"},
		{name: "half a surrogate", file: "\xff\xfea\x00\x00\xd8b\x00", err: "not valid UTF-16LE"},
		{name: "GBK as UTF-8", file: "a,b\n\xd6\xd0,x\n", err: "line 2: the byte 0xD6 is not valid UTF-8"},
		{name: "late bad byte", file: strings.Repeat("aaaaaaa\n", 40000) + "\xff", err: "line 40001: the byte 0xFF"},
		{name: "the encoding is not guessed", options: in("latin1"), file: "café\n", rows: "cafÃ©"},
		{
			name: "NUL as the delimiter", options: ReadOptions{FieldDelimiter: `\x00`}, file: "a\x00b\x00c\x00d\n",
			rows: "a|b|c|d",
		},
		{name: "bad GBK", options: in("GBK"), file: "a\nb\n\xd6\n", err: "line 3: the text is not valid GBK"},
		{name: "unknown", options: in("utf9"), err: `unknown encoding "utf9"`},
	})
}

func TestCompression(t *testing.T) {
	var cases []readCase
	for _, codec := range codecs {
		name, file := string(codec), packed(t, codec, "a,b\n1,2\n")
		large := []byte(packed(t, codec, numberedLines(300)))
		cases = append(cases,
			readCase{
				name: name, options: ReadOptions{Compression: strings.ToUpper(name), SkipHeader: true}, file: file,
				rows: "1|2",
			},
			readCase{name: name + " undeclared", file: file, rows: "a|b / 1|2"},
			readCase{
				name: name + " but plain", options: ReadOptions{Compression: name}, file: "a,b\n",
				err: "not compressed that way",
			},
			readCase{name: name + " of nothing", options: ReadOptions{Compression: name}, file: packed(t, codec, "")},
		)
		if codec != compression.Zip {
			cases = append(cases, readCase{name: name + " joined", file: file + file, rows: "a|b / 1|2 / a|b / 1|2"})
		}
		for size := 10; size < len(large); size++ {
			_, err := read(ReadOptions{Format: CSV}, string(large[:size]))
			wantError(t, err, "cut off")
		}
		large[len(large)/2] ^= 0x55
		cases = append(cases, readCase{name: name + " corrupt", file: string(large), err: "the " + name + " file is"})
	}
	runCases(t, CSV, append(cases,
		readCase{
			name: "another codec", options: ReadOptions{Compression: "zip"}, file: packed(t, compression.Gzip, "a"),
			err: "the file is gzip",
		},
		readCase{
			name: "twice", file: zipped(t, "a.gz", packed(t, compression.Gzip, "a")),
			err: `entry "a.gz": the file is compressed twice`,
		},
		readCase{name: "workbook", file: zipped(t, "[Content_Types].xml", "<x/>"), err: "save it as CSV"},
		readCase{
			name: "tar", file: packed(t, compression.Gzip, "a.csv"+strings.Repeat("\x00", 252)+"ustar\x0000"),
			err: "tar archive",
		},
		readCase{name: "snappy", options: ReadOptions{Compression: "snappy"}, err: "gzip, bzip2, zip or zstd"},
	))
}

func TestZipOfSeveralFiles(t *testing.T) {
	file := zipped(t, "d/", "", "empty.csv", "", "d/a.csv", "id,n\n1,2", "__MACOSX/._a.csv", "\x00\xff", "b.csv",
		"\ufeffn,id\r\n4,3\r\nx,5\r\n")
	scratch := t.TempDir()
	d := must(NewDecoder(ReadOptions{
		Format: CSV, Columns: []Column{named("id", long), named("n", long)}, TempDir: scratch,
	}))(t)
	for _, input := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
		got := must(readWith(d, input))(t)
		if strings.Join(got.rows, " ") != "1|2 3|4" || len(got.dirty) != 1 || got.dirty[0].Entry != "b.csv" ||
			got.dirty[0].Line != 3 {
			t.Errorf("got %q and %+v", got.rows, got.dirty)
		}
	}
	if left := must(os.ReadDir(scratch))(t); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestDecompressionBomb(t *testing.T) {
	file := strings.Repeat(packed(t, compression.Zstd, strings.Repeat("\n", 1<<20)), 1000)
	r := must(must(NewDecoder(ReadOptions{Format: JSON, Columns: indexed(str)}))(t).Open(strings.NewReader(packed(t,
		compression.Zstd, "[1]") + file)))(t)
	defer r.Close()
	must(r.Next())(t)
	_, err := r.Next()
	wantError(t, err, "decompression bomb")
}

func TestFailedInputIsNotTheEnd(t *testing.T) {
	for _, broken := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection lost: %w", io.EOF)} {
		for _, encoding := range []string{"UTF-8", "GBK"} {
			for _, codec := range append(codecs, compression.None) {
				for _, lines := range []int{0, 2, 2000} {
					input := io.MultiReader(strings.NewReader(packed(t, codec, numberedLines(lines))),
						iotest.ErrReader(broken))
					decoder := must(NewDecoder(ReadOptions{Format: CSV, Encoding: encoding}))(t)
					if _, err := readWith(decoder, input); !errors.Is(err, broken) {
						t.Errorf("%s %s of %d lines: got %v, want %v", codec, encoding, lines, err, broken)
					}
				}
			}
		}
	}
}

func TestBlocksParseOnManyGoroutines(t *testing.T) {
	const lines = 50000
	d := must(NewDecoder(ReadOptions{Format: CSV, Columns: indexed(long, str), BlockBytes: 4096}))(t)
	r := must(d.Open(strings.NewReader(packed(t, compression.Gzip, numberedLines(lines)))))(t)
	defer r.Close()
	var group sync.WaitGroup
	var seen [lines]atomic.Int32
	for block, err := r.Next(); err != io.EOF; block, err = r.Next() {
		if err != nil || block.Size() > 4096 {
			t.Fatal(block, err)
		}
		group.Go(func() {
			parsed, err := block.Parse()
			if err != nil {
				t.Error(err)
			}
			for row := range parsed.Batch.Len {
				n := parsed.Batch.Columns[0].(*array.Int64).Value(row)
				if parsed.Batch.Columns[1].ValueStr(row) == fmt.Sprint("line\n", n) {
					seen[n].Add(1)
				}
			}
		})
	}
	group.Wait()
	for n := range seen {
		if times := seen[n].Load(); times != 1 {
			t.Fatalf("row %d was read %d times", n, times)
		}
	}
}

func TestShortLinesMakeSmallBlocks(t *testing.T) {
	got := must(read(ReadOptions{Format: CSV}, strings.Repeat("a\n", 200000)))(t)
	if len(got.rows) != 200000 || got.batches[0].Len > blockRecords {
		t.Errorf("%d rows, %d in the first block", len(got.rows), got.batches[0].Len)
	}
}
