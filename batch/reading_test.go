package batch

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
)

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestADelimiterOfTwoCharactersAndAByteOrderMark(t *testing.T) {
	s := newSite(t)
	s.put("in", "\ufeff1::a:b::3\n")
	for _, format := range []string{"csv", "text"} {
		s.prints(files(`"object": "in", "fileFormat": "`+format+`", "fieldDelimiter": "::",
			"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "string"}, {"index": 2, "type": "long"}]`), "1|a:b|3")
	}
}

func TestCSVReaderConfig(t *testing.T) {
	s := newSite(t)
	s.put("in", "% a comment\n'a;\\'b'; c\n")
	s.prints(files(`"object": "in", "csvReaderConfig": {"delimiter": ";", "textQualifier": "'", "escapeMode": 2,
		"useComments": "true", "comment": "%", "trimWhitespace": false}`), "a;'b| c")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	s := newSite(t)
	asUTF16 := func(text string) (out string) {
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			out += string([]byte{byte(unit), byte(unit >> 8)})
		}
		return out
	}
	for format, clean := range map[string]string{"csv": "id,name\n1,é\n2,b\n", "jsonl": "{\"id\":1,\"name\":\"é\"}\n{\"name\":\"b\",\"id\":2}\n"} {
		reader := files(`"object": "in", "fileFormat": "` + format + `", "column": [{"name": "id", "type": "long"}, {"name": "name", "type": "string"}]`)
		for _, saved := range []string{
			clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), clean + "\n\n",
			strings.ReplaceAll(clean, ",", " , "), asUTF16(clean), gzipped(clean),
		} {
			s.put("in", saved)
			s.prints(reader, "1|é", "2|b")
		}
		s.put("in", strings.ReplaceAll(clean, "é", "\xe9"))
		s.fails(job(reader, printer), "encoding")
	}
}

func TestABadFileFailsTheJobAndIsNamed(t *testing.T) {
	s := newSite(t)
	s.put("good.csv", numberedRows(0, 1000))
	good := map[string]string{"csv": gzipped(s.get("good.csv"))}
	for _, format := range []string{"orc", "parquet"} {
		s.run(job(files(`"object": "good.csv"`), files(`"object": "`+format+`/", "fileFormat": "`+format+`"`)))
		good[format] = s.only(format)
	}
	for format, content := range good {
		s.put("in/a", content)
		s.put("in/b", content[:len(content)/2])
		s.fails(job(files(`"object": "in", "fileFormat": "`+format+`"`), files(`"object": "out/x"`)), "/in/b: ")
		s.equal(s.keys("out"), "[]")
	}
	s.put("bomb", strings.Repeat(gzipped(strings.Repeat(strings.Repeat("0", 1023)+"\n", 8<<10)), 12))
	s.fails(job(files(`"object": "bomb", "maxExpansion": 100`), step("stream", `"print": false`)), "maxExpansion")
}

func TestNoObjectAndTimeFilters(t *testing.T) {
	s := newSite(t)
	s.options.Zone = time.UTC
	for day, key := range []string{"in/a", "in/b", "in/c"} {
		s.put(key, key+"\n")
		at := time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC)
		s.must(os.Chtimes(filepath.Join(s.root, key), at, at))
	}
	s.prints(files(`"object": "in/*", "minLastModified": "20250102000000", "maxLastModified": 20250103000000`), "in/b")
	s.prints(files(`"object": "in/c, in/a"`), "in/c", "in/a")

	s.put("out/old", "old")
	writer := files(`"object": "out/", "writeMode": "truncate"`)
	s.fails(job(files(`"object": "x*"`), writer), "successOnNoObject")
	s.fails(job(files(`"object": ["in/a", "in/x"]`), writer), "in/x: no such object")
	s.fails(job(files(`"object": "in", "minLastModified": "20260101000000"`), writer), "within minLastModified")
	s.run(job(files(`"object": ["x*", "y"], "successOnNoObject": true`), writer))
	s.equal(s.keys("out"), "[out/old]")
}

