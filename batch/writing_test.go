package batch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	arrowfile "github.com/apache/arrow-go/v18/parquet/file"
)

func TestWriteModes(t *testing.T) {
	s := newSite(t)
	s.put("in", "1\n")
	s.put("out/abc123", "old")
	s.put("out/other", "kept")
	in := files(`"object": "in"`)
	s.fails(job(in, files(`"object": "out/abc", "writeMode": "nonConflict"`)), "out/abc123 exists")
	s.run(job(in, files(`"object": "out/abc", "writeMode": "append", "suffix": "csv"`)))
	s.equal(len(s.keys("out")), 3)
	summary := s.run(job(in, files(`"object": "out/abc", "writeMode": "truncate", "suffix": ".csv"`)))
	keys := s.keys("out")
	s.equal([]any{summary.Deleted, len(keys), filepath.Ext(keys[0]), s.get(keys[0]), keys[1]}, "[2 2 .csv 1\n out/other]")

	// A single object concerns its own key alone, and path with fileName only their own files.
	s.run(job(in, files(`"object": "out/abc", "writeMode": "nonConflict", "writeSingleObject": true`)))
	s.fails(job(in, files(`"object": "out/abc", "writeSingleObject": true`)), "out/abc exists")
	s.equal(s.run(job(in, files(`"path": "out", "fileName": "oth", "fileFormat": "orc", "writeMode": "truncate"`))).Deleted, 0)
	s.equal(s.run(job(in, files(`"path": "out", "fileName": "oth", "fileFormat": "orc", "writeMode": "truncate"`))).Deleted, 1)
}

func TestTruncateRemovesThousandsOfObjects(t *testing.T) {
	s := newSite(t)
	for i := range 2500 {
		s.put(fmt.Sprintf("out/part-%d", i), "old")
	}
	s.equal(s.run(job(step("stream", twoRows), files(`"object": "out/part", "writeMode": "truncate"`))).Deleted, 2500)
	s.equal(s.only("out"), "7,北京\n7,北京\n")
}

func TestAnEmptyInput(t *testing.T) {
	s := newSite(t)
	s.put("in", "")
	s.put("single/x", "old")
	in := files(`"object": "in"`)
	s.run(job(in, files(`"object": "header/x", "header": ["a", "b"]`)))
	s.equal(s.only("header"), "a,b\n")
	s.run(job(in, files(`"object": "typed/x", "fileFormat": "parquet", "column": [{"name": "a", "type": "long"}]`)))
	s.prints(files(`"object": "typed", "fileFormat": "parquet"`))
	s.run(job(in, files(`"object": "none/x", "generateEmptyFile": false`)))
	s.run(job(in, files(`"object": "none/x", "fileFormat": "orc"`)))
	s.run(job(in, files(`"object": "single/x", "writeSingleObject": true, "writeMode": "truncate", "allowEmpty": true`)))
	s.equal(append(s.keys("none"), s.keys("single")...), "[]")
}

const rolling = `"object": "out/x", "writeMode": "truncate", "maxFileSize": 10, "header": ["id", "text"], "suffix": "csv"`

func TestFilesRollAtMaxFileSize(t *testing.T) {
	s := newSite(t)
	rows := numberedRows(0, 250_000)
	s.put("in", rows)
	s.run(job(files(`"object": "in"`), files(rolling), `"speed": {"concurrent": 1}`))
	var all string
	for _, key := range s.keys("out") {
		content, hasHeader := strings.CutPrefix(s.get(key), "id,text\n")
		if all += content; !hasHeader || len(s.get(key)) > 10<<20 {
			t.Errorf("%s has %d bytes, and a header: %v", key, len(content), hasHeader)
		}
	}
	s.equal(all, rows)
	s.expectName(`out/x__[0-9a-f]{32}_2\.csv`)

	// Adding to the folder that it reads, a job reads none of its own output.
	adding := files(strings.Replace(rolling, "truncate", "append", 1))
	s.equal(s.run(job(files(`"object": "out", "skipHeader": true`), adding)).RowsWritten, 250_000)
	s.equal(s.run(job(files(`"object": "out", "skipHeader": true`), step("stream", `"print": false`))).RowsRead, 500_000)
}

