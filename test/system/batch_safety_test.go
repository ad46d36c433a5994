//go:build realsystem && linux

package system

import (
	"fmt"
	"os/exec"

	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

func (j *jobs) get(name string) string {
	j.t.Helper()
	return readText(j.t, j.dir, name)
}

func TestJobsThatWouldLoseRowsLeaveTheTableWhole(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	reading := func(name, content string) string {
		j.put(name, content)
		return step("oss", fmt.Sprintf(
			`"datasource": "disk", "object": %q, "column": [{"index": 0, "name": "id", "type": "long"}]`, name))
	}
	good := reading("good.csv", "1\n2\n")
	empty := reading("empty.csv", "")
	dirty := reading("dirty.csv", "3\nx\n")
	for format, reader := range tableReaders() {
		overwriting := strings.Replace(lakeWriter(format), `"warehouse"`,
			`"table": "shop.orders", "writeMode": "overwrite", "warehouse"`, 1)
		j.run(good, overwriting)
		j.expectExit(j.start(empty, overwriting, ""), 1)
		j.expectExit(j.start(dirty, overwriting, ""), 1)
		truncating := step("s3", `"datasource": "bucket", "writeMode": "truncate", "object": "`+format+`"`)
		j.expectExit(j.start(good, truncating, ""), 1)

		warehouse := &rig.Warehouse{URL: "s3://" + rig.S3Bucket + "/" + j.prefix + "/" + format}
		table := rig.Table{Warehouse: warehouse, Name: "shop.orders", Format: format}
		got := decode[struct{ ID int }](t, reader.Scan(table, ""))
		if len(got) != 2 || got[0].ID*got[1].ID != 2 {
			t.Errorf("%s has %v", format, got)
		}
	}

	// The step's type and the datasource's name say nothing about which objects are meant.
	toBucket := step("s3", `"datasource": "bucket", "writeMode": "truncate", "object": "own/part"`)
	j.run(good, toBucket)
	inline := fmt.Sprintf(
		`"bucket": %q, "endpoint": %q, "region": %q, "accessId": %q, "accessKey": %q, "object": "%s/own/"`,
		rig.S3Bucket, env.S3.Endpoint, rig.S3Region, rig.S3AccessKey, rig.S3SecretKey, j.prefix)
	refused := j.start(step("s3", inline), toBucket, "")
	j.expectExit(refused, 1)
	if !strings.Contains(refused.Log(), "own input") {
		t.Error(refused)
	}
}

func TestSchedulingFollowsTheHostsZoneAndValuesDoNot(t *testing.T) {
	t.Parallel()
	script := newJobs(t).put("job.json", `{"steps": [{"stepType": "stream", "parameter": {"sliceRecordCount": 1,
		"column": [{"value": "$bizdate"}, {"type": "date", "value": "2025-01-01T00:00:00Z"}]}},
		{"stepType": "stream"}]}`)
	binary, err := env.Binary()
	check(t, err)
	printed := func(zone string, args ...string) string {
		command := exec.Command(binary, append([]string{"batch", script}, args...)...)
		command.Env = []string{"TZ=" + zone}
		output, err := command.Output()
		check(t, err)
		return string(output)
	}
	// At any time, at least one of these is on another day than UTC.
	for zone, hours := range map[string]time.Duration{"Etc/GMT-14": 14, "Etc/GMT+12": -12} {
		want := func() string {
			return time.Now().UTC().Add((hours-24)*time.Hour).Format("20060102") + "\t2025-01-01 00:00:00\n"
		}
		before := want()
		if got := printed(zone); got != before && got != want() {
			t.Errorf("in %s: got %q, want %q", zone, got, before)
		}
	}
	got := printed("Asia/Shanghai", "--scheduled", "2025-01-30T18:00:00Z")
	if got != "20250130\t2025-01-01 00:00:00\n" {
		t.Errorf("at 02:00 in Shanghai: got %q", got)
	}
}
