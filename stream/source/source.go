// Package source is the contract between a pipeline and the log that it mirrors.
//
// A source is a set of partitions, grouped into topics. Each partition is an ordered log whose records have rising
// offsets. A pipeline asks three things of it: where the logs begin and end, their records from given positions,
// and that it take note of what has been committed. The tables' offsets alone decide what is applied, so a source
// may give one partition to two processes, or lose an acknowledgement, without harm.
//
// Start at Source. Package kafkasource meets the contract for Kafka, and sourcetest has the conformance suite and
// a source in memory.
package source

import (
	"context"
	"errors"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/internal/retry"
)

// ErrLogChanged means that a log was deleted, recreated or cut short, or has dropped the next record. It is
// transient, because the pipeline finds out the details when it next works out where to resume.
var ErrLogChanged = retry.Transient(errors.New("the topic has changed"))

// Source is safe for concurrent use, except that Claim, Unclaim and Close may not overlap any Acknowledge or
// each other. It marks the errors of an outage with retry.Transient.
type Source interface {
	// Discover lists the partitions that the pipeline is configured to read, and that exist now.
	Discover(ctx context.Context) (Listing, error)
	// Logs says where the partitions begin and end.
	Logs(ctx context.Context, partitions []checkpoint.Partition) (map[checkpoint.Partition]checkpoint.Log, error)
	// OffsetsAt finds the first offsets with a timestamp at or after a time, or else the last stable offsets.
	OffsetsAt(ctx context.Context, partitions []checkpoint.Partition, at time.Time) (Offsets, error)
	// Recognises checks a fingerprint against the log. It returns false only if another record is at that offset, and
	// so returns true for a record that was deleted.
	Recognises(ctx context.Context, p checkpoint.Partition, record checkpoint.Fingerprint) (bool, error)

	// Fetch emits the committed records from the positions on, in chunks of about maxBytes, until ctx ends, emit
	// fails or a log changes. It waits out outages. emit may block. It may be called for several partitions at
	// once, is called in order for each, and is not called after Fetch has returned.
	Fetch(ctx context.Context, from checkpoint.Positions, maxBytes int, emit func(*Chunk) error) error
	// NewUnpacker returns an Unpacker for the chunks of this source.
	NewUnpacker() Unpacker

	// Claim waits for this process's share of the topics' partitions. It returns the same share again until that
	// is revoked, or other topics are asked for. wholeTopics asks that no topic be split among processes.
	Claim(ctx context.Context, topics []string, wholeTopics bool) (Claim, error)
	// Unclaim gives the share up, so that other processes need not wait for it.
	Unclaim()
	// CheckClaim proves that Claim is permitted, and disturbs no other process.
	CheckClaim(ctx context.Context) error
	// Acknowledge says that no table needs the records below these offsets.
	Acknowledge(ctx context.Context, offsets Offsets) error

	Close()
}

// Offsets holds an offset for each of some partitions.
type Offsets = map[checkpoint.Partition]int64

// Listing is what Discover found.
type Listing struct {
	// Partitions are in order.
	Partitions []checkpoint.Partition
	// Missing names a configured topic that does not exist, if there is one.
	Missing error
	// Complete says that no further topic can appear.
	Complete bool
}

// Topics returns the names of the listed topics, in order.
func (l Listing) Topics() []string {
	var topics []string
	for _, p := range l.Partitions {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// Claim is one process's share of the partitions.
type Claim struct {
	// Partitions are in order. There are none if there are more processes than partitions.
	Partitions []checkpoint.Partition
	// Revoked is closed when the partitions are to be shared out anew.
	Revoked <-chan struct{}
}

// Chunk is a run of one partition's records as they were fetched. Any goroutine may unpack them.
type Chunk struct {
	Payload
	Partition checkpoint.Partition
	// The chunk covers the offsets [From, Next), and From is the previous chunk's Next. Not every offset has a
	// record, so a chunk may be empty.
	From, Next int64
	// Stable was the log's last stable offset at some time no earlier than Asked.
	Stable int64
	Asked  time.Time
}

// Payload is a chunk's records in the source's own encoding.
type Payload interface {
	// Size returns the bytes of memory that it holds.
	Size() int
	// Release lets the source use that memory again.
	Release()
}

// Unpacker holds the buffers that one goroutine reuses from chunk to chunk.
type Unpacker interface {
	// Unpack appends a chunk's records from an offset on, and stops soon after maxBytes of them. Their bytes are
	// valid until the next call, or until the chunk is released. A chunk may be unpacked more than once.
	Unpack(records []events.Record, chunk *Chunk, from int64, maxBytes int) (Part, error)
}

// Part is the result of one Unpack.
type Part struct {
	Records []events.Record
	// Next is the offset at which the rest of the chunk begins. It is the chunk's Next if nothing is left.
	Next int64
	// Last is the fingerprint of the last record that was appended.
	Last checkpoint.Fingerprint
	// EndsInKeyChange says that the last record deletes a row whose new key the following record inserts.
	EndsInKeyChange bool
}
