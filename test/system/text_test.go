//go:build realsystem && linux

package system

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

func TestKeysOfAllJSONFilesReachEveryFormatInTheirTypes(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	// The spaces put the second record beyond the part of a file that is examined first.
	j.put("a.jsonl", `{"id":1}`+strings.Repeat(" ", 300<<10)+"\n"+`{"id":2,"late":9007199254740993}`+"\n")
	j.put("b.jsonl", `{"id":3,"price":0.12345678901234567890123,"tags":["x"],"at":{"x":1.5},"ok":true}`+"\n")
	reader := step("oss", `"datasource": "disk", "object": "?.jsonl", "fileFormat": "jsonl"`)
	want := []string{
		`{"at":null,"id":1,"late":null,"ok":null,"price":null,"tags":null}`,
		`{"at":null,"id":2,"late":9007199254740993,"ok":null,"price":null,"tags":null}`,
		`{"at":{"x":1.5},"id":3,"late":null,"ok":true,"price":"0.12345678901234567890123","tags":["x"]}`,
	}
	for _, format := range []string{"parquet", "orc"} {
		j.run(reader,
			step("oss", fmt.Sprintf(`"datasource": "disk", "object": "%s/part", "fileFormat": %[1]q`, format)))
		expectFileRows(t, format, pyarrow.Read(filepath.Join(j.dir, format), format), want...)
	}
	warehouse := &rig.Warehouse{URL: "file://" + filepath.Join(j.dir, "lake")}
	readers := tableReaders()
	for format, outside := range readers {
		table := rig.Table{Warehouse: warehouse, Name: format + ".keys", Format: format}
		parameters := fmt.Sprintf(`"warehouse": %q, "table": %q`, warehouse.URL, table.Name)
		if format == "hudi" {
			parameters += `, "hudi": {"version": 6}` // hudi-rs reads no older one
		}
		j.run(reader, step(format, parameters))
		expectFileRows(t, format, outside.Scan(table, ""), want...)
	}
}

func TestTextAsPeopleSaveItReadsBackInPyArrow(t *testing.T) {
	t.Parallel()
	const (
		columns = `"skipHeader": true, "column": [
			{"index": 0, "type": "string"}, {"index": 1, "type": "date"}, {"index": 2, "type": "double"}]`
		asParquet = `"fileFormat": "parquet", "column": ["name", {"name": "day", "type": "date"}, "sum"]`
	)
	j := newJobs(t)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	for name, files := range map[string][]string{
		"reordered": {"name,day,sum\na,1949-05-01,1234\n", "sum,day,name\n7.25,2025-03-30,\"5\"\", b\"\n"},
		"titled":    {"Sales,March\nname,day,sum\na,1949-05-01,1234\n\"5\"\", b\",2025-03-30,7.25\n"},
		"escaped":   {"name,day,sum\n\"5\\\", b\",2025-03-30,7.25\na,1949-05-01,1234\n"},
		"german":    {"name;day;sum\na;01.05.1949;1.234\n\"5\"\", b\";30.03.2025;7,25\n"},
		"american":  {"name\tday\tsum\na\t5/1/1949\t1,234\n\"5\"\", b\"\t3/30/2025\t7.25\n"},
	} {
		t.Run(name, func(t *testing.T) {
			j := &jobs{t, j.dir, j.prefix}
			for i, content := range files {
				j.put(fmt.Sprintf("%s%d.csv", name, i), content)
			}
			// In this zone, summer time skipped the midnight of 1949-05-01.
			reader := step("oss", fmt.Sprintf(`"datasource": "disk", "object": "%s?.csv", %s`, name, columns))
			writer := step("oss", fmt.Sprintf(`"datasource": "disk", "object": "%s/part", %s`, name, asParquet))
			j.expectExit(j.start(reader, writer, "", "--timezone", "Asia/Shanghai"), 0)
			expectFileRows(t, name, pyarrow.Read(filepath.Join(j.dir, name), "parquet"),
				`{"day":"1949-05-01","name":"a","sum":1234}`, `{"day":"2025-03-30","name":"5\", b","sum":7.25}`)
		})
	}
}

func TestAFileNamedCSVReadsBackInPyArrow(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	j.put("in", `"a,b",c`+"\n")
	j.run(step("oss", `"datasource": "disk", "object": "in"`),
		step("oss", `"datasource": "disk", "object": "out/x.csv", "writeSingleObject": true, "header": ["x", "y"]`))
	expectFileRows(t, "csv", pyarrow.Read(filepath.Join(j.dir, "out"), "csv"), `{"x":"a,b","y":"c"}`)
}
