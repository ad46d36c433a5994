package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// editorForm reads two columns of a CSV object, in the other order.
func editorForm(object, destination, more string) string {
	return fmt.Sprintf("\n\n"+`{"source":{"datasource":"files","object":%q,"format":"csv","header":true},%s
		"columns":[{"index":1,"name":"${day}","type":"date"},{"index":0,"name":"id","type":"long"}],
		"destination":{%s}}`, object, more, destination)
}

const toEditorTable = `"datasource":"files","format":"iceberg","path":"lake","table":"a.b","mode":"append"`

func TestTheEditorsJobRunsHereAndFromItsScript(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/in/a.csv", "n,when\n9007199254740993,2025-01-31\nx,2025-02-01\n3,\n")
	s.streamWithJobs()
	s.expect("/api/objects?datasource=files", 200, `"key":"in/"`)
	s.expect("/api/objects?datasource=files&prefix=in/", 200, `"key":"in/a.csv","size":51`)
	s.expect("/api/sample\n\n"+`{"source":{"datasource":"files","object":"in/","format":"csv","header":true}}`,
		200, `"name":"when"`, `["x","2025-02-01"]`)
	strict := editorForm("in/*", toEditorTable, "")
	lenient := editorForm("in/*", toEditorTable, `"dirtyLimit":1,`)
	s.expect("/api/preview"+strict, 200, `["2025-01-31","9007199254740993"]`, `"line":3`)

	s.expect("/api/jobs"+strict, 200, `"id":1`)
	s.await("/api/jobs", 200, `"state":"failed"`, "errorLimit allows 0")
	s.expect("/api/jobs"+lenient, 200, `"id":2`)
	s.await("/api/jobs", 200, `"state":"done"`, `"rowsWritten":2`)
	s.expect("/api/jobs/2/rejects", 200, "x,2025-02-01")
	s.expect("/api/jobs/3/cancel\n\n", 404)

	var answer struct{ Script string }
	s.must(json.Unmarshal([]byte(s.expect("/api/script"+lenient, 200)), &answer))
	s.save("job.json", answer.Script)
	expectRun(t, fmt.Sprintf("batch %s -c %s --rejects %s",
		s.path("job.json"), s.path("lakefeed.yaml"), s.path("rejects")), 0)
	const rows = `{"${day}":"2025-01-31","id":9007199254740993}` + "\n" + `{"${day}":null,"id":3}` + "\n"
	if got := expectRun(t, "table cat a.b --json --warehouse "+s.path("files/lake"), 0); got != rows+rows {
		t.Errorf("got %s", got)
	}
}

func TestTheEditorWritesAndReadsEachFileFormat(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/a.csv", "n,when\n7,2025-01-31\n")
	s.streamWithJobs()
	for i, format := range []string{"parquet", "orc", "csv", "jsonl"} {
		destination := fmt.Sprintf(`"datasource":"files","format":%q,"path":"%[1]s/out","mode":"append"`, format)
		s.expect("/api/jobs"+editorForm("a.csv", destination, ""), 200)
		s.until(func() (string, bool) {
			jobs := s.expect("/api/jobs", 200)
			return jobs, strings.Count(jobs, `"state":"done"`) == i+1
		})
		source := fmt.Sprintf(`"source":{"datasource":"files","object":"%s/","format":%[1]q,"header":true}`, format)
		s.expect("/api/sample\n\n{"+source+"}", 200, `"name":"${day}"`, `[["2025-01-31","7"]]`)
		s.expect("/api/preview\n\n{"+source+`,"columns":[
			{"index":1,"from":"id","name":"n","type":"long"},{"index":0,"from":"${day}","name":"d","type":"date"}],
			"destination":{`+toEditorTable+"}}", 200, `[["7","2025-01-31"]]`)
	}
}

