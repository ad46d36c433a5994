package text

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/text/compression"
)

// readAtTwoSizes checks that where a file is cut makes no difference.
func readAtTwoSizes(t *testing.T, options ReadOptions, file string, size uint8) (content, error) {
	whole, err := read(options, file)
	options.BlockBytes = 1 + int(size)
	cut, cutErr := read(options, file)
	// Where a line end such as ~~ overlaps itself, a run of ~ has no one count of lines.
	if end := csvscan.Unescape(options.LineDelimiter); len(end) > 1 && strings.Contains(end[1:], end[:1]) {
		for i := range min(len(whole.dirty), len(cut.dirty)) {
			cut.dirty[i].Line = whole.dirty[i].Line
		}
	}
	if (err == nil) != (cutErr == nil) ||
		err == nil &&
			(!slices.Equal(whole.rows, cut.rows) || !reflect.DeepEqual(whole.dirty, cut.dirty) ||
				whole.blank != cut.blank) {
		t.Fatalf("%+v\nwhole: %q, %v, %v\n  cut: %q, %v, %v",
			options, whole.rows, whole.dirty, err, cut.rows, cut.dirty, cutErr)
	}
	return whole, err
}

func FuzzDelimited(f *testing.F) {
	f.Add("a,b\r\n\"c\"\"\n\", d\n#\"\n", "", "", uint8(0), uint8(2))
	f.Add("1::\"a::b\":::3~~~\\\"x::y~~", "::", "~~", uint8(7), uint8(0))
	f.Add("sep=;\na;b\r\"", `\t`, "", uint8(24), uint8(1))
	f.Fuzz(checkDelimited)
}

func checkDelimited(t *testing.T, file, field, line string, flags, size uint8) {
	on := func(bit int) bool { return flags>>bit&1 == 1 }
	options := config("escapeMode", []any{nil, 2, 1, 3}[flags&1|flags>>5&2], "useComments", on(1), "trimWhitespace",
		!on(2), "skipEmptyRecords", !on(3), "useTextQualifier", !on(5))
	options.Format, options.FieldDelimiter, options.LineDelimiter, options.SkipHeader = CSV, field, line, on(4)
	_, _ = readAtTwoSizes(t, options, file, size)
}

