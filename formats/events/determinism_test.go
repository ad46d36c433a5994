package events_test

import (
	"fmt"
	"slices"
	"testing"

	"lakefeed/formats/events"
)

// The second chunk has more values than the column's sample has room for. Half of them look like base64 decimals,
// so whether the table halts depends on which ones the sample takes.
func TestSameRecordsAlwaysGiveSameResult(t *testing.T) {
	insert := func(text string) string { return debezium("c", "null", `{"v":"`+text+`"}`) }
	var first, second list
	for i := range 32 {
		first = append(first, insert(fmt.Sprintf("MA%02d", i)))
		second = append(second, insert(fmt.Sprintf("MB%02d", i)), insert(fmt.Sprintf("aB%02d", i)))
	}
	decode := func() list {
		m := newMirror(events.Options{})
		d := newDecoder(t, events.Config{Format: "debezium"})
		m.feed(t, d, first...)
		m.feed(t, d, second...)
		return slices.Concat(m.halts, m.rejects, m.history)
	}
	want := decode()
	for range 30 {
		if got := decode(); !slices.Equal(got, want) {
			t.Fatalf("one run gave %.200q, and another %.200q", got[0], want[0])
		}
	}
}
