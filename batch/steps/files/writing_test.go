package files_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	arrowfile "github.com/apache/arrow-go/v18/parquet/file"

	. "lakefeed/batch/internal/batchtest"
)

func TestWriteModes(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "1\n")
	s.Put("out/abc123", "old")
	s.Put("out/other", "kept")
	in := Files(`"object": "in"`)
	s.Fails(Job(in, Files(`"object": "out/abc", "writeMode": "nonConflict"`)), "out/abc123 exists")
	s.Run(Job(in, Files(`"object": "out/abc", "writeMode": "append", "suffix": "csv"`)))
	s.Equal(len(s.Keys("out")), 3)
	summary := s.Run(Job(in, Files(`"object": "out/abc", "writeMode": "truncate", "suffix": ".csv"`)))
	keys := s.Keys("out")
	s.Equal([]any{summary.Deleted, len(keys), filepath.Ext(keys[0]), s.Get(keys[0]), keys[1]},
		"[2 2 .csv 1\n out/other]")

	// A single object concerns its own key alone, and path with fileName only their own files.
	s.Run(Job(in, Files(`"object": "out/abc", "writeMode": "nonConflict", "writeSingleObject": true`)))
	s.Fails(Job(in, Files(`"object": "out/abc", "writeSingleObject": true`)), "out/abc exists")
	s.Equal(s.Run(Job(in,
		Files(`"path": "out", "fileName": "oth", "fileFormat": "orc", "writeMode": "truncate"`))).Deleted, 0)
	s.Equal(s.Run(Job(in,
		Files(`"path": "out", "fileName": "oth", "fileFormat": "orc", "writeMode": "truncate"`))).Deleted, 1)
}

func TestTruncateRemovesThousandsOfObjects(t *testing.T) {
	s := NewSite(t)
	for i := range 2500 {
		s.Put(fmt.Sprintf("out/part-%d", i), "old")
	}
	s.Equal(s.Run(Job(Step("stream", TwoRows), Files(`"object": "out/part", "writeMode": "truncate"`))).Deleted, 2500)
	s.Equal(s.Only("out"), "7,北京\n7,北京\n")
}

func TestAnEmptyInput(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "")
	s.Put("single/x", "old")
	in := Files(`"object": "in"`)
	s.Run(Job(in, Files(`"object": "header/x", "header": ["a", "b"]`)))
	s.Equal(s.Only("header"), "a,b\n")
	s.Run(Job(in, Files(`"object": "typed/x", "fileFormat": "parquet", "column": [{"name": "a", "type": "long"}]`)))
	s.Prints(Files(`"object": "typed", "fileFormat": "parquet"`))
	s.Run(Job(in, Files(`"object": "none/x", "generateEmptyFile": false`)))
	s.Run(Job(in, Files(`"object": "none/x", "fileFormat": "orc"`)))
	s.Run(Job(in,
		Files(`"object": "single/x", "writeSingleObject": true, "writeMode": "truncate", "allowEmpty": true`)))
	s.Equal(append(s.Keys("none"), s.Keys("single")...), "[]")
}

const rolling = `"object": "out/x", "writeMode": "truncate", "maxFileSize": 10, "header": ["id", "text"], ` +
	`"suffix": "csv"`

func TestFilesRollAtMaxFileSize(t *testing.T) {
	s := NewSite(t)
	rows := NumberedRows(0, 250_000)
	s.Put("in", rows)
	s.Run(Job(Files(`"object": "in"`), Files(rolling), `"speed": {"concurrent": 1}`))
	var all string
	for _, key := range s.Keys("out") {
		content, hasHeader := strings.CutPrefix(s.Get(key), "id,text\n")
		all += content
		if !hasHeader || len(s.Get(key)) > 10<<20 {
			t.Errorf("%s has %d bytes, and a header: %v", key, len(content), hasHeader)
		}
	}
	s.Equal(all, rows)
	expectName(s, `out/x__[0-9a-f]{32}_2\.csv`)

	// Adding to the folder that it reads, a job reads none of its own output.
	adding := Files(strings.Replace(rolling, "truncate", "append", 1))
	s.Equal(s.Run(Job(Files(`"object": "out", "skipHeader": true`), adding)).RowsWritten, 250_000)
	s.Equal(s.Run(Job(Files(`"object": "out", "skipHeader": true`), Step("stream", `"print": false`))).RowsRead,
		500_000)
}

