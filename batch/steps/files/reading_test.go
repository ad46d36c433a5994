package files_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	. "lakefeed/batch/internal/batchtest"
	"lakefeed/batch/steps/files"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestADelimiterOfTwoCharactersAndAByteOrderMark(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "\ufeff1::a:b::3\n")
	for _, format := range []string{"csv", "text"} {
		s.Prints(Files(`"object": "in", "fileFormat": "`+format+`", "fieldDelimiter": "::",
			"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "string"},
			{"index": 2, "type": "long"}]`), "1|a:b|3")
	}
}

func TestCSVReaderConfig(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "% a comment\n'a;\\'b'; c\n")
	s.Prints(Files(`"object": "in", "csvReaderConfig": {"delimiter": ";", "textQualifier": "'", "escapeMode": 2,
		"useComments": "true", "comment": "%", "trimWhitespace": false}`), "a;'b| c")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	s := NewSite(t)
	asUTF16 := func(text string) (out string) {
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			out += string([]byte{byte(unit), byte(unit >> 8)})
		}
		return out
	}
	for format, clean := range map[string]string{
		"csv": "id,name\n1,é\n2,b\n", "jsonl": "{\"id\":1,\"name\":\"é\"}\n{\"name\":\"b\",\"id\":2}\n",
	} {
		reader := Files(`"object": "in", "fileFormat": "` + format +
			`", "column": [{"name": "id", "type": "long"}, {"name": "name", "type": "string"}]`)
		for _, saved := range []string{
			clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), clean + "\n\n",
			strings.ReplaceAll(clean, ",", " , "), asUTF16(clean), gzipped(clean),
		} {
			s.Put("in", saved)
			s.Prints(reader, "1|é", "2|b")
		}
		s.Put("in", strings.ReplaceAll(clean, "é", "\xe9"))
		s.Fails(Job(reader, Printer), "encoding")
	}
}

func TestABadFileFailsTheJobAndIsNamed(t *testing.T) {
	s := NewSite(t)
	s.Put("good.csv", NumberedRows(0, 1000))
	good := map[string]string{"csv": gzipped(s.Get("good.csv"))}
	for _, format := range []string{"orc", "parquet"} {
		s.Run(Job(Files(`"object": "good.csv"`), Files(`"object": "`+format+`/", "fileFormat": "`+format+`"`)))
		good[format] = s.Only(format)
	}
	for format, content := range good {
		s.Put("in/a", content)
		s.Put("in/b", content[:len(content)/2])
		s.Fails(Job(Files(`"object": "in", "fileFormat": "`+format+`"`), Files(`"object": "out/x"`)), "/in/b: ")
		s.Equal(s.Keys("out"), "[]")
	}
	s.Put("bomb", strings.Repeat(gzipped(strings.Repeat(strings.Repeat("0", 1023)+"\n", 8<<10)), 12))
	s.Fails(Job(Files(`"object": "bomb", "maxExpansion": 100`), Step("stream", `"print": false`)), "maxExpansion")
}

func TestNoObjectAndTimeFilters(t *testing.T) {
	s := NewSite(t)
	s.Options.Zone = time.UTC
	for day, key := range []string{"in/a", "in/b", "in/c"} {
		s.Put(key, key+"\n")
		at := time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC)
		s.Must(os.Chtimes(filepath.Join(s.Root, key), at, at))
	}
	s.Prints(Files(`"object": "in/*", "minLastModified": "20250102000000", "maxLastModified": 20250103000000`), "in/b")
	s.Prints(Files(`"object": "in/c, in/a"`), "in/c", "in/a")

	s.Put("out/old", "old")
	writer := Files(`"object": "out/", "writeMode": "truncate"`)
	s.Fails(Job(Files(`"object": "x*"`), writer), "successOnNoObject")
	s.Fails(Job(Files(`"object": ["in/a", "in/x"]`), writer), "in/x: no such object")
	s.Fails(Job(Files(`"object": "in", "minLastModified": "20260101000000"`), writer), "within minLastModified")
	s.Run(Job(Files(`"object": ["x*", "y"], "successOnNoObject": true`), writer))
	s.Equal(s.Keys("out"), "[out/old]")
}

