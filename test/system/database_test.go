//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

// newDatabaseMirror has no fixed table: events name theirs, in a database called as the pipeline is.
func newDatabaseMirror(t *testing.T, partitions int32) *mirror {
	m := newMirror(t, setup{format: "debezium", partitions: partitions})
	delete(m.Lake, "table")
	return m
}

// tableOf is where the pipeline puts a table of the test's database.
func (m *mirror) tableOf(name string) rig.Table {
	return rig.Table{Warehouse: m.table.Warehouse, Name: m.Name + "." + name}
}

// snapshotOf gives 0 for a table that has no snapshot yet.
func snapshotOf(table rig.Table) int64 {
	snapshot, _ := table.CurrentSnapshot()
	return snapshot.ID
}

func killRunning(t *testing.T, daemon *rig.Process) {
	t.Helper()
	if !daemon.Running() {
		t.Fatalf("before it was killed, %s", daemon)
	}
	daemon.Kill()
}

func (m *mirror) expectNoDeadLetters() {
	m.t.Helper()
	table := rig.Table{Warehouse: m.table.Warehouse, Name: "dead_letters." + m.Name}
	if snapshotOf(table) == 0 {
		return
	}
	letters := decode[struct {
		place
		Reason string
	}](m.t, env.PyIceberg.Scan(table, ""))
	if len(letters) > 0 {
		m.t.Errorf("%d records became dead letters, such as %v", len(letters), letters[:min(5, len(letters))])
	}
}
