//go:build realsystem && linux

package system

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

// withinBudget runs a test in each table format. A full run has the default budget, and CI a smaller one and less data.
func withinBudget(t *testing.T, s setup, mebibytesInCI int, test func(m *mirror, budget int64)) {
	budget := int64(sized(mebibytesInCI, 512)) << 20
	for _, lake := range []string{"iceberg", rig.Paimon, "hudi"} {
		t.Run(lake, func(t *testing.T) {
			m := newMirrorOfFormat(t, s, lake)
			m.Memory = fmt.Sprint(budget>>20, "MiB")
			m.Commit["interval"] = "10s"
			t.Cleanup(func() {
				m.removeTable()
				check(t, m.topic.Delete())
			})
			test(m, budget)
		})
	}
}

// catchUpWithin checks the peak memory of a run.
func (m *mirror) catchUpWithin(budget int64) {
	m.t.Helper()
	daemon := m.launch(nil, "stream", "--until-caught-up")
	var peak int64
	check(m.t, rig.Eventually(5*waitLimit, func() error {
		// The figure only grows, and is gone once the process has ended.
		now, _ := daemon.PeakRSS()
		peak = max(peak, now)
		if daemon.Running() {
			return fmt.Errorf("%s", daemon)
		}
		return nil
	}))
	m.expectExit(daemon, 0)
	cpu, err := daemon.CPU()
	check(m.t, err)
	m.t.Logf("peak RSS %d MiB of a budget of %d, in %v of CPU", peak>>20, budget>>20, cpu)
	if peak > budget*5/4 {
		m.t.Errorf("the peak is over 1.25 times the budget")
	}
}

// sized picks a test's size: a small one in CI, and a large one with -full.
func sized(inCI, inFullRun int) int {
	if *full {
		return inFullRun
	}
	return inCI
}

// longText compresses to half its length.
func longText(id, length int) string {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(id))
	raw := make([]byte, length/2)
	_, _ = rand.NewChaCha8(seed).Read(raw) // it never fails
	return hex.EncodeToString(raw)
}

// generateEach produces the records that a function formats as "key => value".
func (m *mirror) generateEach(count int, format func(id int) string) {
	m.t.Helper()
	id := -1
	check(m.t, m.topic.Generate(count, func() (key, value []byte) {
		id++
		return splitRecord(format(id))
	}))
}

// expectLongTexts checks that the table has so many rows, each with its own text and with n.
func (m *mirror) expectLongTexts(count, length int, n int64) {
	m.t.Helper()
	seen := map[int64]bool{}
	for batch, err := range m.readers[0].Scan(m.table, "") {
		check(m.t, err)
		column := func(name string) int { return batch.Schema().FieldIndices(name)[0] }
		ids := batch.Column(column("id")).(*array.Int64)
		ns := batch.Column(column("n")).(*array.Int64)
		for row, id := range ids.Int64Values() {
			if seen[id] || ns.Value(row) != n ||
				batch.Column(column("text")).ValueStr(row) != longText(int(id), length) {
				m.t.Fatalf("row %d is wrong, or there twice", id)
			}
			seen[id] = true
		}
	}
	if len(seen) != count {
		m.t.Errorf("the table has %d rows, want %d", len(seen), count)
	}
}

func TestUpdateOfManyLongValuesStaysWithinTheBudget(t *testing.T) {
	const length = 40_000
	count := sized(5000, 60_000)
	withinBudget(t, setup{format: "debezium"}, 384, func(m *mirror, budget int64) {
		m.generateEach(count, func(id int) string { return m.put("c", id, `"n":0,"text":"`+longText(id, length)+`"`) })
		m.catchUpWithin(budget)
		order := rand.New(rand.NewPCG(*seed, 1)).Perm(count)
		m.generateEach(count, func(i int) string { return m.put("u", order[i], `"n":1,"text":`+toastPlaceholder) })
		m.catchUpWithin(budget)
		m.expectLongTexts(count, length, 1)
	})
}

func TestSparseNestedKeysStayWithinTheBudget(t *testing.T) {
	count := sized(20_000, 200_000)
	keys := sized(1000, 4000)
	withinBudget(t, setup{format: "json"}, 256, func(m *mirror, budget int64) {
		m.generateEach(count, func(id int) string {
			return fmt.Sprintf(` => {"id":%d,"tags":{"key%d":%[1]d}}`, id, id%keys)
		})
		m.catchUpWithin(budget)
		if *full && m.Lake["format"] == "hudi" {
			return // hudi-rs takes too long over so many cells, so only CI's size is read back
		}
		type row struct {
			ID   int
			Tags map[string]*int
		}
		rows := decode[row](m.t, m.readers[0].Scan(m.table, fmt.Sprint("id >= ", count-100)))
		for _, r := range rows {
			if value := r.Tags[fmt.Sprint("key", r.ID%keys)]; value == nil || *value != r.ID || len(r.Tags) != keys {
				m.t.Fatalf("row %d lacks its tag, or some of the %d columns", r.ID, keys)
			}
		}
		if len(rows) != 100 {
			m.t.Errorf("got %d of the last 100 rows", len(rows))
		}
	})
}

func TestLargeRecordsStayWithinTheBudget(t *testing.T) {
	count := sized(16, 40)
	length := sized(10_000_000, 20_000_000)
	s := setup{
		format: "debezium", topicSettings: map[string]string{"max.message.bytes": "50000000"},
		producer: []kgo.Opt{kgo.ProducerBatchMaxBytes(50_000_000), kgo.MaxBufferedRecords(2)},
	}
	withinBudget(t, s, 384, func(m *mirror, budget int64) {
		m.generateEach(count, func(id int) string { return m.put("c", id, `"n":0,"text":"`+longText(id, length)+`"`) })
		// They are dead letters first, and then rows.
		m.MaxRecordSize, m.OnError = "8MiB", "deadLetter"
		m.catchUpWithin(budget)
		m.MaxRecordSize = "32MiB"
		m.run("offsets", "reset", "--to", "earliest")
		m.catchUpWithin(budget)
		m.expectLongTexts(count, length, 0)
	})
}
