package batch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"lakefeed/batch"
	"lakefeed/batch/flow"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/lake"
)

func TestDataXScriptWithInlineAccess(t *testing.T) {
	s := NewSite(t)
	s.Put("20250228/a.csv", "1,x\n")
	var opened configs.Datasource
	s.Options.OpenStore = func(_ context.Context, d configs.Datasource) (store.Store, error) {
		opened = d
		return local.Open(s.Root)
	}
	s.Run(`{"job": {"setting": {"speed": {"channel": 2, "byte": -1}, "errorLimit": {"percentage": 0.1}}, "content": [{
		"reader": {"name": "ossreader", "parameter": {"endpoint": "http://127.0.0.1:1", "accessId": "id",
		"accessKey": "key", "bucket": "b",
			"object": ["$bizdate/*"], "column": [{"index": 1, "type": "STRING"},
			{"type": "long", "value": "$[yyyymm-1]"}]}},
		"writer": {"name": "streamwriter", "parameter": {"fieldDelimiter": ";"}}}]}}`)
	s.Equal(s.Printed, "x;202502\n")
	s.Equal([]string{opened.Address(), opened.Endpoint, string(opened.Credentials.SecretAccessKey)},
		"[oss://b/ http://127.0.0.1:1 key]")
}

func TestBadScriptsSayWhereAndWhatToDo(t *testing.T) {
	s, in := NewSite(t), Files(`"object": "in"`)
	for _, c := range []struct{ text, want string }{
		{Job(Files(`"object": "in", "fieldDelimeter": ";"`), Printer),
			`line 2, column 74: unknown parameter "fieldDelimeter"; did you mean "fieldDelimiter"?`},
		{Job(Files(`"object": "in", "csvReaderConfig": {"trimWhitespaces": 1}`), Printer),
			`did you mean "trimWhitespace"?`},
		{Job(Files(`"object": "in", "column": [{"idx": 0}]`), Printer), `did you mean "index"?`},
		{Job(Files(`"object": "in", "column": [{"index": 0, "type": "lung"}]`), Printer), `unknown type "lung"`},
		{Job(Files(`"object": "in", "encoding": "utf8/gbk/..."`), Printer), "utf8/gbk/..."},
		{Job(Files(`"object": "in", "minLastModified": "2025-01-01"`), Printer), "yyyyMMddHHmmss"},
		{Job(Files(`"object": []`), Printer), "object: missing"},
		{Job(Step("oss", `"datasource": "file", "object": "in"`), Printer), `did you mean "files"?`},
		{Job(Step("oss", `"bucket": "b", "endpoint": "u:hunter2@h", "object": "in"`), Printer), "without a login"},
		{Job(Step("oracle", `"password": "hunter2"`), Printer), `no reader "oracle": export CSV`},
		{Job(Step("stream", ""), Printer), "sliceRecordCount: missing"},
		{Job(in, Step("icebreg", "")), `did you mean "iceberg"?`},
		{Job(in, Files(`"object": "/", "writeMode": "truncate"`)), "give the start of the objects' names"},
		{Job(in, Files(`"object": "out//x"`)), "is a parameter blank?"},
		{Job(in, Files(`"object": "../x"`)), `".."`},
		{Job(in, Files(`"object": "x", "writeMode": "overwrite"`)), "not one of truncate, append, nonConflict"},
		{Job(in, Files(`"object": "x", "writeMode": "append", "writeSingleObject": true`)), "cannot be appended to"},
		{Job(in, Files(`"object": "x", "column": ["1", "0"]`)), "placeholders"},
		{Job(in, Files(`"object": "x", "compress": "snappy"`)), "snappy"},
		{Job(in, Files(`"object": "x", "fileFormat": "parquet", `+
			`"parquetSchema": "message m { optional int32 a }"`)), `parquetSchema: a: expected ";"`},
		{Job(in, Files(`"object": "x", "fileFormat": "parquet", `+
			`"parquetSchema": "message m { optional int32 a (UINT_8); }"`)), "can be read but not written"},
		{Job(in, Printer, `"speed": {"throttle": true}`), "mbps: missing"},
		{Job(in, Printer, `"errorLimits": {}`), `did you mean "errorLimit"?`},
		{Job(in, Printer, `"common": {"column": {"timeZone": "Mars"}}`), "no time zone"},
	} {
		text, want := c.text, c.want
		_, err := batch.Load("job.json", []byte(text), s.Options)
		if _, ok := errors.AsType[*script.Error](err); !ok || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func TestErrorLimits(t *testing.T) {
	s := NewSite(t)
	s.Put("in/a.csv", "1\nx\n3\n")
	s.Put("in/b.csv", "4\n5\n\n1.9\n")
	copying := func(limit string) string {
		return Job(Files(`"object": "in", "column": [{"index": 0, "type": "long"}]`),
			Files(`"object": "out/all", "writeMode": "truncate", "writeSingleObject": true`),
			`"errorLimit": {`+limit+`}`)
	}
	for _, limit := range []string{
		"", `"record": ""`, `"strategy": "Tolerance"`, `"record": 1`, `"record": "0"`, `"percentage": 0.3`,
		`"strategy": "ZeroTolerance"`,
	} {
		s.Fails(copying(limit), "errorLimit allows")
		s.Equal(s.Keys("out"), "[]")
		if len(s.Rejects) == 0 {
			t.Errorf("with %s no reject was kept", limit)
		}
	}
	for _, limit := range []string{
		`"record": -1`, `"record": 2`, `"percentage": 0.34`, `"record": 2, "percentage": 0`, `"strategy": "Ignore"`,
	} {
		summary := s.Run(copying(limit))
		s.Equal(s.Only("out"), "1\n3\n4\n5\n")
		s.Equal(s.DirtyLines(), "[a.csv:2 b.csv:4]")
		s.Equal([]int64{summary.Objects, summary.RowsRead, summary.RowsWritten, summary.DirtyRows}, "[2 6 4 2]")
	}
	if first := s.Rejects[0]; first.Record != "x" || !strings.Contains(first.Reason, "long") {
		t.Errorf("got %+v", first)
	}
}

func TestRowsThatTheWriterRefusesKeepTheirLine(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", "n,s\n1,\"two\nlines\"\nx,a\n300,b\n"+strings.Repeat("2,c\n", 400_000)+"3000000000,d\n")
	reader := Files(`"object": "in.csv", "skipHeader": true, "column": [{"index": 0, "type": "long"}, ` +
		`{"index": 1, "type": "string"}]`)
	for _, format := range []string{"orc", "parquet"} {
		summary := s.Run(Job(reader,
			Files(`"object": "out", "fileFormat": "`+format+`", "column": [{"name": "n", "type": "tinyint"}, `+
				`{"name": "s"}]`), AnyDirtyRows))
		s.Equal(s.DirtyLines(), "[in.csv:4 in.csv:400006 in.csv:5]")
		s.Equal(summary.RowsWritten, 400_001)
	}
}

func TestTheJobsZoneGovernsDatesAndParameters(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", "2024-01-01T00:00:00Z,2024-01-01 00:00:00\n")
	reader := Files(`"object": "in.csv", "column": [{"index": 0, "type": "date"}, {"index": 1, "type": "date"}, ` +
		`{"value": "$[hh24]"}]`)
	s.Options.Zone = time.FixedZone("", -3600)
	s.Prints(reader, "2023-12-31 23:00:00|2024-01-01 00:00:00|02")
	for _, zone := range []string{"Asia/Shanghai", "GMT+8", "+08:00"} {
		s.Run(Job(reader, Printer, `"common": {"column": {"timeZone": "`+zone+`"}}`))
		s.Equal(s.Printed, "2024-01-01 08:00:00\t2024-01-01 00:00:00\t02\n")
	}
}

func TestRateLimits(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", NumberedRows(0, 3000))
	for _, speed := range []string{`"throttle": true, "mbps": 1`, `"byte": 1000000`, `"record": 10000`} {
		if took := s.Run(Job(Files(`"object": "in.csv"`), Printer, `"speed": {`+speed+`}`)).Seconds; took < 0.27 {
			t.Errorf("with %s the job took %.2f s", speed, took)
		}
	}
}

func TestStreamReaderMakesRowsForEachChannel(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(Step("stream", `"sliceRecordCount": "50", "column": [{"type": "long", "random": "3, 4"},
		{"random": "2,2"}, {"type": "bool", "random": "0,1"},
		{"type": "date", "dateFormat": "dd/MM/yyyy", "random": "02/01/2024,02/01/2024"},
		{"type": "double", "random": "1,1"}, {"type": "bytes", "value": "b"}]`),
		Step("stream", fmt.Sprintf(`"path": %q, "fileName": "rows"`, s.Root)), `"speed": {"concurrent": 3}`))
	seen := map[string]int{}
	for line := range strings.Lines(s.Get("rows")) {
		seen[line[:2]+line[4:]]++
	}
	const rest = "\t\ttrue\t2024-01-02 00:00:00\t1.0\tb\n"
	if seen["3"+rest] == 0 || seen["4"+rest] == 0 || seen["3"+rest]+seen["4"+rest] != 150 {
		t.Errorf("got %#v", seen)
	}
}

