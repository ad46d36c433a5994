package text

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"lakefeed/formats/rows"
)

func TestWrite(t *testing.T) {
	typed := batchOf(t, `{"n":-1,"x":2,"t":"2024-01-02T03:04:05Z","b":"aGk=","l":[1,2]}`+"\n"+`{"x":"NaN"}`+"\n{}",
		named("n", long), named("x", double), named("t", instant), named("b", binary), named("l", listOf(long)))
	texts := func(values ...string) rows.Batch {
		return batchOf(t, `{"s":"`+strings.Join(values, "\"}\n{\"s\":\"")+`"}`, named("s", str), named("s", str))
	}
	for name, c := range map[string]struct {
		options WriteOptions
		batch   rows.Batch
		want    string
		fault   string
	}{
		"csv": {WriteOptions{Format: CSV}, typed, "-1,2.0,2024-01-02 03:04:05,hi,\"[1,2]\"\n,NaN,,,\n\"\",,,,\n", ""},
		"text with every option": {WriteOptions{
			Format: Text, FieldDelimiter: `\t`, LineDelimiter: `\r\n`, Header: strings.Fields("a b c d e"),
			NullFormat: `\N`, DateFormat: "yyyy/M/d HH", Zone: zone(t, "Asia/Shanghai"), Base64: true,
		},
			typed,
			"a\tb\tc\td\te\r\n-1\t2.0\t2024/1/2 11\taGk=\t[1,2]\r\n" +
				"\\N\tNaN\t\\N\t\\N\t\\N\r\n\\N\t\\N\t\\N\t\\N\t\\N\r\n", ""},
		"jsonl": {WriteOptions{Format: JSONL}, typed,
			`{"n":-1,"x":2.0,"t":"2024-01-02 03:04:05","b":"aGk=","l":[1,2]}` + "\n" +
				`{"n":null,"x":"NaN","t":null,"b":null,"l":null}` + "\n" +
				`{"n":null,"x":null,"t":null,"b":null,"l":null}` + "\n", ""},
		"json": {
			WriteOptions{Format: JSON, Header: []string{"a", "b"}}, texts(`\"\u0001`, "é"),
			"[\n" + `{"a":"\"\u0001","b":"\"\u0001"},` + "\n" + `{"a":"é","b":"é"}` + "\n]\n", "",
		},
		"quotes": {
			WriteOptions{Format: CSV, NullFormat: "null"}, texts(" a", `\"`, "#", "", "null"),
			"\" a\",\" a\"\n\"\"\"\",\"\"\"\"\n\"#\",#\n\"\",\"\"\n\"null\",\"null\"\n", "",
		},
		"half a delimiter":   {WriteOptions{Format: CSV, FieldDelimiter: "::"}, texts("a:"), "\"a:\"::\"a:\"\n", ""},
		"text never escapes": {WriteOptions{Format: Text}, texts(`a\"`, `b\nc`), "a\",a\"\n", "holds a line end"},
		"CR in text":         {WriteOptions{Format: Text}, texts("a", `b\r`), "a,a\n", "holds a line end"},
		"LF as data": {
			WriteOptions{Format: Text, LineDelimiter: "~"}, texts(`a\n`, "b~"), "a\n,a\n~", "holds a line end",
		},
		"delimiter in text": {WriteOptions{Format: Text}, texts("a", "b,c"), "a,a\n", `holds the delimiter ","`},
		"half of one in text": {
			WriteOptions{Format: Text, FieldDelimiter: "::"}, texts(":a:b", "a:"), ":a:b:::a:b\n",
			"holds the delimiter",
		},
		"GBK": {
			WriteOptions{Format: CSV, Encoding: "GBK"}, texts("中", "😀", "a"), "\xd6\xd0,\xd6\xd0\na,a\n",
			"GBK has no character '😀' (U+1F600)",
		},
		"UTF-16": {
			WriteOptions{Format: CSV, Encoding: "UTF-16"}, texts("a"), "\xfe\xff\x00a\x00,\x00a\x00\n", "",
		},
		"for Excel": {WriteOptions{Format: CSV, Encoding: "utf-8-bom"}, texts("a"), "\ufeffa,a\n", ""},
		"raw bytes": {
			WriteOptions{Format: CSV}, batchOf(t, "{\"b\":\"aGk=\"}\n{\"b\":\"/w==\"}", named("b", binary)), "hi\n",
			"byteEncoding base64",
		},
		"formulas unguarded": {WriteOptions{Format: CSV}, texts("=1"), "=1,=1\n", ""},
		"formulas": {
			WriteOptions{Format: CSV, GuardFormulas: true, Header: []string{"@a", "b"}}, texts("=1", " +1", "a=1"),
			"'@a,b\n'=1,'=1\n' +1,' +1\na=1,a=1\n", "",
		},
		"formulas in text": {
			WriteOptions{Format: Text, GuardFormulas: true}, texts("-a", "a,=1"), "'-a,'-a\n", "holds the delimiter",
		},
		"numbers unguarded": {
			WriteOptions{Format: CSV, GuardFormulas: true}, batchOf(t, `{"n":-1}`, named("n", long)), "-1\n", "",
		},
	} {
		got, faults := write(t, c.options, c.batch.Schema, c.batch)
		if got != c.want || len(faults) != min(1, len(c.fault)) ||
			c.fault != "" && (faults[0].Row != 1 || !strings.Contains(faults[0].Reason, c.fault)) {
			t.Errorf("%s: got %q and %v, want %q and %q", name, got, faults, c.want, c.fault)
		}
	}
}

