package batch

import (
	"archive/zip"
	"bytes"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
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

const (
	throttled = `"errorLimit": {"record": ""}, "speed": {"throttle": true, "concurrent": 1, "mbps": "12",}`
	twoRows   = `"sliceRecordCount": 2, "column": [{"type": "long", "value": 7}, {"type": "string", "value": "北京"}]`
)

func TestPageGenericReaders(t *testing.T) {
	for _, kind := range []string{"oss", "s3"} {
		s := newSite(t)
		s.put("in/a.csv", "ann,1,1.5,true,2024-02-29 23:59:58\n,2,,false,\n")
		s.run(exported(kind, `
			"nullFormat": "", // so an empty string is null
			"compress": "", "datasource": "files",
			"column": [
				{"index": 0, "type": "string"}, {"index": 1, "type": "long"}, {"index": 2, "type": "double"},
				{"index": 3, "type": "boolean"}, {"format": "yyyy-MM-dd HH:mm:ss", "index": 4, "type": "date"}
			],
			"skipHeader": "", "encoding": "", "fieldDelimiter": ",", "fileFormat": "", "object": ["in/a.csv"]`,
			"stream", "", throttled))
		s.equal(s.printed, "ann\t1\t1.5\ttrue\t2024-02-29 23:59:58\nnull\t2\tnull\tfalse\tnull\n")
		s.equal(s.notes, "[]")
	}
}

func TestPageCOSReader(t *testing.T) {
	s := newSite(t)
	text, err := simplifiedchinese.GBK.NewEncoder().String("编号,是否,数,名,日\n1,true,2.5,深圳,2024-01-02 03:04:05\n")
	s.must(err)
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	for _, name := range []string{"a.csv", "b.csv"} {
		entry, err := packer.Create(name)
		s.must(err)
		_, err = entry.Write([]byte(text))
		s.must(err)
	}
	s.must(packer.Close())
	s.put("f/z/1.csv", archive.String())
	s.run(exported("cos", `
		"datasource": "files", "object": ["f/z/1.csv"], "fileFormat": "csv", "encoding": "gbk", "fieldDelimiter": ",",
		"useMultiCharDelimiter": true, "lineDelimiter": "\n", "skipHeader": true, "compress": "zip",
		"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "boolean"}, {"index": 2, "type": "double"},
			{"index": 3, "type": "string"}, {"index": 4, "type": "date"}]`,
		"stream", "", `"errorLimit": {"record": "0"}, "speed": {"concurrent": 1}`))
	s.equal(s.printed, strings.Repeat("1\ttrue\t2.5\t深圳\t2024-01-02 03:04:05\n", 2))
}

func TestPageGenericOSSWriter(t *testing.T) {
	s := newSite(t)
	s.run(exported("stream", twoRows, "oss", `
		"nullFormat": "", "dateFormat": "", "datasource": "files", "writeMode": "", "writeSingleObject": "false",
		"encoding": "", "fieldDelimiter": ",", "fileFormat": "", "object": "out/datax"`, throttled))
	s.equal(s.only("out"), "7,北京\n7,北京\n")
	s.expectName(`out/datax__[0-9a-f]{32}`)
}

func (s *site) expectName(pattern string) {
	s.Helper()
	if keys := s.keys("."); len(keys) == 0 || !regexp.MustCompile("^"+pattern+"$").MatchString(keys[len(keys)-1]) {
		s.Errorf("got %v, want %s", keys, pattern)
	}
}

func TestPageS3Writer(t *testing.T) {
	s := newSite(t)
	s.put("test/csv_file.csv", "old")
	s.run(exported("stream", twoRows, "s3", `
		"datasource": "files", "object": "test/csv_file.csv", "fileFormat": "csv", "encoding": "gbk", "fieldDelimiter": ",",
		"lineDelimiter": "\n", "column": ["0", "1"], "header": ["number", "city"], "writeMode": "truncate", "writeSingleObject": true`, throttled))
	s.equal(s.only("test"), "number,city\n7,\xb1\xb1\xbe\xa9\n7,\xb1\xb1\xbe\xa9\n")
	s.expectName(`test/csv_file\.csv`)
}

func TestPageORCWriterAndReader(t *testing.T) {
	s := newSite(t)
	s.put("in.csv", "1,2.5,x\n,,\"\"\n")
	s.run(job(files(`"object": "in.csv"`), files(`
		"fileFormat": "orc", "path": "/tests/case", "fileName": "orc", "writeMode": "append",
		"column": [{"name": "col1", "type": "BIGINT"}, {"name": "col2", "type": "DOUBLE"}, {"name": "col3", "type": "STRING"}],
		"writeMode": "append", "fieldDelimiter": "\t", "compress": "NONE", "encoding": "UTF-8"`)))
	s.expectName(`tests/case/orc__[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}`)
	s.equal(s.notes, "[these parameters have no effect in this job: fieldDelimiter, encoding]")
	s.prints(files(`"fileFormat": "orc", "path": "/tests/case/orc__****",
		"column": [{"index": 0, "type": "long"}, {"index": "1", "type": "string"}, {"index": "2", "type": "string"}]`), "1|2.5|x", "null|null|")
}

const nestedSchema = `message nested { required int64 n;\n required binary s (UTF8);\n` +
	`required group tags (MAP) { repeated group key_value { required binary key (UTF8); required binary value (UTF8); } }\n` +
	`required group words (LIST) { repeated group list { required binary element (UTF8); } }\n` +
	`required group owner { required int64 id; required binary name (UTF8); }\n` +
	`required group owners (LIST) { repeated group list { required group element { required int64 id; required binary name (UTF8); } } }\n` +
	`required group roles (MAP) { repeated group key_value { required binary key (UTF8); required group value { required int64 id; required binary name (UTF8); } } }\n` +
	`required group deep { required int64 id; required group detail { required int64 id; required binary name (UTF8); } } }`

func TestPageNestedParquetWriter(t *testing.T) {
	s := newSite(t)
	const who = `{"id":1,"name":"a"}`
	row := `5|s|{"k":"v"}|["x","y"]|` + who + `|[` + who + `]|{"r":` + who + `}|{"id":2,"detail":` + who + `}`
	s.put("in.txt", row+"\n"+strings.Replace(row, `,"name":"a"`, "", 1)+"\n")
	s.run(job(files(`"object": "in.txt", "fileFormat": "text", "fieldDelimiter": "|"`), files(`
		"fileFormat": "parquet", "path": "/tests/case", "fileName": "test", "writeMode": "append", "fieldDelimiter": "\t",
		"compress": "SNAPPY", "encoding": "UTF-8", "parquetSchema": "`+nestedSchema+`", "dataxParquetMode": "fields"`), anyDirtyRows))
	s.equal(s.dirtyLines(), "[in.txt:2]")
	s.expectName(`tests/case/test__[0-9a-f_]{36}\.snappy\.parquet`)
	s.prints(files(`"fileFormat": "parquet", "path": "/tests/case"`), row)
}

func TestPageParquetReader(t *testing.T) {
	s := newSite(t)
	const message = `message m { optional BINARY joined (UTF8); optional Int64 id; optional BINARY note (UTF8); optional DOUBLE salary; }`
	s.put("in.csv", "2016-02-03,1,,49756.53\n")
	s.run(job(files(`"object": "in.csv"`), files(`"fileFormat": "parquet", "object": "demo/users", "parquetSchema": "`+message+`"`)))
	reader := `
		"nullFormat": "", "compress": "", "fileFormat": "parquet", "path": "/*", "parquetSchema": "` + message + `",
		"column": [{"index": "0", "type": "string"}, {"index": "1", "type": "long"}, {"index": "2", "type": "string"}, {"index": "3", "type": "double"}],
		"skipHeader": "false", "encoding": "UTF-8", "fieldDelimiter": ",", "fieldDelimiterOrigin": ",", "datasource": "files", "envType": 0,
		"object": ["` + s.keys("demo")[0] + `"]`
	const setting = `"errorLimit": {"record": ""}, "locale": "zh_CN", "speed": {"throttle": false, "concurrent": 2}`
	s.run(exported("oss", reader, "stream", "", setting))
	s.equal(s.printed, "2016-02-03\t1\tnull\t49756.53\n")

	s.fails(exported("oss", reader, "odps", `"partition": "dt=${bizdate}", "truncate": true, "table": "users"`, setting),
		`lakefeed has no writer "odps": write Parquet with an oss step`)
}

func TestPageJSONLinesReader(t *testing.T) {
	s := newSite(t)
	s.options.Parameters = map[string]string{"the source": "files"}
	s.put("embedding/chunk1.jsonl", "{\"text\": \"a, b\"}\n{\"text\": \"c\"}\n")
	reader := step("oss", `"datasource": "${the source}", "column": [{"name": "chunk_text", "index": 0, "type": "string"}],
		"fieldDelimiter": ",", "encoding": "UTF-8", "fileFormat": "jsonl", "object": ["embedding/chunk1.jsonl"]`)
	s.prints(reader, `{"text": "a, b"}`, `{"text": "c"}`)
}
