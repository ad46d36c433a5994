package events_test

import (
	"strings"
	"testing"

	"lakefeed/formats/events"
)

// An object of which nothing is kept makes no column, so it must not stand in for the columns that a row needs.
func TestObjectWithOnlyDroppedMembersCountsForNothing(t *testing.T) {
	cases := map[string]struct {
		options        events.Options
		record, reject string
	}{
		"no other value": {events.Options{Keep: list{"id", "s.x"}}, `{"id":null,"s":{"y":1}}`, "no value"},
		"no key": {
			events.Options{Key: list{"id"}, Drop: list{"s.y"}}, `{"id":null,"a":1,"s":{"y":1}}`, "key column id",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			m := newMirror(c.options)
			m.feed(t, newDecoder(t, events.Config{Format: "json"}), c.record)
			if len(m.rejects) != 1 || !strings.Contains(m.rejects[0], c.reject) {
				t.Errorf("rejects %q, want one with %q", m.rejects, c.reject)
			}
			if columns := m.columns(""); columns != "" {
				t.Errorf("the record made a table of %s", columns)
			}
		})
	}
}