func TestTheSameRowsWhateverTheThreads(t *testing.T) {
	s := NewSite(t)
	const large = 150_000
	s.Put("in/a-large.csv", NumberedRows(0, large))
	for i := range 40 {
		s.Put(fmt.Sprintf("in/b%02d.csv.gz", i), gzipped(NumberedRows(large+100*i, large+100*i+100)))
	}
	want := NumberedRows(0, large+4000)
	for _, threads := range []int{1, 2, 32} {
		speed := fmt.Sprintf(`"speed": {"concurrent": %d}`, threads)
		for _, format := range []string{"csv", "parquet", "orc"} {
			between := `"object": "between/", "fileFormat": "` + format + `"`
			s.Run(Job(Files(`"object": "in"`), Files(between+`, "writeMode": "truncate"`), speed))
			s.Run(Job(Files(between), Step("stream", `"fieldDelimiter": ","`), speed))
			if threads == 1 {
				s.Equal(s.Printed, want)
			}
			s.Equal(SortedLines(s.Printed), SortedLines(want))
		}
		s.Run(Job(Files(`"object": "in"`),
			Files(`"object": "one/all.csv", "writeMode": "truncate", "writeSingleObject": true`), speed))
		s.Equal(s.Only("one"), want)
	}
}

func TestEveryStripeAndRowGroupIsRead(t *testing.T) {
	s := NewSite(t)
	const count = 400_000
	for _, format := range []string{"orc", "parquet"} {
		both := `"object": "` + format + `/", "fileFormat": "` + format + `"`
		s.Run(Job(Step("stream", fmt.Sprintf(`"sliceRecordCount": %d, "column": [{"random": "100,100"}]`, count)),
			Files(both+`, "writeSingleObject": true`)))
		content := s.Only(format)
		parts, rowCount, err := files.ReadFooter(format, content)
		s.Must(err)
		summary := s.Run(Job(Files(both), Step("stream", `"print": false`), `"speed": {"concurrent": 4}`))
		s.Equal([]any{parts > 1, rowCount, summary.RowsRead}, []any{true, count, count})
	}
}

func TestColumnarColumns(t *testing.T) {
	s := NewSite(t)
	write := func(object, rows, columns string) {
		s.Put("rows.csv", rows)
		s.Run(Job(Files(`"object": "rows.csv"`),
			Files(`"object": "`+object+`", "fileFormat": "parquet", "column": [`+columns+`]`)))
	}
	write("in/a", "1,2024-01-02,7\n2,2024-01-03,x\n",
		`{"name": "id", "type": "int"}, {"name": "day", "type": "date"}, "n"`)
	write("in/b", "8,3,2024-01-04\n", `"n", {"name": "ID", "type": "long"}, {"name": "day", "type": "date"}`)
	s.Put("in/_SUCCESS", "{}")
	s.Put("in/empty", "")
	const in = `"object": "in", "fileFormat": "parquet"`
	s.Prints(Files(in), "1|2024-01-02|7", "2|2024-01-03|x", "3|2024-01-04|8")
	s.Run(Job(Files(in+`, "column": [{"name": "n", "type": "long"}, {"value": "k"}, `+
		`{"name": "day", "type": "date"}]`), Printer, AnyDirtyRows))
	s.Equal(s.Printed, "7\tk\t2024-01-02\n8\tk\t2024-01-04\n")
	s.Equal(s.Rejects[0].Line, 2)
	s.Prints(Files(in+`, "column": [{"type": "long", "value": 1}]`), "1", "1", "1")
	s.Prints(Files(in+`, "parquetSchema": "message m { optional int64 id; }", "column": [{"index": 0, `+
		`"type": "long"}]`), "1", "2", "3")
	s.Fails(Job(Files(in+`, "column": [{"index": 3}]`), Printer), "it has 3 columns, so there is no index 3")
	write("in/c", "1,2,3,4\n", `"id", "day", "n", "more"`)
	s.Prints(Files(in+`, "column": [{"name": "more"}]`), "null", "null", "null", "4")
}
