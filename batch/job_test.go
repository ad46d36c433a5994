package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"lakefeed/batch/objects"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/lake"
)

func TestDataXScriptWithInlineAccess(t *testing.T) {
	s := newSite(t)
	s.put("20250228/a.csv", "1,x\n")
	var opened configs.Datasource
	s.options.OpenStore = func(_ context.Context, d configs.Datasource) (store.Store, error) {
		opened = d
		return local.Open(s.root)
	}
	s.run(`{"job": {"setting": {"speed": {"channel": 2, "byte": -1}, "errorLimit": {"percentage": 0.1}}, "content": [{
		"reader": {"name": "ossreader", "parameter": {"endpoint": "http://127.0.0.1:1", "accessId": "id", "accessKey": "key", "bucket": "b",
			"object": ["$bizdate/*"], "column": [{"index": 1, "type": "STRING"}, {"type": "long", "value": "$[yyyymm-1]"}]}},
		"writer": {"name": "streamwriter", "parameter": {"fieldDelimiter": ";"}}}]}}`)
	s.equal(s.printed, "x;202502\n")
	s.equal([]string{opened.Address(), opened.Endpoint, string(opened.Credentials.SecretAccessKey)}, "[oss://b/ http://127.0.0.1:1 key]")
}

func TestBadScriptsSayWhereAndWhatToDo(t *testing.T) {
	s, in := newSite(t), files(`"object": "in"`)
	for text, want := range map[string]string{
		job(files(`"object": "in", "fieldDelimeter": ";"`), printer):                                                          `line 2, column 74: unknown parameter "fieldDelimeter"; did you mean "fieldDelimiter"?`,
		job(files(`"object": "in", "csvReaderConfig": {"trimWhitespaces": 1}`), printer):                                      `did you mean "trimWhitespace"?`,
		job(files(`"object": "in", "column": [{"idx": 0}]`), printer):                                                         `did you mean "index"?`,
		job(files(`"object": "in", "column": [{"index": 0, "type": "lung"}]`), printer):                                       `unknown type "lung"`,
		job(files(`"object": "in", "encoding": "utf8/gbk/..."`), printer):                                                     "utf8/gbk/...",
		job(files(`"object": "in", "minLastModified": "2025-01-01"`), printer):                                                "yyyyMMddHHmmss",
		job(files(`"object": []`), printer):                                                                                   "object: missing",
		job(step("oss", `"datasource": "file", "object": "in"`), printer):                                                     `did you mean "files"?`,
		job(step("oss", `"bucket": "b", "endpoint": "u:hunter2@h", "object": "in"`), printer):                                 "without a login",
		job(step("oracle", `"password": "hunter2"`), printer):                                                                 `no reader "oracle": export CSV`,
		job(step("stream", ""), printer):                                                                                      "sliceRecordCount: missing",
		job(in, step("icebreg", "")):                                                                                          `did you mean "iceberg"?`,
		job(in, files(`"object": "/", "writeMode": "truncate"`)):                                                              "give the start of the objects' names",
		job(in, files(`"object": "out//x"`)):                                                                                  "is a parameter blank?",
		job(in, files(`"object": "../x"`)):                                                                                    `".."`,
		job(in, files(`"object": "x", "writeMode": "overwrite"`)):                                                             "not one of truncate, append, nonConflict",
		job(in, files(`"object": "x", "writeMode": "append", "writeSingleObject": true`)):                                     "cannot be appended to",
		job(in, files(`"object": "x", "column": ["1", "0"]`)):                                                                 "placeholders",
		job(in, files(`"object": "x", "compress": "snappy"`)):                                                                 "snappy",
		job(in, files(`"object": "x", "fileFormat": "parquet", "parquetSchema": "message m { optional int32 a }"`)):           `parquetSchema: a: expected ";"`,
		job(in, files(`"object": "x", "fileFormat": "parquet", "parquetSchema": "message m { optional int32 a (UINT_8); }"`)): "can be read but not written",
		job(in, printer, `"speed": {"throttle": true}`):                                                                       "mbps: missing",
		job(in, printer, `"errorLimits": {}`):                                                                                 `did you mean "errorLimit"?`,
		job(in, printer, `"common": {"column": {"timeZone": "Mars"}}`):                                                        "no time zone",
	} {
		_, err := Load("job.json", []byte(text), s.options)
		if _, ok := errors.AsType[*script.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

// manual returns the text of the pages that list the parameters of jobs.
func (s *site) manual() string {
	var text strings.Builder
	for _, name := range []string{"batch", "reading-files", "text-formats", "loading-tables", "databases"} {
		page, err := os.ReadFile("../docs/" + name + ".md")
		s.must(err)
		text.Write(page)
	}
	return text.String()
}

func TestTheDocsListEveryParameter(t *testing.T) {
	s := newSite(t)
	docs := s.manual()
	const column = `"column": [{"name": "a"}], `
	scripts := []string{
		job(step("stream", column), printer, `"errorLimit": {}, "speed": {}`),
		job(files(column+`"csvReaderConfig": {}`), step("iceberg", column+`"warehouse": "s3://b", "iceberg": {}, "store": {"credentials": {"x": 1}}`)),
	}
	for _, format := range fileFormats {
		both := files(column + `"fileFormat": "` + format + `"`)
		scripts = append(scripts, job(both, both))
	}
	count := 0
	for _, text := range scripts {
		_, parsed, _ := load("job.json", []byte(text), s.options)
		for _, name := range parsed.Known() {
			if count++; !strings.Contains(docs, "`"+name+"`") {
				t.Errorf("the pages on batch jobs lack `%s`", name)
			}
		}
	}
	if count < 100 {
		t.Errorf("only %d names were checked", count)
	}
}

func TestErrorLimits(t *testing.T) {
	s := newSite(t)
	s.put("in/a.csv", "1\nx\n3\n")
	s.put("in/b.csv", "4\n5\n\n1.9\n")
	copying := func(limit string) string {
		return job(files(`"object": "in", "column": [{"index": 0, "type": "long"}]`),
			files(`"object": "out/all", "writeMode": "truncate", "writeSingleObject": true`), `"errorLimit": {`+limit+`}`)
	}
	for _, limit := range []string{"", `"record": ""`, `"strategy": "Tolerance"`, `"record": 1`, `"record": "0"`, `"percentage": 0.3`, `"strategy": "ZeroTolerance"`} {
		s.fails(copying(limit), "errorLimit allows")
		s.equal(s.keys("out"), "[]")
		if len(s.rejects) == 0 {
			t.Errorf("with %s no reject was kept", limit)
		}
	}
	for _, limit := range []string{`"record": -1`, `"record": 2`, `"percentage": 0.34`, `"record": 2, "percentage": 0`, `"strategy": "Ignore"`} {
		summary := s.run(copying(limit))
		s.equal(s.only("out"), "1\n3\n4\n5\n")
		s.equal(s.dirtyLines(), "[a.csv:2 b.csv:4]")
		s.equal([]int64{summary.Objects, summary.RowsRead, summary.RowsWritten, summary.DirtyRows}, "[2 6 4 2]")
	}
	if first := s.rejects[0]; first.Record != "x" || !strings.Contains(first.Reason, "long") {
		t.Errorf("got %+v", first)
	}
}

func TestRowsThatTheWriterRefusesKeepTheirLine(t *testing.T) {
	s := newSite(t)
	s.put("in.csv", "n,s\n1,\"two\nlines\"\nx,a\n300,b\n"+strings.Repeat("2,c\n", 400_000)+"3000000000,d\n")
	reader := files(`"object": "in.csv", "skipHeader": true, "column": [{"index": 0, "type": "long"}, {"index": 1, "type": "string"}]`)
	for _, format := range []string{"orc", "parquet"} {
		summary := s.run(job(reader, files(`"object": "out", "fileFormat": "`+format+`", "column": [{"name": "n", "type": "tinyint"}, {"name": "s"}]`), anyDirtyRows))
		s.equal(s.dirtyLines(), "[in.csv:4 in.csv:400006 in.csv:5]")
		s.equal(summary.RowsWritten, 400_001)
	}
}

func TestTheJobsZoneGovernsDatesAndParameters(t *testing.T) {
	s := newSite(t)
	s.put("in.csv", "2024-01-01T00:00:00Z,2024-01-01 00:00:00\n")
	reader := files(`"object": "in.csv", "column": [{"index": 0, "type": "date"}, {"index": 1, "type": "date"}, {"value": "$[hh24]"}]`)
	s.options.Zone = time.FixedZone("", -3600)
	s.prints(reader, "2023-12-31 23:00:00|2024-01-01 00:00:00|02")
	for _, zone := range []string{"Asia/Shanghai", "GMT+8", "+08:00"} {
		s.run(job(reader, printer, `"common": {"column": {"timeZone": "`+zone+`"}}`))
		s.equal(s.printed, "2024-01-01 08:00:00\t2024-01-01 00:00:00\t02\n")
	}
}

func TestRateLimits(t *testing.T) {
	s := newSite(t)
	s.put("in.csv", numberedRows(0, 3000))
	for _, speed := range []string{`"throttle": true, "mbps": 1`, `"byte": 1000000`, `"record": 10000`} {
		if took := s.run(job(files(`"object": "in.csv"`), printer, `"speed": {`+speed+`}`)).Seconds; took < 0.27 {
			t.Errorf("with %s the job took %.2f s", speed, took)
		}
	}
}

func TestStreamReaderMakesRowsForEachChannel(t *testing.T) {
	s := newSite(t)
	s.run(job(step("stream", `"sliceRecordCount": "50", "column": [{"type": "long", "random": "3, 4"}, {"random": "2,2"}, {"type": "bool", "random": "0,1"},
		{"type": "date", "dateFormat": "dd/MM/yyyy", "random": "02/01/2024,02/01/2024"}, {"type": "double", "random": "1,1"}, {"type": "bytes", "value": "b"}]`),
		step("stream", fmt.Sprintf(`"path": %q, "fileName": "rows"`, s.root)), `"speed": {"concurrent": 3}`))
	seen := map[string]int{}
	for line := range strings.Lines(s.get("rows")) {
		seen[line[:2]+line[4:]]++
	}
	const rest = "\t\ttrue\t2024-01-02 00:00:00\t1.0\tb\n"
	if seen["3"+rest] == 0 || seen["4"+rest] == 0 || seen["3"+rest]+seen["4"+rest] != 150 {
		t.Errorf("got %#v", seen)
	}
}

func TestShardsReadEachObjectOnce(t *testing.T) {
	s := newSite(t)
	for i := range 12 {
		s.put(fmt.Sprintf("in/%d.csv", i), numberedRows(i, i+1))
	}
	in, all := files(`"object": "in"`), ""
	for i := range 20 {
		s.options.Shard = objects.Shard{Index: i, Count: 20}
		s.run(job(in, files(`"object": "out/x"`)))
	}
	for _, key := range s.keys("out") {
		all += s.get(key)
	}
	s.equal(sortedLines(all), sortedLines(numberedRows(0, 12)))
	for _, writer := range []string{
		files(`"object": "x", "writeMode": "truncate"`), files(`"object": "x", "writeMode": "nonConflict"`), files(`"object": "x", "writeSingleObject": true`),
		step("iceberg", `"warehouse": "w", "table": "t", "writeMode": "overwrite"`),
	} {
		s.fails(job(in, writer), "with --shard")
	}
}

func TestPreviewAndCheckLeaveNothing(t *testing.T) {
	s := newSite(t)
	s.put("out/old", "old")
	for i := range 25 {
		s.put(fmt.Sprintf("in/%02d.csv", i), fmt.Sprintf("id\n%d\nx\n", i))
	}
	before := s.keys(".")
	for _, writer := range []string{files(`"object": "out/", "writeMode": "truncate"`), step("iceberg", `"datasource": "files", "table": "t"`)} {
		j, err := Load("job.json", []byte(job(files(`"object": "in", "skipHeader": true, "column": [{"index": 0, "type": "long"}]`), writer, anyDirtyRows)), s.options)
		s.must(err)
		for _, look := range []func(context.Context) (Preview, error){j.Preview, j.Check} {
			p, err := look(s.ctx)
			s.must(err)
			s.equal([]any{p.Count, len(p.Objects), p.Columns, len(p.Rows), string(p.Rows[9]), len(p.Dirty)}, `[25 20 [{id long}] 10 {"id":9} 5]`)
			s.equal(s.keys("."), before)
			s.equal(len(p.Replaced) == 1 && strings.HasSuffix(p.Replaced[0], "/out/old"), strings.Contains(writer, "truncate"))
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(job(files(`"object": "a*", "column": [{"index": 0, "type": "date", "format": "yyyy"}], "csvReaderConfig": {"escapeMode": 2}`), printer))
	f.Add(job(step("stream", twoRows), files(`"fileFormat": "parquet", "path": "p", "fileName": "f", "parquetSchema": "`+nestedSchema+`"`), throttled))
	f.Add(job(files(`"path": "p", "fileFormat": "orc"`), step("iceberg", `"warehouse": "s3://b/p", "table": "a.b", "partitionBy": ["day(t)"]`),
		`"common": {"column": {"timeZone": "GMT+8"}}`))
	options := Options{
		Datasources:   map[string]configs.Datasource{"files": {Type: "local", Root: "files"}},
		OpenWarehouse: map[string]func(store.Store, configs.Lake) lake.Warehouse{"iceberg": func(store.Store, configs.Lake) lake.Warehouse { return nil }},
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Load("job.json", []byte(text), options)
		if _, ok := errors.AsType[*script.Error](err); err != nil && !ok {
			t.Fatalf("got %v", err)
		}
	})
}