func TestAFailureAtAnyRequestLeavesTheOldData(t *testing.T) {
	s := newSite(t)
	s.put("in", numberedRows(0, 120_000))
	script := job(files(`"object": "in"`), files(rolling))
	for _, how := range []string{"refused", "reply lost", "interrupted"} {
		for failing, done := int64(1), false; !done; failing++ {
			s.put("out/x-old", "old")
			before := s.keys("out")
			var requests atomic.Int64
			ctx, interrupt := context.WithCancel(t.Context())
			s.ctx, s.hook = ctx, func(op, _ string, call func() error) error {
				if op == "Delete" || requests.Add(1) != failing {
					return call()
				}
				switch how {
				case "interrupted":
					interrupt()
					return call()
				case "reply lost":
					if op == "Commit" {
						_ = call()
					}
				}
				return errors.New("the store broke")
			}
			summary, err := s.try(script)
			interrupt()
			switch done = requests.Load() < failing; {
			case err == nil:
				s.equal([]any{len(s.keys("out")), summary.RowsWritten}, []any{len(summary.Written), 120_000})
			case strings.Contains(err.Error(), "old ones remain"):
				s.equal(len(s.keys("out")), len(before)+len(summary.Written))
			default:
				s.equal(s.keys("out"), before)
				s.equal(summary.RowsWritten, 0)
			}
		}
	}
}

func TestNonConflictSeesALateRival(t *testing.T) {
	s := newSite(t)
	s.hook = func(op, _ string, call func() error) error {
		if op == "Create" {
			s.put("out/x-rival", "theirs")
		}
		return call()
	}
	s.fails(job(step("stream", twoRows), files(`"object": "out/x", "writeMode": "nonConflict"`)), "x-rival exists")
	s.equal(s.keys("out"), "[out/x-rival]")
}

func TestTextOptions(t *testing.T) {
	s := newSite(t)
	s.put("in", "=1+1,,2024-01-02 03:04:05\n")
	in := files(`"object": "in", "column": [{"index": 0, "name": "f"}, {"index": 1, "type": "long"}, {"index": 2, "type": "date"}]`)
	for options, want := range map[string]string{
		`"fileFormat": "csv"`: "=1+1,,2024-01-02 03:04:05\n",
		`"fileFormat": "csv", "guardFormulas": true, "nullFormat": "\\N", "dateFormat": "dd.MM.yy", "lineDelimiter": "\r\n"`: "'=1+1,\\N,02.01.24\r\n",
		`"fieldDelimiter": "\\u0001", "dateFormat": "yyyy"`:                                                                  "=1+1\x01\x012024\n",
		`"fileFormat": "jsonl", "column": ["a", "b", "c"], "dateFormat": "yyyy-MM"`:                                          `{"a":"=1+1","b":null,"c":"2024-01"}` + "\n",
	} {
		s.run(job(in, files(`"object": "out/x", "writeMode": "truncate", `+options)))
		s.equal(s.only("out"), want)
	}
	for _, format := range []string{"csv", "text", "json", "jsonl"} {
		for _, codec := range []string{"gzip", "bzip2", "zip", "zstd"} {
			both := fmt.Sprintf(`"object": "out/", "fileFormat": %q, "compress": %q`, format, codec)
			s.run(job(step("stream", twoRows), files(both+`, "writeMode": "truncate"`)))
			s.prints(files(both), "7|北京", "7|北京")
		}
	}
	s.fails(job(in, files(`"object": "out/x", "column": ["0", "1"]`)), "the reader gives 3")
}

