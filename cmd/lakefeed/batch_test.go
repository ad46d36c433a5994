package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"lakefeed/batch/flow"
)

const copyJob = `{"setting": {"errorLimit": {"record": 1}}, "steps": [
	{"stepType": "oss", "parameter": {"datasource": "files", "object": "${day}.csv", ` +
	`"column": [{"index": 0, "type": "long", "name": "id"}]}},
	{"stepType": "s3", "parameter": {"datasource": "files", "object": "out.csv", "writeMode": "truncate", ` +
	`"writeSingleObject": true}}]}`

// inJobFolder moves to a folder with job.json, its configuration and its input.
func inJobFolder(t *testing.T, job, moreConfig string) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"job.json": job, "c.yaml": "datasources:\n  files: {type: local, root: .}\n" + moreConfig,
		"20250130.csv": "1\n\x1b[2Jx\n3\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runJob(t *testing.T, command string, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	all := append([]string{command, "job.json", "-c", "c.yaml", "-p", "day=$bizdate", "--scheduled", "2025-01-31"},
		args...)
	if got := run(t.Context(), all, &out, &errs); got != status ||
		strings.Contains(out.String()+errs.String(), "\x1b") {
		t.Fatalf("%v: exit status %d, want %d\n%q\n%q", all, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func TestBatchSummaryAndRejects(t *testing.T) {
	inJobFolder(t, copyJob, "")
	stdout, stderr := runJob(t, "batch", 0)
	expectParts(t, stdout, "3 rows from 1 object", "2 rows (4 B) to file://")
	expectParts(t, stderr, "20250130.csv, line 2", "1 dirty row, kept in ")
	if kept, _ := filepath.Glob("job-*.rejects.jsonl"); len(kept) != 1 {
		t.Errorf("the rejects are in %v", kept)
	}

	stdout, _ = runJob(t, "batch", 0, "--json", "--rejects", "bad.jsonl")
	var summary struct {
		OK                     bool
		RowsWritten, DirtyRows int
		RejectsFile            string
	}
	if err := json.Unmarshal([]byte(stdout), &summary); err != nil || fmt.Sprint(summary) != "{true 2 1 bad.jsonl}" {
		t.Errorf("got %s, %v", stdout, err)
	}
	stdout, _ = runJob(t, "batch", exitFailed, "--json", "-p", "day=none")
	expectParts(t, stdout, `"ok": false`, "none.csv: no such object")
}

func TestBatchDryRunAndCheckWriteNothing(t *testing.T) {
	inJobFolder(t, copyJob, "")
	stdout, _ := runJob(t, "batch", 0, "--dry-run")
	expectParts(t, stdout, "20250130.csv (1 object", "out.csv (truncate)", "id (long)\n1\n3\n")
	stdout, _ = runJob(t, "check", 0)
	expectParts(t, stdout, "can be read", "can be written")
	runJob(t, "check", exitFailed, "-p", "day=none")
	if left, _ := filepath.Glob("*"); len(left) != 3 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestBatchUsageErrors(t *testing.T) {
	inJobFolder(t, copyJob, "")
	for _, args := range [][]string{
		{"-p", "x"}, {"--shard", "2/2"}, {"--shard", "0/2"}, {"--timezone", "Mars"}, {"--scheduled", "noon"},
	} {
		runJob(t, "batch", exitUsage, args...)
	}
	inJobFolder(t, strings.Replace(copyJob, "writeMode", "writMode", 1), "")
	_, stderr := runJob(t, "check", exitUsage)
	expectParts(t, stderr, "job.json, line 3, column", `did you mean "writeMode"?`)
}

func TestOSSBlockSizeIsTheSizeOfParts(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	var mutex sync.Mutex
	var parts []int64
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("partNumber") {
			mutex.Lock()
			parts = append(parts, r.ContentLength>>20)
			mutex.Unlock()
		}
		fake.ServeHTTP(w, r)
	}))
	defer server.Close()
	inJobFolder(t, `{"steps": [{"stepType": "stream", "parameter": {"sliceRecordCount": 16384,
		"column": [{"random": "1023,1023"}]}},
		{"stepType": "oss", "parameter": {"datasource": "remote", "object": "x", "writeSingleObject": true,
		"ossBlockSize": 7}}]}`,
		fmt.Sprintf("  remote: {type: s3, bucket: bucket, endpoint: %q, credentials: {accessKeyId: id, "+
			"secretAccessKey: key}}\n", server.URL))
	runJob(t, "batch", 0)
	slices.Sort(parts)
	if !slices.Equal(parts, []int64{2, 7, 7}) {
		t.Errorf("the parts have %v MiB", parts)
	}
}

func TestProgressLine(t *testing.T) {
	var p flow.Progress
	p.Rows.Store(1500)
	p.Bytes.Store(20 << 20)
	p.Done.Store(25)
	if got := progressLine(&p, 10*time.Second); got != "1,500 rows, 2.0 MiB/s" {
		t.Errorf("without a total: %s", got)
	}
	p.Total.Store(100)
	if got := progressLine(&p, 10*time.Second); got != "[=====               ]  25% 1,500 rows, 2.0 MiB/s, 30s left" {
		t.Errorf("with a total: %s", got)
	}
}