func TestFileWithoutRows(t *testing.T) {
	for format, want := range map[Format]string{CSV: "a,b\n", Text: "a,b\n", JSON: "[\n]\n", JSONL: ""} {
		if got, _ := write(t, WriteOptions{Format: format, Header: []string{"a", "b"}}, &rows.Schema{}); got != want {
			t.Errorf("%s: got %q, want %q", format, got, want)
		}
	}
}

func TestBadWriteOptions(t *testing.T) {
	schema := &rows.Schema{Fields: []rows.Field{{Name: "a", Type: str}, {Name: "a", Type: str}}}
	for want, options := range map[string]WriteOptions{
		`not "xml"`:                {Format: "xml"},
		"1 names for 2 columns":    {Format: CSV, Header: []string{"a"}},
		"header: latin1 has no":    {Format: CSV, Header: []string{"a", "中"}, Encoding: "latin1"},
		"delimiter: latin1 has no": {Format: CSV, FieldDelimiter: "，", Encoding: "latin1"},
		"holds a delimiter":        {Format: CSV, NullFormat: "a,b"},
		"cannot hold the quote":    {Format: CSV, FieldDelimiter: `"`},
		"for csv and text only":    {Format: JSON, GuardFormulas: true},
		"lineDelimiter must be":    {Format: JSONL, LineDelimiter: "~"},
		`have the key "a"`:         {Format: JSONL},
	} {
		_, err := NewEncoder(schema, options)
		wantError(t, err, want)
	}
}

func TestCutIntoFiles(t *testing.T) {
	source := must(read(ReadOptions{Format: CSV}, numberedLines(200)))(t)
	for _, format := range []Format{CSV, JSON, JSONL} {
		for _, limit := range []int64{1, 500} {
			e := must(NewEncoder(source.schema, WriteOptions{
				Format: format, Header: []string{"a", "b"}, Encoding: "UTF-16",
			}))(t)
			var got []string
			for rest, _ := e.Encode(source.batches[0]); rest.Len() > 0; {
				var file bytes.Buffer
				var head Encoded
				w := must(e.NewWriter(&file, ""))(t)
				head, rest = rest.Cut(limit - w.Size())
				if err := errors.Join(w.Write(head), w.Close()); err != nil {
					t.Fatal(err)
				}
				if size := int64(file.Len()); limit > 1 && (size > limit || size < limit-70 && rest.Len() > 0) {
					t.Errorf("%s: a file of %d bytes", format, size)
				}
				got = append(got,
					must(read(ReadOptions{Format: format, SkipHeader: format == CSV}, file.String()))(t).rows...)
			}
			if strings.Join(got, " ") != strings.Join(source.rows, " ") {
				t.Errorf("%s in files of %d: got %q", format, limit, got)
			}
		}
	}
}

func TestEncodeOnManyGoroutines(t *testing.T) {
	file := numberedLines(2000)
	source := must(read(ReadOptions{Format: CSV}, file))(t)
	e := must(NewEncoder(source.schema, WriteOptions{Format: CSV, Encoding: "GBK"}))(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if encoded, _ := e.Encode(source.batches[0]); string(encoded.text) != file {
				t.Error("the text differs")
			}
		})
	}
	group.Wait()
}

func TestWriterReportsAFailedOutput(t *testing.T) {
	batch := batchOf(t, `{"a":1}`, named("a", long))
	for _, codec := range append(codecs, "") {
		_, out := io.Pipe()
		if err := out.Close(); err != nil {
			t.Fatal(err)
		}
		e := must(NewEncoder(batch.Schema, WriteOptions{Format: CSV, Compression: string(codec)}))(t)
		w := must(e.NewWriter(out, "a"))(t)
		encoded, _ := e.Encode(batch)
		_ = w.Write(encoded) // a compressor may hold the rows back, so only Close must fail
		if err := w.Close(); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", codec, err)
		}
	}
}
