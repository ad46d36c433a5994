package events_test

import (
	"strings"
	"testing"

	"lakefeed/formats/events"
)

// A result without records would make the caller decode the same chunk for ever.
func TestFirstRecordIsDecodedBeyondMaxCells(t *testing.T) {
	m := newMirror(events.Options{})
	d := newDecoder(t, events.Config{Format: "json", MaxCells: 100})
	m.feed(t, d, `{"l":[{"a":1,"b":1,"c":1}]}`)
	// The record needs two rounds of schema changes: one adds n with its member x, and the next adds y.
	m.feed(t, d, `{"l":[`+strings.Repeat(`{"a":1},`, 100)+`{"n":{"x":1}},{"n":{"y":1}}]}`)
	if got := len(m.rows[""]); got != 2 {
		t.Errorf("got %d rows, want 2; rejects %q", got, m.rejects)
	}
}
