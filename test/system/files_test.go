//go:build realsystem && linux

package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

// convertFolder copies a folder of files with all its columns, and returns the new folder's path.
func (j *jobs) convertFolder(folder, from, to string) string {
	j.t.Helper()
	out := folder + "-as-" + to
	const place = `"datasource": "disk", "object": %q, "fileFormat": %q`
	reader := step("oss", fmt.Sprintf(place+`, "skipHeader": true`, folder, from))
	j.expectExit(j.start(reader, step("oss", fmt.Sprintf(place, out+"/part", to)), ""), 0)
	return filepath.Join(j.dir, out)
}

func expectFileRows(t *testing.T, what string, batches rig.Batches, want ...string) {
	t.Helper()
	if got := canonical(t, decode[any](t, batches)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s gave\n%s, want\n%s", what, got, want)
	}
}

func TestFoldersThatSparkWrote(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	for _, c := range []struct{ theirs, ours string }{
		{"parquet", "parquet"}, {"orc", "orc"}, {"csv", "csv"}, {"json", "jsonl"},
	} {
		folder := filepath.Join(j.dir, c.theirs)
		sparkSQL(t, `CREATE TABLE %s%s USING %s OPTIONS (header 'true') PARTITIONED BY (dt) LOCATION 'file://%s' AS
			SELECT * FROM VALUES ('a', '2025-01-30 08:00/50%%'), ('b', NULL) AS t(id, dt)`,
			strings.ReplaceAll(j.prefix, "-", "_"), c.theirs, c.theirs, folder)
		// This is what a task that was killed leaves.
		const nulls = "dt=__HIVE_DEFAULT_PARTITION__"
		check(t, os.CopyFS(filepath.Join(folder, "_temporary", "0", nulls), os.DirFS(filepath.Join(folder, nulls))))

		expectFileRows(t, c.theirs, pyarrow.Read(j.convertFolder(c.theirs, c.ours, "parquet"), "parquet"),
			`{"dt":"2025-01-30 08:00/50%","id":"a"}`, `{"dt":null,"id":"b"}`)
	}
}

// setInSpark changes a setting of the shared session until the test ends, so the test must run alone.
func setInSpark(t *testing.T, key, value string) {
	t.Helper()
	before := sparkSQL(t, "SET %s", key)[0]["value"]
	sparkSQL(t, "SET %s=%s", key, value)
	t.Cleanup(func() { sparkSQL(t, "SET %s=%s", key, before) })
}

func TestOldDatesGoFromSparkAndBack(t *testing.T) {
	j := newJobs(t)
	const zone = "Asia/Shanghai"
	setInSpark(t, "spark.sql.session.timeZone", zone)
	setInSpark(t, "spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
	setInSpark(t, "spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
	setInSpark(t, "spark.sql.parquet.writeLegacyFormat", "true")
	var values, want []string
	for _, at := range []string{
		"0001-01-01 00:00:00", "1500-06-15 01:02:03.456789", "1800-01-01 00:00:00", "2025-01-30 08:00:00",
	} {
		values = append(values, "('"+at+"')")
		want = append(want, fmt.Sprintf(`{"d":%q,"t":%q}`, at[:10], at))
	}
	// The day is in a list, which the legacy format gives two levels.
	write := func(folder, format, timestamp string) {
		sparkSQL(t, `INSERT OVERWRITE DIRECTORY 'file://%s' USING %s
			SELECT /*+ COALESCE(1) */ array(date(substr(s, 1, 10))) AS days, CAST(s AS %s) AS t FROM VALUES %s AS v(s)`,
			filepath.Join(j.dir, folder), format, timestamp, strings.Join(values, ", "))
	}
	readBack := func(format, folder string) rig.Batches {
		const query = "SELECT string(days[0]) AS d, string(t) AS t FROM %s.`file://%s`"
		return env.Spark.Query(fmt.Sprintf(query, format, folder))
	}
	for _, form := range []string{"INT96", "TIMESTAMP_MICROS"} {
		setInSpark(t, "spark.sql.parquet.outputTimestampType", form)
		write(form, "parquet", "timestamp")
		// The job is in UTC, so the zone must come from the footer.
		expectFileRows(t, form, readBack("parquet", j.convertFolder(form, "parquet", "parquet")), want...)
	}

	setInSpark(t, "spark.sql.session.timeZone", "UTC")
	write("ntz", "orc", "timestamp_ntz")
	expectFileRows(t, "ORC", readBack("orc", j.convertFolder("ntz", "orc", "orc")), want...)
}

func TestFilesThatPyArrowWrote(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	reader := rig.NewPyArrow(j.dir)
	writer := rig.NewPyArrowWriter(j.dir)
	defer reader.Stop()
	defer writer.Stop()
	const fine, coarse = "2025-01-30T08:00:00.123456789", "1960-01-01T00:00:00.000001000"
	for i, c := range []struct {
		formats            string
		typeA, a, typeB, b string
		wantA, wantB       string
	}{
		{"parquet orc", "int64", "1", "double", "2.5", "1", "2.5"},
		{"parquet", "int8", "-1", "uint64", "18446744073709551615", `"-1"`, `"18446744073709551615"`},
		{"parquet orc int96", "timestamp[ns]", coarse, "timestamp[ns]", fine, `"` + coarse + `"`, `"` + fine + `"`},
	} {
		for format := range strings.FieldsSeq(c.formats) {
			folder := fmt.Sprint(format, i)
			check(t, os.Mkdir(filepath.Join(j.dir, folder), 0o700))
			check(t, writer.Write(filepath.Join(j.dir, folder, "a"), format, c.typeA, c.a))
			check(t, writer.Write(filepath.Join(j.dir, folder, "b"), format, c.typeB, c.b))
			out := j.convertFolder(folder, strings.Replace(format, "int96", "parquet", 1), "parquet")
			expectFileRows(t, folder, reader.Read(out, "parquet"), `{"v":`+c.wantA+"}", `{"v":`+c.wantB+"}")
		}
	}
}