func TestShardsReadEachObjectOnce(t *testing.T) {
	s := NewSite(t)
	for i := range 12 {
		s.Put(fmt.Sprintf("in/%d.csv", i), NumberedRows(i, i+1))
	}
	in, all := Files(`"object": "in"`), ""
	for i := range 20 {
		s.Options.Shard = flow.Shard{Index: i, Count: 20}
		s.Run(Job(in, Files(`"object": "out/x"`)))
	}
	for _, key := range s.Keys("out") {
		all += s.Get(key)
	}
	s.Equal(SortedLines(all), SortedLines(NumberedRows(0, 12)))
	for _, writer := range []string{
		Files(`"object": "x", "writeMode": "truncate"`), Files(`"object": "x", "writeMode": "nonConflict"`),
		Files(`"object": "x", "writeSingleObject": true`),
		Step("iceberg", `"warehouse": "w", "table": "t", "writeMode": "overwrite"`),
	} {
		s.Fails(Job(in, writer), "with --shard")
	}
}

func TestPreviewAndCheckLeaveNothing(t *testing.T) {
	s := NewSite(t)
	s.Put("out/old", "old")
	for i := range 25 {
		s.Put(fmt.Sprintf("in/%02d.csv", i), fmt.Sprintf("id\n%d\nx\n", i))
	}
	before := s.Keys(".")
	for _, writer := range []string{
		Files(`"object": "out/", "writeMode": "truncate"`), Step("iceberg", `"datasource": "files", "table": "t"`),
	} {
		j, err := batch.Load("job.json",
			[]byte(Job(Files(`"object": "in", "skipHeader": true, "column": [{"index": 0, "type": "long"}]`),
				writer, AnyDirtyRows)), s.Options)
		s.Must(err)
		for _, look := range []func(context.Context) (batch.Preview, error){j.Preview, j.Check} {
			p, err := look(s.Ctx)
			s.Must(err)
			s.Equal([]any{p.Count, len(p.Objects), p.Columns, len(p.Rows), string(p.Rows[9]), len(p.Dirty)},
				`[25 20 [{id long}] 10 {"id":9} 5]`)
			s.Equal(s.Keys("."), before)
			s.Equal(len(p.Replaced) == 1 && strings.HasSuffix(p.Replaced[0], "/out/old"),
				strings.Contains(writer, "truncate"))
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(Job(Files(`"object": "a*", "column": [{"index": 0, "type": "date", "format": "yyyy"}], `+
		`"csvReaderConfig": {"escapeMode": 2}`), Printer))
	f.Add(Job(Step("stream", TwoRows),
		Files(`"fileFormat": "parquet", "path": "p", "fileName": "f", "parquetSchema": "`+NestedSchema+`"`), Throttled))
	f.Add(Job(Files(`"path": "p", "fileFormat": "orc"`),
		Step("iceberg", `"warehouse": "s3://b/p", "table": "a.b", "partitionBy": ["day(t)"]`),
		`"common": {"column": {"timeZone": "GMT+8"}}`))
	options := batch.Options{
		Datasources: map[string]configs.Datasource{"files": {Type: "local", Root: "files"}},
		OpenWarehouse: map[string]func(store.Store, configs.Lake) lake.Warehouse{
			"iceberg": func(store.Store, configs.Lake) lake.Warehouse { return nil },
		},
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := batch.Load("job.json", []byte(text), options)
		if _, ok := errors.AsType[*script.Error](err); err != nil && !ok {
			t.Fatalf("got %v", err)
		}
	})
}