func TestAFailureAtAnyRequestLeavesTheOldData(t *testing.T) {
	s := NewSite(t)
	s.Put("in", NumberedRows(0, 120_000))
	script := Job(Files(`"object": "in"`), Files(rolling))
	for _, how := range []string{"refused", "reply lost", "interrupted"} {
		for failing, done := int64(1), false; !done; failing++ {
			s.Put("out/x-old", "old")
			before := s.Keys("out")
			var requests atomic.Int64
			ctx, interrupt := context.WithCancel(t.Context())
			s.Ctx, s.Hook = ctx, func(op, _ string, call func() error) error {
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
			summary, err := s.Try(script)
			interrupt()
			done = requests.Load() < failing
			switch {
			case err == nil:
				s.Equal([]any{len(s.Keys("out")), summary.RowsWritten}, []any{len(summary.Written), 120_000})
			case strings.Contains(err.Error(), "old ones remain"):
				s.Equal(len(s.Keys("out")), len(before)+len(summary.Written))
			default:
				s.Equal(s.Keys("out"), before)
				s.Equal(summary.RowsWritten, 0)
			}
		}
	}
}

func TestNonConflictSeesALateRival(t *testing.T) {
	s := NewSite(t)
	s.Hook = func(op, _ string, call func() error) error {
		if op == "Create" {
			s.Put("out/x-rival", "theirs")
		}
		return call()
	}
	s.Fails(Job(Step("stream", TwoRows), Files(`"object": "out/x", "writeMode": "nonConflict"`)), "x-rival exists")
	s.Equal(s.Keys("out"), "[out/x-rival]")
}

func TestTextOptions(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "=1+1,,2024-01-02 03:04:05\n")
	in := Files(`"object": "in", "column": [{"index": 0, "name": "f"}, {"index": 1, "type": "long"}, ` +
		`{"index": 2, "type": "date"}]`)
	for _, c := range []struct{ options, want string }{
		{`"fileFormat": "csv"`, "=1+1,,2024-01-02 03:04:05\n"},
		{`"fileFormat": "csv", "guardFormulas": true, "nullFormat": "\\N", "dateFormat": "dd.MM.yy", ` +
			`"lineDelimiter": "\r\n"`, "'=1+1,\\N,02.01.24\r\n"},
		{`"fieldDelimiter": "\\u0001", "dateFormat": "yyyy"`, "=1+1\x01\x012024\n"},
		{`"fileFormat": "jsonl", "column": ["a", "b", "c"], "dateFormat": "yyyy-MM"`,
			`{"a":"=1+1","b":null,"c":"2024-01"}` + "\n"},
	} {
		options, want := c.options, c.want
		s.Run(Job(in, Files(`"object": "out/x", "writeMode": "truncate", `+options)))
		s.Equal(s.Only("out"), want)
	}
	for _, format := range []string{"csv", "text", "json", "jsonl"} {
		for _, codec := range []string{"gzip", "bzip2", "zip", "zstd"} {
			both := fmt.Sprintf(`"object": "out/", "fileFormat": %q, "compress": %q`, format, codec)
			s.Run(Job(Step("stream", TwoRows), Files(both+`, "writeMode": "truncate"`)))
			s.Prints(Files(both), "7|北京", "7|北京")
		}
	}
	s.Fails(Job(in, Files(`"object": "out/x", "column": ["0", "1"]`)), "the reader gives 3")
}

