//go:build realsystem && linux

package system

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

// sharedTable is one of many tables whose events share a topic.
type sharedTable struct {
	rig.Table
	stream *workload.Stream
	// source is how the table's events name it.
	source []byte
}

func (m *mirror) sharedTables(prefix string, count int, firstSeed uint64) (tables []sharedTable) {
	for i := range count {
		name := fmt.Sprintf("%s_%03d", prefix, i)
		// Each table has the same ids with other values, so that a row in the wrong table shows.
		tables = append(tables, sharedTable{m.tableOf(name), workload.Upsert(firstSeed + uint64(i)), sourceFields(m.Name, name)})
	}
	return tables
}

func sourceFields(database, table string) []byte {
	return fmt.Appendf(nil, `"db":%q,"schema":"public","table":%q`, database, table)
}

// generateFor produces events for the tables in turn.
func (m *mirror) generateFor(tables []sharedTable, each int) {
	m.t.Helper()
	original, sent := sourceFields("shop", "orders"), 0
	check(m.t, m.topic.Generate(each*len(tables), func() (key, value []byte) {
		table := tables[sent%len(tables)]
		sent++
		key, value = table.stream.Next()
		return key, bytes.Replace(value, original, table.source, 1)
	}))
}

func TestManyTablesShareATopic(t *testing.T) {
	const budget = 512 << 20
	m := newDatabaseMirror(t, 4)
	m.Memory = "512MiB"
	m.Commit["interval"] = "10s" // the default, so that rows pile up as they would for a user
	expectWithinBudget := func(daemon *rig.Process) {
		peak, err := daemon.PeakRSS()
		check(t, err)
		t.Logf("peak RSS %d MiB", peak>>20)
		if peak > budget {
			t.Errorf("the daemon went over its budget of %s", m.Memory)
		}
	}

	// The backlog is larger than the budget.
	tables := m.sharedTables("table", 200, *seed*1000)
	m.generateFor(tables, 5000)
	daemon := m.start()
	m.awaitCommitted(daemon)
	expectWithinBudget(daemon)
	killRunning(t, daemon)

	// A new table is at risk once others have committed offsets beyond its first records, and it has not. Only timing
	// puts a kill there, so try until one lands.
	m.Commit["interval"] = "2s"
	atRisk := 0
	for attempt := 0; atRisk == 0; attempt++ {
		if attempt == 5 {
			t.Fatal("no kill landed between the commits of an old table and of a new one")
		}
		old := tables[:200]
		fresh := m.sharedTables(fmt.Sprintf("unseen_%d", attempt), 10, *seed*1000+uint64(len(tables)))
		tables = append(tables, fresh...)
		before := make([]int64, len(old))
		for i, table := range old {
			before[i] = snapshotOf(table.Table)
		}
		// The old tables come both first and last, so the new ones neither lead the commits nor end the topic.
		m.generateFor(old, 10)
		m.generateFor(fresh, 10)
		m.generateFor(old, 10)
		daemon = m.start()
		check(t, rig.Eventually(patience, func() error {
			for i := 0; i < len(old); i += 25 {
				if old[i].committedAll(before[i]) {
					return nil
				}
			}
			return errors.New("no table has caught up")
		}, daemon))
		expectWithinBudget(daemon)
		killRunning(t, daemon)
		for _, table := range fresh {
			if snapshotOf(table.Table) == 0 {
				atRisk++
			}
		}
	}
	t.Logf("the kill left %d new tables without a commit", atRisk)

	// The new tables get no more events: nothing but the records from before the kill can create them.
	m.generateFor(tables[:200], 10)
	daemon = m.start()
	m.awaitCommitted(daemon)
	expectWithinBudget(daemon)
	m.terminate(daemon)
	m.expectNoDeadLetters()
	for _, table := range tables {
		if err := table.stream.Compare(env.PyIceberg.Scan(table.Table, "")); err != nil {
			t.Errorf("%s: %v", table.Name, err)
		}
	}
}

// committedAll reports whether the table has moved on from a snapshot to one with as many rows as its model.
func (s sharedTable) committedAll(before int64) bool {
	snapshot, err := s.CurrentSnapshot()
	if err != nil || snapshot.ID == before {
		return false
	}
	var records, deletes int
	_, _ = fmt.Sscan(snapshot.Summary["total-records"]+" "+snapshot.Summary["total-position-deletes"], &records, &deletes)
	return records-deletes == s.stream.Len()
}
