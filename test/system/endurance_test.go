//go:build realsystem && linux

package system

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

var (
	commits = flag.Int("commits", 0,
		"commits of the endurance run, which logs how cost and files grow; 0 skips it")
	enduranceRows = flag.Int("endurance-rows", 200_000, "rows of the endurance run's table")
)

func TestEndurance(t *testing.T) {
	if *commits == 0 {
		t.Skip("give -commits")
	}
	onEachLake(t, setup{format: "debezium", warehouse: env.OnDisk}, "2s", endure)
}

func endure(t *testing.T, m *mirror) {
	const window = 200
	m.stream = workload.Churn(*seed, *enduranceRows)
	m.generate(2 * *enduranceRows)
	m.Commit["interval"] = "1h"
	m.catchUp()

	m.Commit["interval"] = "10ms"
	daemon := m.start()
	for _, at := range []int{100, *commits / 4, *commits / 2, *commits - window} {
		from, before := m.commitUntil(daemon, at)
		to, after := m.commitUntil(daemon, from+window)
		resident, err := daemon.RSS()
		check(t, err)
		files, err := m.table.Files("")
		check(t, err)
		t.Logf("commits %d-%d: a median of %v, %v of CPU each with maintenance, %d MiB, "+
			"%d files of which %d are manifests or their lists",
			from, to, median(commitTimes(t, daemon)[from:to]), (after-before)/time.Duration(to-from),
			resident>>20, len(files), countManifests(files))
	}
	m.awaitCommitted(daemon)
	m.terminate(daemon)
	m.run("verify")
	streamed := m.table

	m.Name += "_fresh"
	m.table.Name += "_fresh"
	m.Lake["table"], m.Commit["interval"] = m.table.Name, "1h"
	m.catchUp()
	for _, reader := range m.readers {
		var times [2][]time.Duration
		for range 7 {
			for i, table := range []rig.Table{streamed, m.table} {
				began := time.Now()
				check(t, m.stream.Compare(reader.Scan(table, "")))
				times[i] = append(times[i], time.Since(began))
			}
		}
		t.Logf("%s reads the streamed table in %v, and a freshly written one in %v",
			reader.Name(), median(times[0]), median(times[1]))
	}
}

// commitUntil trickles changes until the daemon has made so many commits, and returns its commits and CPU time by then.
func (m *mirror) commitUntil(daemon *rig.Process, count int) (reached int, cpu time.Duration) {
	for ; reached < count; reached = strings.Count(daemon.Log(), `"msg":"committed"`) {
		for range 25 {
			m.generate(5)
			time.Sleep(10 * time.Millisecond)
		}
		if !daemon.Running() {
			m.t.Fatal(daemon)
		}
	}
	cpu, err := daemon.CPU()
	check(m.t, err)
	return reached, cpu
}

func commitTimes(t *testing.T, daemon *rig.Process) (times []time.Duration) {
	committed := regexp.MustCompile(`"msg":"committed".*"took":"(.*?)"`)
	for _, match := range committed.FindAllStringSubmatch(daemon.Log(), -1) {
		took, err := time.ParseDuration(match[1])
		check(t, err)
		times = append(times, took)
	}
	return times
}

func countManifests(files []string) (count int) {
	for _, file := range files {
		if strings.HasSuffix(file, ".avro") || strings.HasPrefix(file, "manifest/") {
			count++
		}
	}
	return count
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2].Round(time.Millisecond)
}
