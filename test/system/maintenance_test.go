//go:build realsystem && linux

package system

import (
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

func TestReadersAndUpsertsFollowOurMaintenance(t *testing.T) {
	t.Parallel()
	for _, deletes := range []string{"position", "vectors"} {
		t.Run(deletes, func(t *testing.T) {
			m := newMirror(t, setup{format: "debezium", partitions: 2})
			m.Lake["iceberg"] = map[string]any{"deletes": deletes}
			m.Maintenance = map[string]any{"retention": "1ms"}
			for range 14 {
				m.generate(300)
				m.catchUp()
			}
			report := m.run("maintain", "--json")
			if strings.Contains(report, `"filesCompacted": 0`) || strings.Contains(report, `"snapshotsExpired": 0`) {
				t.Fatalf("the pass did too little: %s", report)
			}
			m.expectModel(bothReaders()...)
			m.generate(300)
			m.catchUp()
			m.expectModel(bothReaders()...)
			m.run("verify")
		})
	}
}

func TestReadersFollowMaintenanceOfPaimonAndHudi(t *testing.T) {
	onlyInFullRun(t)
	s := setup{format: "debezium", partitions: 2}
	hudi := newHudiMirror(t, s, "mor", 6)
	s.lake = rig.Paimon
	paimon := newMirror(t, s)
	paimon.Lake["paimon"] = rig.Section{
		"write-only": true, "snapshot.num-retained.min": 2, "snapshot.num-retained.max": 2,
	}
	for _, m := range []*mirror{paimon, hudi} {
		m.Maintenance = rig.Section{"orphanAge": "1s"}
		for range 6 {
			m.generate(300)
			m.catchUp()
		}
		orphan := m.leaveOrphan()
		time.Sleep(2 * time.Second)
		if report := m.run("maintain", "--json"); strings.Contains(report, `"filesCompacted": 0`) {
			t.Fatalf("the pass compacted nothing: %s", report)
		}
		if left, err := m.table.Files(orphan); err != nil || len(left) > 0 {
			t.Errorf("the orphan %s was not removed: %v", orphan, err)
		}
		m.expectModel(m.readers...)
		m.generate(300)
		m.catchUp()
		m.expectModel(m.readers...)
		m.run("verify")
	}
}

// leaveOrphan stores a file that is named like one of the table's data files, and that no commit lists.
func (m *mirror) leaveOrphan() string {
	files, err := m.table.Files("")
	check(m.t, err)
	isDataFile := func(file string) bool { return strings.HasSuffix(file, ".parquet") }
	orphan := strings.TrimSuffix(files[slices.IndexFunc(files, isDataFile)], ".parquet") + "0.parquet"
	check(m.t, env.S3.Put(m.table.Key(orphan), "never committed"))
	return orphan
}
