package files_test

import (
	"fmt"
	"strings"
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

func TestAllKeysOfAllJSONFilesInTheirOwnTypes(t *testing.T) {
	s := NewSite(t)
	const early = 40_000
	s.Put("in/a", strings.Repeat(`{"id":1}`+"\n", early)+`{"id":2,"late":9007199254740993}`+"\n")
	s.Put("in/b", "")
	s.Put("in/c", gzipped(`{"price":0.12345678901234567890123,"id":3,"tags":["x"],"at":{"x":1.5},"ok":true}`+"\n"))
	for _, format := range []string{"jsonl", "json"} {
		s.Run(Job(Files(`"object": "in", "fileFormat": "`+format+`"`),
			Files(`"object": "out", "fileFormat": "jsonl", "writeSingleObject": true, "writeMode": "truncate"`)))
		lines := strings.Split(s.Get("out"), "\n")
		s.Equal(len(lines), early+3)
		s.Equal(lines[early], `{"id":2,"late":9007199254740993,"price":null,"tags":null,"at":null,"ok":null}`)
		s.Equal(lines[early+1],
			`{"id":3,"late":null,"price":0.12345678901234567890123,"tags":["x"],"at":{"x":1.5},"ok":true}`)
	}
	s.Put("in/d", `{"id":`)
	s.Fails(Job(Files(`"object": "in", "fileFormat": "jsonl"`), Printer),
		"/in/d: line 1: the record that starts here never ends")
}

func TestIndexesFollowTheFirstHeader(t *testing.T) {
	s := NewSite(t)
	s.Put("in/a", "")
	s.Put("in/b", "first,last\nAnn,Lee\n")
	s.Put("in/c", "last,first\nRoe,Bo\n")
	const columns = `"object": "in", "column": [{"index": 0}, {"index": 1}], `
	s.Prints(Files(columns+`"skipHeader": true`), "Ann|Lee", "Bo|Roe")
	s.Put("in/d", "given,family\nCy,Poe\n")
	s.Fails(Job(Files(columns+`"skipHeader": true`), Printer), `/in/d: line 1: the header has "given", "family"`)
	s.Prints(Files(columns+`"skipLines": 1`), "Ann|Lee", "Roe|Bo", "Cy|Poe")
}

func TestAGermanSpreadsheetNeedsNoSettings(t *testing.T) {
	s := NewSite(t)
	const ambiguous = 100_000
	s.Put("in", "Umsatz;März;\n;;\nid;tag;betrag\n0;01.02.2025;0,5\n"+strings.Repeat("1;01.02.2025;1.234\n",
		ambiguous)+"2;30.03.2025;7,25\n")
	reader := Files(`"object": "in", "skipHeader": true, "column": [
		{"index": 0, "type": "long"}, {"index": 1, "type": "date"}, {"index": 2, "type": "double"}]`)
	s.Run(Job(reader, Printer))
	s.Equal(s.Printed, "0\t2025-02-01 00:00:00\t0.5\n"+strings.Repeat("1\t2025-02-01 00:00:00\t1234.0\n",
		ambiguous)+"2\t2025-03-30 00:00:00\t7.25\n")
	s.Equal(strings.HasSuffix(s.Notes[0], `separated by ";"; its header is line 3, and the title above is skipped`),
		true)
}

func TestEachAmbiguityNamesASettingThatWorks(t *testing.T) {
	s := NewSite(t)
	for _, c := range []struct{ file, reader, fault, fixed, want string }{
		{"1;1,5\n", ``, "set fieldDelimiter", `"fieldDelimiter": ";"`, "1|1,5"},
		{"a,b\nid,n\n1,2\n3,4\n", `"skipHeader": true`, "set skipLines to 1", `"skipHeader": true, "skipLines": 1`,
			"1|2\n3|4"},
		{"a,b\nid,n\n1,2\n3,4\n", `"skipHeader": true`, "set skipLines to 0", `"skipHeader": true, "skipLines": 0`,
			"id|n\n1|2\n3|4"},
		{"1;1.234\n", `"column": [{"index": 1, "type": "long"}]`, "set decimalMark",
			`"column": [{"index": 1, "type": "long"}], "decimalMark": ","`, "1234"},
		{"01/02/2024\n", `"column": [{"index": 0, "type": "date"}]`, "such as dd/MM/yyyy",
			`"column": [{"index": 0, "type": "date", "format": "dd/MM/yyyy"}]`, "2024-02-01 00:00:00"},
		{"1/2/2024 3:04 PM\n", `"column": [{"index": 0, "type": "date"}]`, "or MM/dd/yyyy h:mm a",
			`"column": [{"index": 0, "type": "date", "format": "MM/dd/yyyy h:mm a"}]`, "2024-01-02 15:04:00"},
		{`"5\"",C:\x` + "\n", ``, "or to 3", `"csvReaderConfig": {"escapeMode": 3}`, `5"|C:\x`},
		{"03:04:05.1234567\n", `"column": [{"index": 0, "type": "time"}]`, "set nanoseconds to truncate",
			`"column": [{"index": 0, "type": "time"}], "nanoseconds": "truncate"`, "03:04:05.123456"},
	} {
		s.Put("in", c.file)
		s.Fails(Job(Files(`"object": "in", `+c.reader), Printer, `"errorLimit": {"record": 0}`), c.fault)
		s.Prints(Files(`"object": "in", `+c.fixed), c.want)
	}
}

func TestBackslashedQuotesLoseNoRows(t *testing.T) {
	s := NewSite(t)
	s.Put("in", `1,"5\""`+"\n"+`2,"b"`+"\n"+`3,"say \"hi\", go"`+"\n")
	s.Prints(Files(`"object": "in"`), `1|5"`, "2|b", `3|say "hi", go`)
}

func TestADelimiterInAValueNeverShiftsColumns(t *testing.T) {
	s := NewSite(t)
	s.Put("in", `1,"a,b"`+"\n")
	reader := Files(`"object": "in"`)
	for _, writer := range []string{`"object": "text/x"`, `"object": "text/x.csv", "fileFormat": "text"`} {
		s.Fails(Job(reader, Files(writer), `"errorLimit": {"record": 0}`), `holds the delimiter ","`)
	}
	s.Equal(s.Keys("text"), "[]")
	for i, name := range []string{
		`x.CSV", "writeSingleObject": true`, `x", "suffix": "csv"`, `", "fileName": "x.csv"`,
	} {
		s.Run(Job(reader, Files(fmt.Sprintf(`"object": "csv%d/%s`, i, name))))
		s.Equal(s.Only(fmt.Sprint("csv", i)), `1,"a,b"`+"\n")
	}
}

func TestOutputForSpreadsheetsIsGuarded(t *testing.T) {
	s := NewSite(t)
	s.Put("in", "=1+1\n")
	for parameters, want := range map[string]string{
		`"encoding": "UTF-8"`:                             "=1+1\n",
		`"encoding": "UTF-8-BOM"`:                         "\ufeff'=1+1\n",
		`"encoding": "UTF-8-BOM", "guardFormulas": false`: "\ufeff=1+1\n",
	} {
		s.Run(Job(Files(`"object": "in"`),
			Files(`"object": "out.csv", "writeSingleObject": true, "writeMode": "truncate", `+parameters)))
		s.Equal(s.Get("out.csv"), want)
	}
}

func TestADayWhoseMidnightWasSkippedIsThatDay(t *testing.T) {
	for zone, day := range map[string]string{"Asia/Shanghai": "1949-05-01", "America/Sao_Paulo": "2018-11-04"} {
		s := NewSite(t)
		s.Put("in", day+"\n")
		for _, format := range []string{"csv", "parquet", "orc"} {
			both := `"object": "` + format + `/x", "fileFormat": "` + format + `"`
			s.Run(Job(Files(`"object": "in", "column": [{"index": 0, "type": "date"}]`),
				Files(both+`, "column": [{"name": "day", "type": "date"}]`),
				`"common": {"column": {"timeZone": "`+zone+`"}}`))
			s.Prints(Files(`"object": "`+format+`", "fileFormat": "`+format+`"`), day)
		}
	}
}