func TestTheEditorStaysInsideItsDatasources(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/a.csv", "n,when\n1,2025-01-31\n")
	s.save("outside/private.csv", "n,when\n2,1999-01-01\n")
	s.must(os.Symlink(s.path("outside"), s.path("files/folder")))
	s.must(os.Symlink(s.path("outside/private.csv"), s.path("files/file.csv")))
	s.streamWithJobs()

	if listed := s.expect("/api/objects?datasource=files", 200, "a.csv"); strings.Count(listed, `"key"`) != 1 {
		t.Errorf("links to the outside are listed: %s", listed)
	}
	s.expect("/api/objects?datasource=files&prefix=../outside/", 422, "leads outside")
	s.expect("/api/objects?datasource=files&prefix=folder/", 422, "leads outside")
	s.expect("/api/objects?datasource=other", 404)
	for _, object := range []string{
		"../outside/private.csv", s.path("outside/private.csv"), "folder/*", "file.csv", "f*",
	} {
		s.expect("/api/preview"+editorForm(object, toEditorTable, ""), 422)
	}

	for _, to := range []string{
		`"format":"csv","path":"../outside/x","mode":"truncate"`,
		`"format":"csv","path":"folder/private","mode":"truncate"`,
		`"format":"iceberg","path":"../outside","table":"a.b"`, `"format":"iceberg","path":"folder","table":"a.b"`,
		`"format":"iceberg","table":"folder.b"`,
		fmt.Sprintf(`"format":"iceberg","path":"file://%s","table":"a.b"`, s.path("outside")),
	} {
		// Some are refused at once, and the others when they reach the store.
		s.ask("/api/jobs" + editorForm("a.csv", `"datasource":"files",`+to, ""))
		s.until(func() (string, bool) {
			jobs := s.expect("/api/jobs", 200)
			return jobs, strings.Count(jobs, `"state"`) == strings.Count(jobs, `"state":"failed"`)
		})
	}
	noDatasource := fmt.Sprintf(`"format":"iceberg","path":%q,"table":"a.b"`, s.path("outside"))
	s.expect("/api/jobs"+editorForm("a.csv", noDatasource, ""), 422, "choose a datasource")
	s.expect("/api/jobs"+editorForm("a.csv", toEditorTable+`,"bucket":"other"`, ""), 400, "bucket")
	s.expect("/api/jobs"+editorForm("a.csv", toEditorTable, `"threads":7,`), 400, "threads")
	s.expect("/api/jobs"+editorForm(strings.Repeat("a", 1<<20), toEditorTable, ""), 400, "too large")
	if left, err := os.ReadDir(s.path("outside")); err != nil || len(left) != 1 || left[0].Name() != "private.csv" {
		t.Errorf("outside the datasource are %v, %v", left, err)
	}
}

func TestAJobPublishesNothingIfItsDirtyRowsCannotBeKept(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.save("files/a.csv", "n,when\n1,2025-01-31\n"+strings.Repeat("2,2025-01-31 10:00:00\n", 10_000))
	s.streamWithJobs()
	s.expect("/api/jobs"+editorForm("a.csv", toEditorTable, `"dirtyLimit":10000,`), 200)
	s.await("/api/jobs", 200, `"state":"failed"`, "first 1 MiB", `"dirtyRows":10000`, "time of day")
	s.expect("/api/jobs/1/rejects", 200, `}\n"}`)
	expectRun(t, "table cat a.b --warehouse "+s.path("files/lake"), exitFailed)
}

func TestOneJobRunsAtATimeAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	s := newServed(t)
	s.save("lakefeed.yaml", fmt.Sprintf("datasources: {files: {type: s3, bucket: data, endpoint: %q, "+
		"region: us-east-1, credentials: {accessKeyId: key-id, secretAccessKey: key-secret}}}\npipelines:\n%s",
		silent.URL, s.pipeline("shop", "orders", "", "")))
	s.streamWithJobs()
	form := editorForm("a.csv", toEditorTable, "")
	shown := s.expect("/api/datasources", 200, "s3://data/") + s.expect("/api/script"+form, 200)
	if strings.Contains(shown, "key-") {
		t.Errorf("credentials are shown: %s", shown)
	}
	s.expect("/api/jobs"+form, 200, `"state":"running"`)
	s.expect("/api/jobs"+form, 409, "job 1 is still running")
	s.expect("/api/jobs/1/cancel\n\n", 200)
	s.await("/api/jobs", 200, `"state":"cancelled"`)
	s.expect("/api/jobs"+form, 200, `"id":2`)
	if status := s.stop(); status != 0 {
		t.Errorf("status %d with a job running:\n%s", status, s.output())
	}
}
