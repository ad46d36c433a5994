//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

// jobs runs batch jobs on two datasources of one test: "disk", which is dir, and "bucket", a prefix on S3.
type jobs struct {
	t           *testing.T
	dir, prefix string
}

func newJobs(t *testing.T) *jobs {
	dir, err := os.MkdirTemp(env.Dir, "batch-")
	check(t, err)
	j := &jobs{t, dir, filepath.Base(dir)}
	j.put("config.yaml", fmt.Sprintf(`datasources:
  disk: {type: local, root: %q}
  bucket: {type: s3, bucket: %s, root: %s, endpoint: %q, region: %s, pathStyle: true,
    credentials: {accessKeyId: %s, secretAccessKey: %s}}
`, dir, rig.S3Bucket, j.prefix, env.S3.Endpoint, rig.S3Region, rig.S3AccessKey, rig.S3SecretKey))
	return j
}

func (j *jobs) put(name, content string) string {
	path := filepath.Join(j.dir, name)
	check(j.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func step(kind, parameters string) string {
	return fmt.Sprintf(`{"stepType": %q, "parameter": {%s}}`, kind, parameters)
}

func (j *jobs) start(reader, writer, setting string, args ...string) *rig.Process {
	j.t.Helper()
	script, err := os.CreateTemp(j.dir, "job-*.json")
	check(j.t, err)
	defer script.Close()
	_, err = fmt.Fprintf(script, `{"steps": [%s, %s], "setting": {%s}}`, reader, writer, setting)
	check(j.t, err)
	command := []string{"batch", script.Name(), "-c", filepath.Join(j.dir, "config.yaml")}
	process, err := env.Lakefeed(nil, append(command, args...)...)
	check(j.t, err)
	j.t.Cleanup(process.Kill)
	return process
}

func (j *jobs) expectExit(process *rig.Process, want int) {
	j.t.Helper()
	if status, err := process.Wait(waitLimit); err != nil || status != want {
		j.t.Fatalf("want exit status %d, but %s (%v)", want, process, err)
	}
}

func (j *jobs) run(reader, writer string) {
	j.t.Helper()
	j.expectExit(j.start(reader, writer, `"errorLimit": {"record": 0}`), 0)
}

// orders saves the stream's next rows as CSV, and returns their reader.
func (j *jobs) orders(stream *workload.Stream, count int) string {
	var text []byte
	for range count {
		text = stream.NextCSV(text)
	}
	name := fmt.Sprintf("orders-%d.csv", stream.Len())
	j.put(name, string(text))
	return step("oss", fmt.Sprintf(`"datasource": "disk", "object": %q, "column": %s`, name, workload.JobColumns(true)))
}

func TestBatchOutputReadsBackInPyArrowAndSpark(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	model := workload.Append(*seed)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	orders := j.orders(model, 120_000)
	var names, declared []string
	for _, column := range workload.Columns {
		names = append(names, `"`+column[0]+`"`)
		declared = append(declared, column[0]+" "+column[1])
	}
	header := `, "header": [` + strings.Join(names, ", ") + "]"
	for i, c := range []struct{ format, theirs, options string }{
		{"parquet", "parquet", ""}, {"parquet", "parquet", `, "compress": "snappy"`},
		{"parquet", "parquet", `, "compress": "gzip"`},
		{"parquet", "parquet", `, "compress": "zstd"`},
		{"orc", "orc", ""}, {"orc", "orc", `, "compress": "snappy"`},
		{"csv", "csv", header + `, "compress": "gzip", "suffix": ".csv.gz"`},
		{"csv", "csv", header + `, "compress": "bzip2", "suffix": ".csv.bz2"`},
		{"jsonl", "json", `, "ossBlockSize": 6`},
	} {
		// The files go to S3 for Spark, and from there back to the disk for pyarrow.
		folder := fmt.Sprintf("%s%d", c.format, i)
		where := fmt.Sprintf(`"object": "%s/", "fileFormat": %q`, folder, c.format)
		j.run(orders, step("s3", fmt.Sprintf(`"datasource": "bucket", "object": "%s/part", "fileFormat": %q%s`,
			folder, c.format, c.options)))
		fromS3 := step("s3", `"datasource": "bucket", `+where+`, "skipHeader": true, "column": `+
			workload.JobColumns(false))
		j.run(fromS3, step("cos",
			fmt.Sprintf(`"datasource": "disk", "object": "%s/part", "fileFormat": %q%s`, folder, c.format, c.options)))

		if err := model.Compare(pyarrow.Read(filepath.Join(j.dir, folder), c.theirs)); err != nil {
			t.Errorf("pyarrow on %s%s: %v", c.format, c.options, err)
		}
		view := strings.ReplaceAll(j.prefix, "-", "_") + folder
		sparkSQL(t, "CREATE TEMPORARY VIEW %s (%s) USING %s OPTIONS (path 's3://%s/%s/%s', header 'true')",
			view, strings.Join(declared, ", "), c.theirs, rig.S3Bucket, j.prefix, folder)
		if err := model.Compare(env.Spark.Query("SELECT * FROM " + view)); err != nil {
			t.Errorf("Spark on %s%s: %v", c.format, c.options, err)
		}
	}
}

func TestBatchTypesReadBackInPyArrowAndSpark(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	var columns, texts, values, nulls []string
	for i, c := range [][3]string{
		{"tinyint", "-128"}, {"smallint", "32767"}, {"int", "-5"}, {"bigint", "9007199254740993"},
		{"float", "1.5"}, {"double", "0.1"},
		{"timestamp", "1969-07-20 20:17:40.123456", `"1969-07-20T20:17:40.123456"`},
		{"date", "1999-12-31", `"1999-12-31"`},
		{"varchar(2)", "北京", `"北京"`}, {"string", "s", `"s"`}, {"char(3)", "abc", `"abc"`}, {"boolean", "true"},
		{"decimal(4,2)", "-12.34", `"-12.34"`}, {"binary", "raw", `"cmF3"`},
		{"array<struct<a:bigint,b:string>>", `[{"a":1,"b":null}]`},
		{"map<string,int>", `{"k":1}`, `[{"key":"k","value":1}]`},
	} {
		columns = append(columns, fmt.Sprintf(`{"name": "c%02d", "type": %q}`, i, c[0]))
		texts = append(texts, c[1])
		if c[2] == "" {
			c[2] = c[1]
		}
		values = append(values, fmt.Sprintf(`"c%02d":%s`, i, c[2]))
		nulls = append(nulls, fmt.Sprintf(`"c%02d":null`, i))
	}
	want := []string{"{" + strings.Join(values, ",") + "}", "{" + strings.Join(nulls, ",") + "}"}
	j.put("in.txt", strings.Join(texts, "|")+"\n"+strings.Repeat("-|", len(texts)-1)+"-\n")
	for _, format := range []string{"parquet", "orc"} {
		reader := step("oss", `"datasource": "disk", "object": "in.txt", "fileFormat": "text",
			"fieldDelimiter": "|", "nullFormat": "-"`)
		writer := step("oss", fmt.Sprintf(`"datasource": "disk", "path": %q, "fileName": "part", "fileFormat": %q,
			"compress": "SNAPPY", "column": [%s]`, format, format, strings.Join(columns, ", ")))
		j.run(reader, writer)
		folder := filepath.Join(j.dir, format)
		for name, batches := range map[string]rig.Batches{
			"pyarrow": pyarrow.Read(folder, format),
			"Spark":   env.Spark.Query(fmt.Sprintf("SELECT * FROM %s.`file://%s`", format, folder)),
		} {
			got := canonical(t, decode[any](t, batches))
			for i := range got {
				got[i] = strings.Replace(got[i], `Z"`, `"`, 1) // Spark gives the timestamp its session's zone, UTC
			}
			if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s on %s gave\n%s, want\n%s", name, format, got, want)
			}
		}
	}
}

func TestInterruptedBatchLeavesTheOldDataAndNoUpload(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	check(t, env.S3.Put(j.prefix+"/out/part-old", "old"))
	uploads := func() int {
		open, err := env.S3.Client.ListMultipartUploads(t.Context(),
			&s3.ListMultipartUploadsInput{Bucket: new(rig.S3Bucket), Prefix: &j.prefix})
		check(t, err)
		return len(open.Uploads)
	}
	process := j.start(step("stream", `"sliceRecordCount": 1000000000, "column": [{"random": "200,200"}]`),
		step("s3", `"datasource": "bucket", "object": "out/part", "writeMode": "truncate", "maxFileSize": 20`),
		`"speed": {"throttle": true, "mbps": 20}`)
	check(t, rig.Eventually(waitLimit, func() error {
		if objects, err := env.S3.List(j.prefix + "/out/"); err != nil || len(objects) < 2 || uploads() == 0 {
			return fmt.Errorf("no finished object beside an open upload yet: %v", err)
		}
		return nil
	}, process))
	check(t, process.Signal(syscall.SIGINT))
	j.expectExit(process, 1)
	objects, err := env.S3.List(j.prefix + "/out/")
	check(t, err)
	open := uploads()
	if len(objects) != 1 || objects[j.prefix+"/out/part-old"] != 3 || open != 0 ||
		!strings.Contains(process.Log(), "interrupted") {
		t.Errorf("%v and %d open uploads remain after %s", objects, open, process)
	}
}

// backfill is the writer step for a mirror's table, from the keys of its pipeline's lake.
func (m *mirror) backfill(mode string) string {
	keys, err := json.Marshal(m.Lake)
	check(m.t, err)
	return step("iceberg", fmt.Sprintf(`"writeMode": %q, %s`, mode, keys[1:len(keys)-1]))
}

func TestBackfillBesideARunningDaemon(t *testing.T) {
	for mode, key := range map[string][]string{"append": nil, "upsert": {"id"}} {
		t.Run(mode, func(t *testing.T) {
			m := newMirror(t, setup{partitions: 2})
			j := newJobs(t)
			if key != nil {
				m.Lake["key"] = key
			}
			// The first backfill creates the table, which the daemon then takes on.
			first := j.orders(m.stream, 5000)
			j.run(first, m.backfill(mode))
			daemon := m.start()
			m.generate(2000)
			m.awaitCommitted(daemon)

			running := []*rig.Process{j.start(j.orders(m.stream, 100_000), m.backfill(mode), "")}
			if mode == "upsert" {
				running = append(running, j.start(first, m.backfill(mode), ""))
			}
			for slices.ContainsFunc(running, (*rig.Process).Running) {
				m.generate(200)
				m.awaitCommitted(daemon)
			}
			for _, process := range running {
				j.expectExit(process, 0)
			}
			m.generate(2000)
			m.awaitCommitted(daemon)
			m.terminate(daemon)
			if lag := m.tableLag(); lag != 0 {
				t.Errorf("the table's offsets lag by %d", lag)
			}
			m.catchUp()
			m.expectModel(bothReaders()...)
		})
	}
}

func TestOverwriteKeepsTheDaemonsOffsets(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{})
	j := newJobs(t)
	m.sendIDs(1, 2)
	m.catchUp()
	j.run(step("stream", `"sliceRecordCount": 1, "column": [{"name": "id", "type": "long", "value": 7}]`),
		m.backfill("overwrite"))
	m.sendIDs(3)
	m.catchUp()
	m.expectRows(`{"id": 7}`, `{"id": 3}`)
}

func TestShardsBackfillOneNewTableAtOnce(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{})
	j := newJobs(t)
	for range 12 {
		j.orders(m.stream, 1000)
	}
	all := step("oss", `"datasource": "disk", "object": "orders-*.csv", "column": `+workload.JobColumns(true))
	var shards []*rig.Process
	for i := range 3 {
		shards = append(shards, j.start(all, m.backfill("append"), "", "--shard", fmt.Sprintf("%d/3", i)))
	}
	for _, process := range shards {
		j.expectExit(process, 0)
	}
	m.expectModel(bothReaders()...)
}