// Text made only of the characters that matter finds what a short fuzz run does not.
func TestCutterAgreesWithScanner(t *testing.T) {
	for seed := range uint64(20000) {
		r := rand.New(rand.NewPCG(seed, 2))
		field, line := pick(r, ",", ",", " ", "\t", "::", ":", ":~", "~~:"), pick(r, "", "", "~", "~~", ":~", "\r")
		file := "a" + field + "b" + cmp.Or(line, "\n")
		for range r.IntN(30) {
			file += pick(r, "a", `"`, `"`, `\`, "#", " ", ":", "~", "\r", "\n", field, field, line)
		}
		checkDelimited(t, file, field, line, uint8(r.IntN(128)&r.IntN(128)), uint8(r.IntN(8)))
	}
}

func FuzzCSVAgainstStandardLibrary(f *testing.F) {
	f.Add("a,b\n\"c\"\"\n\", d\n")
	f.Fuzz(func(t *testing.T, body string) {
		// The two differ by design over CRs, and over rows that hold nothing.
		want, err := csv.NewReader(strings.NewReader("first,second\n" + body)).ReadAll()
		if err != nil || !utf8.ValidString(body) || strings.ContainsAny(body, "\r\x00") ||
			slices.ContainsFunc(want, func(r []string) bool { return r[0]+r[1] == "" }) {
			t.Skip()
		}
		options := config("trimWhitespace", false, "delimiter", ",")
		options.Format = CSV
		got := must(read(options, "first,second\n"+body))(t)
		if len(got.rows) != len(want) {
			t.Fatalf("got %q, want %q", got.rows, want)
		}
		for row, record := range want {
			if columns := got.batches[0].Columns; columns[0].ValueStr(row) != record[0] ||
				columns[1].ValueStr(row) != record[1] {
				t.Fatalf("got %q, want %q", got.rows[row], record)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`[{"id":1,"name":"\"]"}, [2], 3,"x"]`, uint8(3))
	f.Fuzz(func(t *testing.T, file string, size uint8) {
		got, err := readAtTwoSizes(t, ReadOptions{Format: JSON, Columns: indexed(str)}, file, size)
		var want []json.RawMessage
		if utf8.ValidString(file) && json.Unmarshal([]byte(file), &want) == nil && want != nil &&
			(err != nil || len(got.rows)+len(got.dirty) != len(want)) {
			t.Fatalf("got %q, %v and %v for %d elements", got.rows, got.dirty, err, len(want))
		}
	})
}

func FuzzJSONLines(f *testing.F) {
	f.Add("{\"a\":1,\"B\":[\"x\"]}\r\n\n{\"a\":\"2024-01-02\"}\n{\n", uint8(3), uint8(3))
	f.Fuzz(func(t *testing.T, file string, kind, size uint8) {
		wanted := []Column{named("a", everyType[int(kind)%len(everyType)]), named("b", listOf(str))}
		_, _ = readAtTwoSizes(t, ReadOptions{Format: JSONL, Columns: wanted}, file, size)
		_, _ = readAtTwoSizes(t, ReadOptions{Format: JSONL}, file, size)
	})
}

// A value that was read must be read the same from what is written for it.
func FuzzValues(f *testing.F) {
	for kind, text := range []string{
		3: "-1e3", 6: "0.125", 9: "2024/1/2", 10: "3:04 PM", 12: "2024-01-02T03:04:05.6+08:00", 14: "1.50",
		18: `{"1":2}`,
	} {
		f.Add(text, uint8(kind))
	}
	f.Fuzz(func(t *testing.T, text string, kind uint8) {
		options := ReadOptions{
			Format: CSV, FieldDelimiter: `\x02`, Columns: indexed(everyType[int(kind)%len(everyType)]), Base64: true,
		}
		first, err := read(options, `"`+strings.ReplaceAll(text, `"`, `""`)+`"`)
		if err != nil || len(first.rows) == 0 || strings.Contains(text, "\x00") {
			t.Skip()
		}
		file, _ := write(t, WriteOptions{Format: CSV, FieldDelimiter: `\x02`, Base64: true}, first.schema,
			first.batches...)
		if again, err := read(options, file); err == nil && !slices.Equal(first.rows, again.rows) {
			t.Fatalf("%q, written as %q, became %q %v", first.rows, file, again.rows, again.dirty)
		}
	})
}

// Whatever a file leaves to be found, where it is cut makes no difference.
func FuzzFindings(f *testing.F) {
	f.Add("Sales\n\nid;n;day\n1;1.234;01.02.2024\n2;(7,25 €);30.03.2025\n", uint8(3))
	f.Add("id,n,day\n\"a\\\"\",\"1,234.5\",3/30/2025 3:04 PM\n", uint8(0))
	f.Fuzz(func(t *testing.T, file string, size uint8) {
		_, _ = readAtTwoSizes(t, ReadOptions{Format: CSV, SkipHeader: true}, file, size)
		_, _ = readAtTwoSizes(t, ReadOptions{Format: CSV, SkipHeader: true, Columns: indexed(str, double, instant)},
			file, size)
	})
}

func FuzzContainers(f *testing.F) {
	for i, codec := range append(codecs, compression.None) {
		f.Add(packed(f, codec, "a,\xd6\xd0\n"), uint8(i))
	}
	f.Fuzz(func(t *testing.T, file string, encoding uint8) {
		names := []string{"GBK", "UTF-8", "UTF-16", "Shift_JIS", "ISO-2022-JP", "windows-1252"}
		got, _ := readAtTwoSizes(t, ReadOptions{Format: CSV, Encoding: names[int(encoding)%len(names)]}, file, 255)
		for _, b := range got.batches {
			for _, column := range b.Columns {
				for row := range b.Len {
					if !utf8.ValidString(column.ValueStr(row)) {
						t.Fatalf("%q is not UTF-8", column.ValueStr(row))
					}
				}
			}
		}
	})
}
