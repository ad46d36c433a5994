package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// jobFolder runs jobs on the folder data, which is the datasource "files" and, through a link, "linked".
type jobFolder struct{ *served }

func newJobFolder(t *testing.T) jobFolder {
	f := jobFolder{&served{T: t, dir: t.TempDir()}}
	f.save("data/in/a.csv", "id\n1\n2\n")
	f.must(os.Symlink(f.path("data"), f.path("link")))
	f.save("c.yaml", fmt.Sprintf("datasources: {files: {type: local, root: %q}, linked: {type: local, root: %q}}",
		f.path("data"), f.path("link")))
	return f
}

func readsIDs(object string) string {
	return fmt.Sprintf(`{"stepType": "oss", "parameter": {"datasource": "files", "object": %q, "skipHeader": true,
		"column": [{"index": 0, "name": "id", "type": "long"}]}}`, object)
}

func writesStep(kind, parameters string) string {
	return fmt.Sprintf(`{"stepType": %q, "parameter": {"datasource": "files", %s}}`, kind, parameters)
}

func truncates(object string) string {
	return writesStep("oss", fmt.Sprintf(`"object": %q, "writeMode": "truncate"`, object))
}

func (f jobFolder) run(reader, writer, setting, flags string, status int, parts ...string) string {
	f.Helper()
	f.save("job.json", fmt.Sprintf(`{"steps": [%s, %s], "setting": {%s}}`, reader, writer, setting))
	command := fmt.Sprintf("batch %s -c %s --rejects %s %s", f.path("job.json"), f.path("c.yaml"),
		f.path("rejects"), flags)
	return expectRun(f.T, command, status, parts...)
}

func (f jobFolder) contents() map[string]string {
	all := map[string]string{}
	data := os.DirFS(f.path("data"))
	f.must(fs.WalkDir(data, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(data, path)
		all[path] = string(content)
		return err
	}))
	return all
}

// refuses checks that a job ends with a status and a message, and changes no file.
func (f jobFolder) refuses(reader, writer, setting, flags string, status int, parts ...string) {
	f.Helper()
	before := f.contents()
	f.run(reader, writer, setting, flags, status, parts...)
	if after := f.contents(); !maps.Equal(before, after) {
		f.Errorf("%s left %q", writer, slices.Sorted(maps.Keys(after)))
	}
}

// replacingWriters has the kind and the parameters of each writer that replaces what it finds.
func replacingWriters() map[string][2]string {
	writers := map[string][2]string{
		"single": {"oss", `"object": "out/all", "writeMode": "truncate", "writeSingleObject": true`},
	}
	for _, format := range []string{"csv", "jsonl", "parquet", "orc"} {
		writers[format] = [2]string{"oss", `"object": "out/part", "writeMode": "truncate", "fileFormat": "` +
			format + `"`}
	}
	for _, format := range formatNames() {
		writers[format] = [2]string{format, `"warehouse": "lake", "table": "shop.orders", "writeMode": "overwrite"`}
	}
	return writers
}

func TestADirtyRowFailsAJobWithoutAnErrorLimit(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	f.save("data/in/b.csv", "id\nx\n")
	for _, setting := range []string{"", `"errorLimit": {"record": ""}`} {
		f.refuses(readsIDs("in"), truncates("out/part"), setting, "", exitFailed, "b.csv, line 2",
			`"errorLimit": {"record"`)
	}
	f.run(readsIDs("in"), truncates("out/part"), `"errorLimit": {"record": 1}`, "", 0, "2 rows")
}

func TestInputWithoutRowsReplacesNothing(t *testing.T) {
	t.Parallel()
	for name, writer := range replacingWriters() {
		t.Run(name, func(t *testing.T) {
			f, replacing := newJobFolder(t), writesStep(writer[0], writer[1])
			f.save("data/empty.csv", "")
			f.save("data/header.csv", "id\n")
			f.save("data/dirty.csv", "id\nx\n")
			f.run(readsIDs("empty.csv"), replacing, "", "", 0) // there is nothing to lose yet
			f.run(readsIDs("in"), replacing, "", "", 0)
			for _, input := range []string{"empty.csv", "header.csv", "dirty.csv"} {
				f.refuses(readsIDs(input), replacing, `"errorLimit": {"record": 9}`, "", exitFailed, input,
					`"allowEmpty": true`)
			}
			before := f.contents()
			f.run(readsIDs("empty.csv"), writesStep(writer[0], writer[1]+`, "allowEmpty": true`), "", "", 0)
			if maps.Equal(before, f.contents()) {
				t.Error("allowEmpty replaces nothing")
			}
		})
	}
}

func TestAnEmptyParameterInAPathIsRefused(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	f.save("data/out/20250130/part", "1\n")
	for _, steps := range [][2]string{
		{readsIDs("in"), truncates("out/${day}")},
		{readsIDs("in"), truncates("out/2025$day")},
		{readsIDs("in"), writesStep("oss", `"path": "out/${day}", "fileName": "part"`)},
		{readsIDs("in"), writesStep("iceberg", `"warehouse": "${day}", "table": "a.b"`)},
		{readsIDs("in"), writesStep("iceberg", `"table": "a.b${day}"`)},
		{readsIDs("in/${day}"), truncates("other/part")},
	} {
		f.refuses(steps[0], steps[1], "", "-p day=", exitUsage, "day", "is empty", "-p")
	}
	f.run(readsIDs("in"), writesStep("oss", `"object": "other/part", "nullFormat": "${day}"`), "", "-p day=", 0)
}