// storedTypes describes a Parquet file's columns as Arrow's own reader sees them.
func (s *site) storedTypes(folder string) (types []string) {
	r, err := arrowfile.NewParquetReader(strings.NewReader(s.only(folder)))
	s.must(err)
	for i := range r.MetaData().Schema.NumColumns() {
		column := r.MetaData().Schema.Column(i)
		types = append(types, strings.TrimSuffix(fmt.Sprintf("%v/%v", column.PhysicalType(), column.ConvertedType()), "/NONE"))
	}
	return types
}

func typedColumns(types ...string) string {
	for i, name := range types {
		types[i] = fmt.Sprintf(`{"name": "c%d", "type": %q}`, i, name)
	}
	return `"column": [` + strings.Join(types, ", ") + "]"
}

func TestTheFourteenTypes(t *testing.T) {
	s := newSite(t)
	const row = "-128|32767|-2147483648|9223372036854775807|1.5|0.1|1969-07-20 20:17:40.123456|1900-01-01|é|s|abc|true|-12.30|raw"
	s.put("in", row+"\n"+strings.Replace(row, "-128", "128", 1)+"\n")
	columns := typedColumns("TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "TIMESTAMP", "DATE", "VARCHAR(1)", "STRING", "CHAR(3)", "BOOLEAN", "DECIMAL(4,2)", "BINARY")
	for format, codecs := range map[string][]string{"orc": {"", "SNAPPY", "zlib", "lz4", "zstd"}, "parquet": {"", "snappy", "gzip", "zstd"}} {
		for _, codec := range codecs {
			both := `"object": "` + format + `/", "fileFormat": "` + format + `"`
			s.run(job(files(`"object": "in", "fieldDelimiter": "|"`), files(both+`, "writeMode": "truncate", "compress": "`+codec+`", `+columns), anyDirtyRows))
			s.equal(s.dirtyLines(), "[in:2]")
			s.prints(files(both), row)
		}
	}
	s.equal(s.storedTypes("parquet"), "[INT32/INT_8 INT32/INT_16 INT32 INT64 FLOAT DOUBLE INT96 INT32/DATE BYTE_ARRAY/UTF8 BYTE_ARRAY/UTF8 "+
		"BYTE_ARRAY/UTF8 BOOLEAN FIXED_LEN_BYTE_ARRAY/DECIMAL BYTE_ARRAY]")
}

func TestParquetSchemaSaysHowValuesAreStored(t *testing.T) {
	s := newSite(t)
	const row = "2024-01-02 03:04:05|2024-01-02 03:04:05.678|01:02:03.004|-1.5|2.5|[7,-8]"
	s.put("in", row+"\n"+strings.Replace(row, ".678", ".6789", 1)+"\n"+strings.Replace(row, "-8", "-200", 1)+"\n")
	const zone = `"common": {"column": {"timeZone": "GMT+8"}}`
	s.run(job(files(`"object": "in", "fieldDelimiter": "|"`), files(`"object": "out/x", "fileFormat": "parquet", "parquetSchema": "message m { `+
		`optional int96 a; optional int64 b (TIMESTAMP_MILLIS); optional int32 c (TIME_MILLIS); optional int64 d (DECIMAL(2,1)); `+
		`optional fixed_len_byte_array(16) e (DECIMAL(2,1)); optional group f (LIST) { repeated group list { optional int32 element (INT_8); } } }"`), zone, anyDirtyRows))
	s.equal(s.dirtyLines(), "[in:2 in:3]")
	s.equal(s.storedTypes("out"), "[INT96 INT64/TIMESTAMP_MILLIS INT32/TIME_MILLIS INT64/DECIMAL FIXED_LEN_BYTE_ARRAY/DECIMAL INT32/INT_8]")
	out := files(`"object": "out", "fileFormat": "parquet"`)
	s.run(job(out, step("stream", `"fieldDelimiter": "|"`), zone))
	s.equal(s.printed, row+"\n")
	s.prints(out, strings.ReplaceAll(row, "02 03:", "01 19:"))
}
