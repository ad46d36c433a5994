// Package deadletter keeps the records that a pipeline could not apply, in a table of their own.
// Start at Letter. Writer stores letters, Read lists them, and Redactor takes dropped values out of them.
package deadletter

import (
	"bytes"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
)

// letterOverhead is about the memory that a letter takes beside its key, value and reason.
const letterOverhead = 160

// Letter is a record that could not be applied. Key and Value are its exact bytes, but for the values that the
// configuration drops.
type Letter struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Reason     string
	Timestamp  time.Time
}

// New copies a record.
func New(p checkpoint.Partition, record events.Record, reason string) Letter {
	return Letter{
		Topic:     p.Topic,
		Partition: p.ID,
		Offset:    record.Offset,
		Key:       bytes.Clone(record.Key),
		Value:     bytes.Clone(record.Value),
		Reason:    reason,
		Timestamp: time.UnixMilli(record.Timestamp).UTC(),
	}
}

// From returns the partition that the record came from.
func (l *Letter) From() checkpoint.Partition {
	return checkpoint.Partition{Topic: l.Topic, ID: l.Partition}
}

// AsRecord returns the letter as a record again.
func (l *Letter) AsRecord() events.Record {
	return events.Record{Offset: l.Offset, Timestamp: l.Timestamp.UnixMilli(), Key: l.Key, Value: l.Value}
}

// Size returns about the memory that the letter takes.
func (l *Letter) Size() int64 {
	return int64(letterOverhead + len(l.Key) + len(l.Value) + len(l.Reason))
}