func TestTruncateSparesNeighbouringFolders(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	for _, name := range []string{"x/sales123", "x/sales/old", "x/sales_returns/2025/a.csv", "x/sales2/a.csv"} {
		f.save("data/"+name, "1\n")
	}
	for _, flags := range []string{"", "--dry-run"} {
		f.refuses(readsIDs("in"), truncates("x/sales"), "", flags, exitFailed, "x/sales_returns/", "x/sales2/",
			`"x/sales/part"`)
	}
	f.run(readsIDs("in"), truncates("x/sales/part"), "", "", 0)

	// Without them, the prefix is cleared as DataWorks does it.
	f.must(os.RemoveAll(f.path("data/x/sales_returns")))
	f.must(os.RemoveAll(f.path("data/x/sales2")))
	f.run(readsIDs("in"), truncates("x/sales"), "", "", 0)
	if left := slices.Sorted(maps.Keys(f.contents())); len(left) != 2 || !strings.HasPrefix(left[1], "x/sales__") {
		t.Errorf("the folder holds %q", left)
	}
}

func TestTruncateSparesTheJobsInput(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	for _, writer := range []string{
		truncates("in/a"), truncates("in/"), truncates("in"),
		strings.Replace(truncates("in/a"), "files", "linked", 1),
		writesStep("oss", `"object": "in/a.csv", "writeMode": "truncate", "writeSingleObject": true`),
		fmt.Sprintf(`{"stepType": "stream", "parameter": {"path": %q, "fileName": "a.csv"}}`, f.path("data/in")),
	} {
		f.refuses(readsIDs("in/*.csv"), writer, "", "", exitFailed, "own input", "in/a.csv")
	}
	for range 2 {
		f.run(readsIDs("in/*.csv"), truncates("in/out"), "", "", 0)
	}
}

func TestTruncateSparesTables(t *testing.T) {
	t.Parallel()
	for _, format := range formatNames() {
		t.Run(format, func(t *testing.T) {
			f := newJobFolder(t)
			f.run(readsIDs("in"), writesStep(format, `"warehouse": "lake", "table": "shop.orders"`), "", "", 0)
			// Every folder above a file of the table, and the start of the file's own name.
			for path := range f.contents() {
				if !strings.Contains(path, "/orders/") {
					continue
				}
				f.refuses(readsIDs("in"), truncates(path[:len(path)-1]), "", "", exitFailed, "table or warehouse",
					"/orders/")
				for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
					f.refuses(readsIDs("in"), truncates(folder+"/"), "", "", exitFailed, "table or warehouse",
						"/orders/")
				}
			}
		})
	}
}

func TestTheEditorCannotTruncateAWarehouse(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/a.csv", "n,when\n7,2025-01-31\n")
	s.streamWithJobs()
	s.expect("/api/jobs"+editorForm("a.csv", toEditorTable, ""), 200)
	s.await("/api/jobs", 200, `"state":"done"`)
	form := editorForm("a.csv", `"datasource":"files","format":"csv","path":"lake","mode":"truncate"`, "")
	s.expect("/api/preview"+form, 422, "table or warehouse")
	s.expect("/api/jobs"+form, 200)
	s.await("/api/jobs", 200, `"state":"failed"`, "table or warehouse")
	expectRun(t, "table cat a.b --warehouse "+s.path("files/lake"), 0, "2025-01-31")
}

func TestTheEditorReadsAFoldersColumnAndTheFilesDelimiter(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/in/dt=2025-01-31/a.csv", "n;note\n7;x\n")
	s.streamWithJobs()
	s.expect("/api/preview\n\n"+`{"source":{"datasource":"files","object":"in/","format":"csv","header":true},
		"columns":[{"index":0,"name":"n","type":"long"},{"index":-1,"from":"dt","name":"day","type":"date"}],
		"destination":{`+toEditorTable+"}}", 200, `[["7","2025-01-31"]]`)
}

func TestAnObjectThatIsAFolderGetsVisibleNames(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	f.run(readsIDs("in"), truncates("out/"), "", "", 0)
	if names, _ := filepath.Glob(f.path("data/out/part__*")); len(names) != 1 {
		t.Errorf("the folder holds %q", slices.Sorted(maps.Keys(f.contents())))
	}
}

// printsSchedule runs a job that gives the business date, the scheduled time, and a value that is midnight in UTC.
func (f jobFolder) printsSchedule(flags, want string) {
	f.Helper()
	const reader = `{"stepType": "stream", "parameter": {"sliceRecordCount": 1,
		"column": [{"value": "$bizdate $cyctime"}, {"type": "date", "value": "2025-01-01T00:00:00Z"}]}}`
	f.run(reader, `{"stepType": "stream"}`, "", flags, 0, want)
}

func TestScheduledTakesISOTimes(t *testing.T) {
	t.Parallel()
	f := newJobFolder(t)
	for _, scheduled := range []string{
		"2025-01-31T02:00", "2025-01-31T02:00:00.000", "20250131T020000", "2025-01-31T02:00:00+08:00",
		"2025-01-31T02:00+0800",
		"2025-01-30T18:00:00Z", "2025-01-30T18:00:00.123456+00:00", "2025-01-30T13:00:00-05", "20250130T180000Z",
	} {
		f.printsSchedule("--timezone Asia/Shanghai --scheduled "+scheduled,
			"20250130 20250131020000\t2025-01-01 08:00:00")
	}
	// Summer time skipped the midnight of 4 November.
	f.printsSchedule("--timezone America/Sao_Paulo --scheduled 2018-11-05T00:30", "20181104 20181105003000")
	f.printsSchedule("--timezone America/Sao_Paulo --scheduled 2018-11-04", "20181103 20181104010000")
}
