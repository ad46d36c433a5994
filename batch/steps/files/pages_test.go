package files_test

import (
	"archive/zip"
	"bytes"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	. "lakefeed/batch/internal/batchtest"
)

// These scripts have the shapes and parameters of the examples in DataWorks' pages on OSS, S3 and COS.

// exported wraps two steps as the console exports them.
func exported(readerType, reader, writerType, writer, setting string) string {
	return `{
	"type": "job",
	"version": "2.0", // of the script's format
	"steps": [
		{"stepType": "` + readerType + `", "parameter": {` + reader + `}, "name": "Reader", "category": "reader"},
		{"stepType": "` + writerType + `", "parameter": {` + writer + `}, "name": "Writer", "category": "writer"}
	],
	"setting": {` + setting + `},
	"order": {"hops": [{"from": "Reader", "to": "Writer"}]}
}`
}

func TestPageGenericReaders(t *testing.T) {
	for _, kind := range []string{"oss", "s3"} {
		s := NewSite(t)
		s.Put("in/a.csv", "ann,1,1.5,true,2024-02-29 23:59:58\n,2,,false,\n")
		s.Run(exported(kind, `
			"nullFormat": "", // so an empty string is null
			"compress": "", "datasource": "files",
			"column": [
				{"index": 0, "type": "string"}, {"index": 1, "type": "long"}, {"index": 2, "type": "double"},
				{"index": 3, "type": "boolean"}, {"format": "yyyy-MM-dd HH:mm:ss", "index": 4, "type": "date"}
			],
			"skipHeader": "", "encoding": "", "fieldDelimiter": ",", "fileFormat": "", "object": ["in/a.csv"]`,
			"stream", "", Throttled))
		s.Equal(s.Printed, "ann\t1\t1.5\ttrue\t2024-02-29 23:59:58\nnull\t2\tnull\tfalse\tnull\n")
		s.Equal(s.Notes, "[]")
	}
}

func TestPageCOSReader(t *testing.T) {
	s := NewSite(t)
	text, err := simplifiedchinese.GBK.NewEncoder().String("编号,是否,数,名,日\n1,true,2.5,深圳,2024-01-02 03:04:05\n")
	s.Must(err)
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	for _, name := range []string{"a.csv", "b.csv"} {
		entry, err := packer.Create(name)
		s.Must(err)
		_, err = entry.Write([]byte(text))
		s.Must(err)
	}
	s.Must(packer.Close())
	s.Put("f/z/1.csv", archive.String())
	s.Run(exported("cos", `
		"datasource": "files", "object": ["f/z/1.csv"], "fileFormat": "csv", "encoding": "gbk", "fieldDelimiter": ",",
		"useMultiCharDelimiter": true, "lineDelimiter": "\n", "skipHeader": true, "compress": "zip",
		"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "boolean"}, {"index": 2, "type": "double"},
			{"index": 3, "type": "string"}, {"index": 4, "type": "date"}]`,
		"stream", "", `"errorLimit": {"record": "0"}, "speed": {"concurrent": 1}`))
	s.Equal(s.Printed, strings.Repeat("1\ttrue\t2.5\t深圳\t2024-01-02 03:04:05\n", 2))
}

func TestPageGenericOSSWriter(t *testing.T) {
	s := NewSite(t)
	s.Run(exported("stream", TwoRows, "oss", `
		"nullFormat": "", "dateFormat": "", "datasource": "files", "writeMode": "", "writeSingleObject": "false",
		"encoding": "", "fieldDelimiter": ",", "fileFormat": "", "object": "out/datax"`, Throttled))
	s.Equal(s.Only("out"), "7,北京\n7,北京\n")
	expectName(s, `out/datax__[0-9a-f]{32}`)
}

func expectName(s *Site, pattern string) {
	s.Helper()
	if keys := s.Keys("."); len(keys) == 0 || !regexp.MustCompile("^"+pattern+"$").MatchString(keys[len(keys)-1]) {
		s.Errorf("got %v, want %s", keys, pattern)
	}
}

func TestPageS3Writer(t *testing.T) {
	s := NewSite(t)
	s.Put("test/csv_file.csv", "old")
	s.Run(exported("stream", TwoRows, "s3", `
		"datasource": "files", "object": "test/csv_file.csv", "fileFormat": "csv", "encoding": "gbk",
		"fieldDelimiter": ",",
		"lineDelimiter": "\n", "column": ["0", "1"], "header": ["number", "city"],
		"writeMode": "truncate", "writeSingleObject": true`, Throttled))
	s.Equal(s.Only("test"), "number,city\n7,\xb1\xb1\xbe\xa9\n7,\xb1\xb1\xbe\xa9\n")
	expectName(s, `test/csv_file\.csv`)
}

