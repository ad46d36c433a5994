//go:build realsystem && linux

package system

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

func newHudiMirror(t *testing.T, s setup, kind string, version int) *mirror {
	m := newMirror(t, s)
	m.Lake["format"] = "hudi"
	m.Lake["hudi"] = rig.Section{"type": kind, "version": version, "buckets": 2, "retain": "1ms"}
	m.readers = nil
	for _, reader := range env.Hudi.Readers(version) {
		m.readers = append(m.readers, reader)
	}
	m.newest = func() (int64, error) {
		instants, err := m.table.HudiInstants()
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(instants[len(instants)-1], 10, 64)
	}
	return m
}

func TestHudiReadersFollowTheDaemon(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind        string
		version     int
		warehouse   *rig.Warehouse
		partitionBy []string
	}{
		{"mor", 5, env.OnS3, nil},
		{"mor", 6, env.OnS3, []string{"channel"}},
		{"cow", 5, env.OnDisk, []string{"channel"}},
		{"cow", 6, env.OnS3, nil},
	} {
		t.Run(fmt.Sprint(c.kind, c.version), func(t *testing.T) {
			t.Parallel()
			m := newHudiMirror(t, setup{format: "debezium", partitions: 2, warehouse: c.warehouse}, c.kind, c.version)
			m.Commit["interval"] = "50ms"
			if c.partitionBy != nil {
				m.Lake["partitionBy"] = c.partitionBy
			}
			daemon := m.start()
			commit := func(events int) {
				m.generate(events)
				m.awaitCommitted(daemon)
			}
			commit(2000)
			first := m.snapshot()
			before := m.modelRows(2000)
			commit(300)
			commit(300)
			m.expectModel(m.readers...)
			m.expectChanges(c.version, first, before, m.modelRows(2600))

			// Enough commits to compact every group, and then to clean its first slice.
			for range 24 {
				commit(100)
			}
			m.terminate(daemon)
			instants, err := m.table.HudiInstants()
			check(t, err)
			if len(instants) > 12 || instants[0] <= fmt.Sprint(first) {
				t.Errorf("the timeline was not trimmed: %v", instants)
			}
			m.expectModel(m.readers...)
		})
	}
}

func (m *mirror) modelRows(events int64) map[int64]workload.Row {
	rows := map[int64]workload.Row{}
	for id := range events + 1 {
		if row, exists := m.stream.Row(id); exists {
			rows[id] = row
		}
	}
	return rows
}

// expectChanges checks that an incremental read gives the rows that differ from before, as they are now.
func (m *mirror) expectChanges(version int, after int64, before, now map[int64]workload.Row) {
	type change struct {
		ID   int64
		Note string
	}
	var want []change
	for id, row := range now {
		if before[id] != row {
			want = append(want, change{id, row.Note})
		}
	}
	byID := func(a, b change) int { return int(a.ID - b.ID) }
	slices.SortFunc(want, byID)
	for _, reader := range env.Hudi.Readers(version) {
		got := decode[change](m.t, reader.Changes(m.table, fmt.Sprint(after)))
		slices.SortFunc(got, byID)
		if !slices.Equal(got, want) {
			m.t.Errorf("%s: an incremental read gave %d rows, which are not the %d changed ones",
				reader.Name(), len(got), len(want))
		}
	}
}

func TestHudiSurvivesKills(t *testing.T) {
	events, kills := killTestSize()
	for _, kind := range []string{"mor", "cow"} {
		t.Run(kind, func(t *testing.T) {
			surviveKills(newHudiMirror(t, setup{format: "debezium", partitions: 6}, kind, 6), events, kills)
		})
	}
}