func TestTheSameRowsWhateverTheThreads(t *testing.T) {
	s := newSite(t)
	const large = 150_000
	s.put("in/a-large.csv", numberedRows(0, large))
	for i := range 40 {
		s.put(fmt.Sprintf("in/b%02d.csv.gz", i), gzipped(numberedRows(large+100*i, large+100*i+100)))
	}
	want := numberedRows(0, large+4000)
	for _, threads := range []int{1, 2, 32} {
		speed := fmt.Sprintf(`"speed": {"concurrent": %d}`, threads)
		for _, format := range []string{"csv", "parquet", "orc"} {
			between := `"object": "between/", "fileFormat": "` + format + `"`
			s.run(job(files(`"object": "in"`), files(between+`, "writeMode": "truncate"`), speed))
			s.run(job(files(between), step("stream", `"fieldDelimiter": ","`), speed))
			if threads == 1 {
				s.equal(s.printed, want)
			}
			s.equal(sortedLines(s.printed), sortedLines(want))
		}
		s.run(job(files(`"object": "in"`), files(`"object": "one/all.csv", "writeMode": "truncate", "writeSingleObject": true`), speed))
		s.equal(s.only("one"), want)
	}
}

func TestEveryStripeAndRowGroupIsRead(t *testing.T) {
	s := newSite(t)
	const count = 400_000
	for _, format := range []string{"orc", "parquet"} {
		both := `"object": "` + format + `/", "fileFormat": "` + format + `"`
		s.run(job(step("stream", fmt.Sprintf(`"sliceRecordCount": %d, "column": [{"random": "100,100"}]`, count)), files(both+`, "writeSingleObject": true`)))
		content := s.only(format)
		file, err := (&columnarInput{isORC: format == "orc"}).open(strings.NewReader(content), int64(len(content)))
		s.must(err)
		summary := s.run(job(files(both), step("stream", `"print": false`), `"speed": {"concurrent": 4}`))
		s.equal([]any{file.parts > 1, file.rows, summary.RowsRead}, []any{true, count, count})
	}
}

func TestColumnarColumns(t *testing.T) {
	s := newSite(t)
	write := func(object, rows, columns string) {
		s.put("rows.csv", rows)
		s.run(job(files(`"object": "rows.csv"`), files(`"object": "`+object+`", "fileFormat": "parquet", "column": [`+columns+`]`)))
	}
	write("in/a", "1,2024-01-02,7\n2,2024-01-03,x\n", `{"name": "id", "type": "int"}, {"name": "day", "type": "date"}, "n"`)
	write("in/b", "8,3,2024-01-04\n", `"n", {"name": "ID", "type": "long"}, {"name": "day", "type": "date"}`)
	s.put("in/_SUCCESS", "{}")
	s.put("in/empty", "")
	const in = `"object": "in", "fileFormat": "parquet"`
	s.prints(files(in), "1|2024-01-02|7", "2|2024-01-03|x", "3|2024-01-04|8")
	s.run(job(files(in+`, "column": [{"name": "n", "type": "long"}, {"value": "k"}, {"name": "day", "type": "date"}]`), printer, anyDirtyRows))
	s.equal(s.printed, "7\tk\t2024-01-02\n8\tk\t2024-01-04\n")
	s.equal(s.rejects[0].Line, 2)
	s.prints(files(in+`, "column": [{"type": "long", "value": 1}]`), "1", "1", "1")
	s.prints(files(in+`, "parquetSchema": "message m { optional int64 id; }", "column": [{"index": 0, "type": "long"}]`), "1", "2", "3")
	s.fails(job(files(in+`, "column": [{"index": 3}]`), printer), "it has 3 columns, so there is no index 3")
	write("in/c", "1,2,3,4\n", `"id", "day", "n", "more"`)
	s.prints(files(in+`, "column": [{"name": "more"}]`), "null", "null", "null", "4")
}
