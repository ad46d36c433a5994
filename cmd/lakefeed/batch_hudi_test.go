package main

import (
	"fmt"
	"os"
	"testing"
)

func TestBatchWritesHudiTables(t *testing.T) {
	const job = `{"steps": [
	{"stepType": "oss", "parameter": {"datasource": "files", "object": "in.csv", "column": [{"index": 0,
	"type": "long", "name": "id"}, {"index": 1, "type": "string", "name": "region"}]}},
	{"stepType": "hudi", "parameter": {"warehouse": "lake", "table": "shop.orders", "key": ["id"],
	"partitionBy": ["region"], "writeMode": %q, "hudi": %s}}]}`
	inJobFolder(t, "", "")
	load := func(status int, mode, options, input string) (stderr string) {
		for name, content := range map[string]string{"job.json": fmt.Sprintf(job, mode, options), "in.csv": input} {
			if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, stderr = runJob(t, "batch", status)
		return stderr
	}
	expectRows := func(want string) {
		t.Helper()
		if got := expectRun(t, "table cat shop.orders --json", 0); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	load(0, "append", `{"type": "cow", "version": 6}`, "1,east\n2,east\n")
	load(0, "upsert", `{}`, "2,west\n")
	expectRows(`{"id":1,"region":"east"}` + "\n" + `{"id":2,"region":"west"}` + "\n")
	expectRun(t, "table show shop.orders", 0, "hudi v6, copy-on-write", "region")
	load(0, "overwrite", `{}`, "3,east\n")
	expectRows(`{"id":3,"region":"east"}` + "\n")
	load(0, "overwrite", `{}, "allowEmpty": true`, "")
	expectRows("")
	expectParts(t, load(exitFailed, "append", `{"type": "mor"}`, "4,east\n"), "it has type cow")
	expectParts(t, load(exitUsage, "append", `{"retain": "5"}`, ""), "with its unit")
}