func TestPageORCWriterAndReader(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", "1,2.5,x\n,,\"\"\n")
	s.Run(Job(Files(`"object": "in.csv"`), Files(`
		"fileFormat": "orc", "path": "/tests/case", "fileName": "orc", "writeMode": "append",
		"column": [{"name": "col1", "type": "BIGINT"}, {"name": "col2", "type": "DOUBLE"},
		{"name": "col3", "type": "STRING"}],
		"writeMode": "append", "fieldDelimiter": "\t", "compress": "NONE", "encoding": "UTF-8"`)))
	expectName(s, `tests/case/orc__[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}`)
	s.Equal(s.Notes, "[these parameters have no effect in this job: fieldDelimiter, encoding]")
	s.Prints(Files(`"fileFormat": "orc", "path": "/tests/case/orc__****",
		"column": [{"index": 0, "type": "long"}, {"index": "1", "type": "string"},
		{"index": "2", "type": "string"}]`), "1|2.5|x", "null|null|")
}

func TestPageNestedParquetWriter(t *testing.T) {
	s := NewSite(t)
	const who = `{"id":1,"name":"a"}`
	row := `5|s|{"k":"v"}|["x","y"]|` + who + `|[` + who + `]|{"r":` + who + `}|{"id":2,"detail":` + who + `}`
	s.Put("in.txt", row+"\n"+strings.Replace(row, `,"name":"a"`, "", 1)+"\n")
	s.Run(Job(Files(`"object": "in.txt", "fileFormat": "text", "fieldDelimiter": "|"`), Files(`
		"fileFormat": "parquet", "path": "/tests/case", "fileName": "test", "writeMode": "append",
		"fieldDelimiter": "\t",
		"compress": "SNAPPY", "encoding": "UTF-8", "parquetSchema": "`+NestedSchema+`",
		"dataxParquetMode": "fields"`), AnyDirtyRows))
	s.Equal(s.DirtyLines(), "[in.txt:2]")
	expectName(s, `tests/case/test__[0-9a-f_]{36}\.snappy\.parquet`)
	s.Prints(Files(`"fileFormat": "parquet", "path": "/tests/case"`), row)
}

func TestPageParquetReader(t *testing.T) {
	s := NewSite(t)
	const message = `message m { optional BINARY joined (UTF8); optional Int64 id; optional BINARY note (UTF8); ` +
		`optional DOUBLE salary; }`
	s.Put("in.csv", "2016-02-03,1,,49756.53\n")
	s.Run(Job(Files(`"object": "in.csv"`),
		Files(`"fileFormat": "parquet", "object": "demo/users", "parquetSchema": "`+message+`"`)))
	reader := `
		"nullFormat": "", "compress": "", "fileFormat": "parquet", "path": "/*", "parquetSchema": "` + message + `",
		"column": [{"index": "0", "type": "string"}, {"index": "1", "type": "long"},
		{"index": "2", "type": "string"}, {"index": "3", "type": "double"}],
		"skipHeader": "false", "encoding": "UTF-8", "fieldDelimiter": ",", "fieldDelimiterOrigin": ",",
		"datasource": "files", "envType": 0,
		"object": ["` + s.Keys("demo")[0] + `"]`
	const setting = `"errorLimit": {"record": ""}, "locale": "zh_CN", "speed": {"throttle": false, "concurrent": 2}`
	s.Run(exported("oss", reader, "stream", "", setting))
	s.Equal(s.Printed, "2016-02-03\t1\tnull\t49756.53\n")

	s.Fails(exported("oss", reader, "odps", `"partition": "dt=${bizdate}", "truncate": true, "table": "users"`,
		setting),
		`lakefeed has no writer "odps": write Parquet with an oss step`)
}

func TestPageJSONLinesReader(t *testing.T) {
	s := NewSite(t)
	s.Options.Parameters = map[string]string{"the source": "files"}
	s.Put("embedding/chunk1.jsonl", "{\"text\": \"a, b\"}\n{\"text\": \"c\"}\n")
	reader := Step("oss", `"datasource": "${the source}", "column": [{"name": "chunk_text", "index": 0,
		"type": "string"}],
		"fieldDelimiter": ",", "encoding": "UTF-8", "fileFormat": "jsonl", "object": ["embedding/chunk1.jsonl"]`)
	s.Prints(reader, `{"text": "a, b"}`, `{"text": "c"}`)
}