// storedTypes describes a Parquet file's columns as Arrow's own reader sees them.
func storedTypes(s *Site, folder string) (types []string) {
	r, err := arrowfile.NewParquetReader(strings.NewReader(s.Only(folder)))
	s.Must(err)
	for i := range r.MetaData().Schema.NumColumns() {
		column := r.MetaData().Schema.Column(i)
		types = append(types, strings.TrimSuffix(fmt.Sprintf("%v/%v", column.PhysicalType(),
			column.ConvertedType()), "/NONE"))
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
	s := NewSite(t)
	const row = "-128|32767|-2147483648|9223372036854775807|1.5|0.1|1969-07-20 " +
		"20:17:40.123456|1900-01-01|é|s|abc|true|-12.30|raw"
	s.Put("in", row+"\n"+strings.Replace(row, "-128", "128", 1)+"\n")
	columns := typedColumns("TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "TIMESTAMP", "DATE",
		"VARCHAR(1)", "STRING", "CHAR(3)", "BOOLEAN", "DECIMAL(4,2)", "BINARY")
	for format, codecs := range map[string][]string{
		"orc": {"", "SNAPPY", "zlib", "lz4", "zstd"}, "parquet": {"", "snappy", "gzip", "zstd"},
	} {
		for _, codec := range codecs {
			both := `"object": "` + format + `/", "fileFormat": "` + format + `"`
			s.Run(Job(Files(`"object": "in", "fieldDelimiter": "|"`),
				Files(both+`, "writeMode": "truncate", "compress": "`+codec+`", `+columns), AnyDirtyRows))
			s.Equal(s.DirtyLines(), "[in:2]")
			s.Prints(Files(both), row)
		}
	}
	s.Equal(storedTypes(s, "parquet"),
		"[INT32/INT_8 INT32/INT_16 INT32 INT64 FLOAT DOUBLE INT96 INT32/DATE BYTE_ARRAY/UTF8 BYTE_ARRAY/UTF8 "+
			"BYTE_ARRAY/UTF8 BOOLEAN FIXED_LEN_BYTE_ARRAY/DECIMAL BYTE_ARRAY]")
}

func TestParquetSchemaSaysHowValuesAreStored(t *testing.T) {
	s := NewSite(t)
	const row = "2024-01-02 03:04:05|2024-01-02 03:04:05.678|01:02:03.004|-1.5|2.5|[7,-8]"
	s.Put("in", row+"\n"+strings.Replace(row, ".678", ".6789", 1)+"\n"+strings.Replace(row, "-8", "-200", 1)+"\n")
	const zone = `"common": {"column": {"timeZone": "GMT+8"}}`
	s.Run(Job(Files(`"object": "in", "fieldDelimiter": "|"`),
		Files(`"object": "out/x", "fileFormat": "parquet", "parquetSchema": "message m { `+
			`optional int96 a; optional int64 b (TIMESTAMP_MILLIS); optional int32 c (TIME_MILLIS); `+
			`optional int64 d (DECIMAL(2,1)); `+
			`optional fixed_len_byte_array(16) e (DECIMAL(2,1)); `+
			`optional group f (LIST) { repeated group list { optional int32 element (INT_8); } } }"`), zone,
		AnyDirtyRows))
	s.Equal(s.DirtyLines(), "[in:2 in:3]")
	s.Equal(storedTypes(s, "out"),
		"[INT96 INT64/TIMESTAMP_MILLIS INT32/TIME_MILLIS INT64/DECIMAL FIXED_LEN_BYTE_ARRAY/DECIMAL INT32/INT_8]")
	out := Files(`"object": "out", "fileFormat": "parquet"`)
	s.Run(Job(out, Step("stream", `"fieldDelimiter": "|"`), zone))
	s.Equal(s.Printed, row+"\n")
	s.Prints(out, strings.ReplaceAll(row, "02 03:", "01 19:"))
}
