package stream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
	"lakefeed/stream/admin"
)

// expectDifferences verifies in so little memory that the keys are split into shares.
func (w *world) expectDifferences(parts ...string) admin.Verdict {
	w.Helper()
	verdict, err := admin.Verify(w.Context(), w.connect(), 1000, false)
	w.must(err)
	slices.Sort(verdict.Examples)
	if !slices.EqualFunc(verdict.Examples, parts, strings.Contains) {
		w.Fatalf("differences are %q, want %q", verdict.Examples, parts)
	}
	return verdict
}

// tamper writes rows, as laketest.Batch spells them, without moving the offsets.
func (w *world) tamper(name string, keyed, truncate bool, objects ...string) {
	w.Helper()
	table, state := w.table(name)
	if !keyed {
		state.Schema = &rows.Schema{Fields: state.Schema.Fields, LastID: state.Schema.LastID}
	}
	writer, err := table.NewWriter(w.Context(), lake.Layout{})
	w.must(err)
	if truncate {
		writer.Truncate()
	}
	w.must(writer.Write(w.Context(), []rows.Batch{laketest.Batch(w.T, state.Schema, objects...)}))
	w.must(writer.Commit(w.Context(), checkpoint.NewMove(nil, nil)))
}

func TestVerifyNamesTheKeysThatDiffer(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		for id := range 5 {
			w.send(insert(id, fmt.Sprintf(`{"id":%d,"v":"a"}`, id)))
		}
		w.send(update(1, `{"id":1,"v":"b"}`), change("t", "d", 2, "null", "null"), `{"id":2} =>`, "broken")
		w.catchUp()
		w.send(insert(9, `{"id":9,"v":"not yet read"}`))
		v := w.expectDifferences()
		if fmt.Sprint(v.Applied, v.Superseded, v.Filtered, v.DeadLetters, v.Rows) != "5 2 1 1 4" {
			w.Errorf("got %+v", v)
		}
		w.tamper("shop.t", true, false, `-{"id":0}`, `{"id":1,"v":"a"}`, `{"id":2,"v":"a"}`, `{"id":7,"v":"a"}`)
		w.expectDifferences(
			`has the key id="7", which no record explains`,
			`id="0" is missing, and was last written by offset 0`,
			`id="1" differs in v from offset 5 of changes/0`,
			`id="2" is still there, and was deleted by offset 6`)
	})
}

func TestVerifyCountsRowsWithoutAKey(t *testing.T) {
	inEachFormat(t, "json", 1, func(w *world) {
		w.send(`{"id":0}`, `{"id":1}`, `{"id":2}`, `{"id":2}`)
		w.catchUp()
		w.expectDifferences()
		w.tamper(plainTable, false, true, `{"id":0}`, `{"id":0}`, `{"id":2}`, `{"id":2}`)
		w.expectDifferences("offset 0 of changes/0 2 times, not 1", "offset 1 of changes/0 0 times, not 1")

		w.broker.DeleteRecords(topic, 0, 2)
		if v := w.expectDifferences(); v.Unexplained != 2 {
			w.Errorf("got %+v", v)
		}
	})
}
