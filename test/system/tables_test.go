//go:build realsystem && linux

package system

import (
	"bytes"
	"errors"
	"fmt"
	"math"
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
		tables = append(tables, sharedTable{
			m.tableOf(name), workload.Upsert(firstSeed + uint64(i)), sourceFields(m.Name, name),
		})
	}
	return tables
}

func sourceFields(database, table string) []byte {
	return fmt.Appendf(nil, `"db":%q,"schema":"public","table":%q`, database, table)
}

// generateFor produces events for the tables in turn.
func (m *mirror) generateFor(tables []sharedTable, each int) {
	m.t.Helper()
	original := sourceFields("shop", "orders")
	sent := 0
	check(m.t, m.topic.Generate(each*len(tables), func() (key, value []byte) {
		table := tables[sent%len(tables)]
		sent++
		key, value = table.stream.Next()
		return key, bytes.Replace(value, original, table.source, 1)
	}))
}

func (m *mirror) expectModels(tables []sharedTable) {
	m.t.Helper()
	m.expectNoDeadLetters()
	for _, table := range tables {
		if err := table.stream.Compare(env.PyIceberg.Scan(table.Table, "")); err != nil {
			m.t.Errorf("%s: %v", table.Name, err)
		}
	}
}

func TestManyTablesStayWithinTheBudget(t *testing.T) {
	m := newDatabaseMirror(t, 4)
	m.Memory = "512MiB"
	m.Commit["interval"] = "10s" // the default, so that rows pile up as they would for a user
	tables := m.sharedTables("table", 200, *seed*1000)
	// The first run has a backlog larger than the budget. The second must index the keys of every table again.
	for _, each := range []int{5000, 10} {
		m.generateFor(tables, each)
		daemon := m.start()
		m.awaitBacklog(daemon)
		peak, err := daemon.PeakRSS()
		check(t, err)
		t.Logf("%d events: peak RSS %d MiB", each*len(tables), peak>>20)
		if peak > 512<<20 {
			t.Errorf("the daemon went over its budget of %s", m.Memory)
		}
		killRunning(t, daemon)
	}
	m.expectModels(tables)
}

// A new table is at risk when every table that exists has committed beyond its records, and it has no commit yet.
func TestTableFirstSeenBeforeAKillLosesNothing(t *testing.T) {
	m := newDatabaseMirror(t, 2)
	old := m.sharedTables("old", 1, *seed*1000)
	m.table = old[0].Table
	m.generateFor(old, 100)
	m.catchUp()

	tables := old
	// Only timing puts the kill amid the commits, so try until one lands there.
	for attempt, atRisk := 0, 0; atRisk == 0; attempt++ {
		if attempt == 8 {
			t.Fatal("no kill landed between the commits of the old table and of a new one")
		}
		fresh := m.sharedTables(fmt.Sprintf("unseen_%d", attempt), 40, *seed*1000+uint64(len(tables)))
		tables = append(tables, fresh...)
		m.generateFor(fresh, 10)
		m.generateFor(old, 100)
		before := m.snapshot()
		daemon := m.start()
		m.awaitNewSnapshot(daemon, before)
		killRunning(t, daemon)
		for _, table := range fresh {
			if snapshotOf(table.Table) == 0 {
				atRisk++
			}
		}
		t.Logf("the kill left %d of %d new tables without a commit", atRisk, len(fresh))
		// The new tables get no more events: nothing but the records from before the kill can create them.
		m.generateFor(old, 100)
		m.catchUp()
	}
	m.expectModels(tables)
}

// awaitBacklog is awaitCommitted for more work than a slow machine does within waitLimit, which it gives each commit.
func (m *mirror) awaitBacklog(daemon *rig.Process) {
	m.t.Helper()
	for last := int64(math.MaxInt64); last > 0; {
		check(m.t, rig.Eventually(waitLimit, func() error {
			lag, err := m.topic.Lag("lakefeed-" + m.Name)
			if err != nil || lag >= last {
				return errors.Join(err, fmt.Errorf("the group still lags by %d; see %s", last, daemon.LogPath))
			}
			last = lag
			return nil
		}, daemon))
	}
}
