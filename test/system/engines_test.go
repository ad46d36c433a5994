//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

// procedure calls one of Iceberg's Spark procedures on the table.
func (m *mirror) procedure(name, arguments string, args ...any) map[string]any {
	m.t.Helper()
	return sparkSQL(m.t, "CALL %s.system.%s(table => '%s', "+arguments+")",
		append([]any{m.table.Warehouse.Catalog, name, m.table.Name}, args...)...)[0]
}

func TestUpsertsGoOnAfterSparkCompactsAndExpires(t *testing.T) {
	t.Parallel()
	onEachWarehouse(t, func(t *testing.T, warehouse *rig.Warehouse) {
		m := newMirror(t, setup{format: "debezium", partitions: 2, warehouse: warehouse})
		for range 3 {
			m.generate(3000)
			m.catchUp()
		}
		m.procedure("rewrite_data_files", "options => map('rewrite-all', 'true')")
		m.procedure("expire_snapshots", "older_than => TIMESTAMP '2999-01-01 00:00:00', retain_last => 1")
		left := sparkSQL(t, "SELECT operation FROM %s.snapshots", m.table.SQLName())
		if len(left) != 1 || left[0]["operation"] != "replace" {
			t.Fatalf("want only Spark's snapshot, but the table has %v", left)
		}
		if lag := m.tableLag(); lag != 0 {
			t.Errorf("the table's offsets went back by %d", lag)
		}
		m.generate(3000)
		m.catchUp()
		m.expectModel(bothReaders()...)
	})
}

func TestRunningDaemonFollowsSparkCompaction(t *testing.T) {
	m := newMirror(t, setup{format: "debezium", partitions: 2})
	daemon := m.start()
	for range 2 {
		m.generate(3000)
		m.awaitCommitted(daemon)
	}
	before := m.snapshot()
	m.procedure("rewrite_data_files", "options => map('rewrite-all', 'true')")
	if m.snapshot() == before {
		t.Fatal("Spark rewrote nothing")
	}
	m.generate(3000)
	m.awaitCommitted(daemon)
	m.terminate(daemon)
	m.expectModel(bothReaders()...)
}

func TestOffsetsFollowSparkRollback(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"json", "debezium"} {
		t.Run(format, func(t *testing.T) {
			m := newMirror(t, setup{format: format, partitions: 2})
			m.generate(2000)
			m.catchUp()
			earlier := m.snapshot()
			m.generate(3000)
			m.catchUp()

			m.procedure("rollback_to_snapshot", "snapshot_id => %dL", earlier)
			if lag := m.tableLag(); lag != 3000 {
				t.Errorf("after the rollback the table lags by %d, want 3000", lag)
			}
			m.generate(1000)
			m.catchUp()
			m.expectModel(bothReaders()...)
		})
	}
}
