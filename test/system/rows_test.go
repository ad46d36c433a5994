//go:build realsystem && linux

package system

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/test/rig"
)

func bothReaders() []rig.Reader { return []rig.Reader{env.PyIceberg, env.Spark} }

// readersOf returns two readers of a table format.
func readersOf(format string) []rig.Reader {
	if format == rig.Paimon {
		return []rig.Reader{env.PyPaimon, env.PaimonJava}
	}
	return bothReaders()
}

// decode reads a result's rows by way of JSON.
func decode[Row any](t *testing.T, batches rig.Batches) (rows []Row) {
	t.Helper()
	var lines bytes.Buffer
	for batch, err := range batches {
		check(t, err)
		check(t, array.RecordToJSON(batch, &lines))
	}
	decoder := json.NewDecoder(&lines)
	decoder.UseNumber()
	for decoder.More() {
		var row Row
		check(t, decoder.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

func sparkSQL(t *testing.T, format string, args ...any) []map[string]any {
	t.Helper()
	return decode[map[string]any](t, env.Spark.Query(fmt.Sprintf(format, args...)))
}

// expectModel checks that each reader gives exactly the rows of the workload's model.
func (m *mirror) expectModel(readers ...rig.Reader) {
	m.t.Helper()
	for _, reader := range readers {
		if err := m.stream.Compare(reader.Scan(m.table, "")); err != nil {
			m.t.Errorf("%s: %v", reader.Name(), err)
		}
	}
}

// expectIDs checks the id column of the rows that pass a filter.
func (m *mirror) expectIDs(reader rig.Reader, filter string, want []int64) {
	m.t.Helper()
	var got []int64
	for _, row := range decode[struct{ ID int64 }](m.t, reader.Scan(m.table, filter)) {
		got = append(got, row.ID)
	}
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		m.t.Errorf("%s with filter %q gave ids\n%v, want\n%v", reader.Name(), filter, got, want)
	}
}

// expectRows checks that each reader gives these JSON objects, in any order.
func (m *mirror) expectRows(objects ...string) {
	m.t.Helper()
	var want []any
	for _, object := range objects {
		decoder := json.NewDecoder(bytes.NewBufferString(object))
		decoder.UseNumber()
		want = append(want, nil)
		check(m.t, decoder.Decode(&want[len(want)-1]))
	}
	for _, reader := range m.readers {
		got := canonical(m.t, decode[any](m.t, reader.Scan(m.table, "")))
		want := canonical(m.t, want)
		if !slices.Equal(got, want) {
			m.t.Errorf("%s gave\n%s, want\n%s", reader.Name(), got, want)
		}
	}
}

// canonical formats rows with sorted keys, and sorts them.
func canonical(t *testing.T, rows []any) (lines []string) {
	for _, row := range rows {
		line, err := json.Marshal(row)
		check(t, err)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

// idRange returns the ids of [from, to).
func idRange(from, to int64) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// sendIDs produces one record for each id.
func (m *mirror) sendIDs(ids ...int64) {
	m.t.Helper()
	var values []string
	for _, id := range ids {
		values = append(values, fmt.Sprintf(`{"id":%d}`, id))
	}
	m.send(values...)
}
