package stream_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

type modelRow struct {
	ID   int    `json:"id"`
	Code string `json:"code"`
	Text string `json:"text"`
	N    int    `json:"n"`
}

// modelSource is a PostgreSQL table that sends its changes as Debezium does.
type modelSource struct {
	*world
	random     *rand.Rand
	rows       map[int]modelRow
	partitions int
	lsn        int
	// wrapsKeys puts the Kafka keys in Connect's schema and payload.
	wrapsKeys bool
}

func (m *modelSource) key(id int) string {
	key := fmt.Sprintf(`{"id":%d}`, id)
	if m.wrapsKeys {
		return `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":` + key + `}`
	}
	return key
}

func (m *modelSource) event(op string, id int, before, after string) string {
	return strings.Replace(keyed(m.key(id), op, before, after), `"db"`, fmt.Sprintf(`"lsn":%d,"db"`, m.lsn), 1)
}

func (m *modelSource) put(op string, row modelRow, leavesOutText bool) string {
	m.rows[row.ID] = row
	if leavesOutText {
		row.Text = strings.Trim(unavailable, `"`)
	}
	after, err := json.Marshal(row)
	m.must(err)
	return m.event(op, row.ID, "null", string(after))
}

// delete returns the event and its tombstone.
func (m *modelSource) delete(id int) []string {
	delete(m.rows, id)
	before := fmt.Sprintf(`{"id":%d,"code":"","text":"","n":0}`, id)
	return []string{m.event("d", id, before, "null"), m.key(id) + " =>"}
}

func (m *modelSource) step() {
	const ids = 6
	m.lsn++
	fresh := fmt.Sprint("v", m.lsn)
	id := m.random.IntN(ids)
	// A key change keeps its values only within a partition.
	otherID := (id + m.partitions*m.random.IntN(ids)) % ids
	_, taken := m.rows[otherID]
	row, exists := m.rows[id]
	row.N = m.lsn

	var events []string
	switch choice := m.random.IntN(8); {
	case !exists:
		events = append(events, m.put("c", modelRow{ID: id, Code: fresh, Text: fresh}, false))
	case choice == 0:
		events = m.delete(id)
	case choice == 1:
		events = m.delete(id)[1:] // compaction has left only the tombstone
	case choice == 2:
		row.Text = fresh
		events = append(events, m.put("u", row, false))
	case choice == 3:
		row.Code = fresh
		events = append(events, m.put("u", row, true))
	case choice < 7 && !taken && m.partitions == 1:
		row.ID = otherID
		events = append(m.delete(id), m.put("c", row, true))
	default:
		events = append(events, m.put("u", row, true))
	}
	m.sendTo(int32(id%m.partitions), events...)
}

func (m *modelSource) expectEqualTable() {
	m.Helper()
	got := map[int]modelRow{}
	for _, line := range m.world.rows("shop.t") {
		if strings.Contains(line, `deleted":true`) {
			continue
		}
		var row modelRow
		m.must(json.Unmarshal([]byte(line), &row))
		if _, twice := got[row.ID]; twice {
			m.Fatalf("after change %d, the table has id %d twice", m.lsn, row.ID)
		}
		got[row.ID] = row
	}
	if !maps.Equal(got, m.rows) {
		m.Fatalf("after change %d, the table has\n%v, want\n%v", m.lsn, got, m.rows)
	}
}

func TestTableFollowsRandomChanges(t *testing.T) {
	for name, c := range map[string]struct {
		more, lake, tableFormat string
		partitions              int
	}{
		"defaults": {partitions: 1},
		"small commits": {
			partitions: 1, more: "commit: {size: 1KiB}", lake: "table: shop.t", tableFormat: "paimon",
		},
		"partitions":           {partitions: 3, tableFormat: "hudi"},
		"soft deletes":         {partitions: 1, more: "mode: softDelete"},
		"own key":              {partitions: 1, lake: "key: [code]"},
		"wider key":            {partitions: 3, lake: "key: [id, code]"},
		"own key, soft delete": {partitions: 1, more: "mode: softDelete", lake: "key: [code]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "debezium", c.partitions)
			w.more, w.lake, w.tableFormat = c.more, c.lake, c.tableFormat
			source := &modelSource{
				world: w, random: rand.New(rand.NewPCG(1, 2)), rows: map[int]modelRow{}, partitions: c.partitions,
			}
			for life := range 12 {
				source.wrapsKeys = life >= 6
				for range 1 + source.random.IntN(20) {
					source.step()
				}
				w.catchUp()
				source.expectEqualTable()
			}
			w.expectDead()
			w.expectDifferences()
		})
	}
}
