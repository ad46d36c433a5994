package stream

import (
	"bytes"

	"lakefeed/formats/events"
)

// newKeyHeader marks the delete, and its tombstone, with which Debezium begins a key change.
const newKeyHeader = "__debezium.newkey"

// carry is the first half of a key change, held back until the insert that follows
// it is read. That insert may need long values from the row that the delete removes.
// Only in a topic of one partition is it certain to come next.
type carry struct {
	records []events.Record
	// next is how far the partition has been read.
	next int64
}

// cutLastDelete takes off a copy of the last record, with the one before it if that is its tombstone.
func cutLastDelete(records []events.Record) (rest, tail []events.Record) {
	at := len(records) - 1
	if at > 0 && records[at].Value == nil {
		at--
	}
	if at < 0 || records[at].Value == nil {
		return records, nil
	}
	for _, r := range records[at:] {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		tail = append(tail, r)
	}
	return records[:at], tail
}
