package kafkasource

import (
	"context"
	"errors"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/stream/source"
)

// newKeyHeader marks the delete, and its tombstone, with which Debezium begins a key change.
const newKeyHeader = "__debezium.newkey"

func (k *kafkaSource) Fetch(
	ctx context.Context, from checkpoint.Positions, maxBytes int, emit func(*source.Chunk) error,
) error {
	starts := make(map[checkpoint.Partition]kafka.Start, len(from))
	for p, at := range from {
		starts[p] = kafka.Start{Offset: at.Next, Origin: at.Origin}
	}
	err := k.client.Fetch(ctx, starts, maxBytes, func(c *kafka.Chunk) error {
		return emit(&source.Chunk{
			Payload: c, Partition: c.Partition, From: c.From, Next: c.Next, Stable: c.Stable, Asked: c.Asked,
		})
	})
	return markLogChange(err)
}

// logChange keeps the Kafka error's message, and matches source.ErrLogChanged.
type logChange struct{ error }

func (e logChange) Unwrap() []error { return []error{e.error, source.ErrLogChanged} }

func markLogChange(err error) error {
	_, outOfRange := errors.AsType[*kafka.OutOfRangeError](err)
	if outOfRange || errors.Is(err, kafka.ErrTopicChanged) {
		return logChange{err}
	}
	return err
}

func (k *kafkaSource) NewUnpacker() source.Unpacker { return new(unpacker) }

type unpacker struct{ scratch kafka.Scratch }

func (u *unpacker) Unpack(records []events.Record, chunk *source.Chunk, from int64, maxBytes int) (source.Part, error) {
	given := len(records)
	appendRecord := func(offset, timestamp int64, key, value []byte) {
		records = append(records, events.Record{Offset: offset, Timestamp: timestamp, Key: key, Value: value})
	}
	last, next, err := chunk.Payload.(*kafka.Chunk).ReadPart(&u.scratch, from, maxBytes, appendRecord)
	if err != nil {
		return source.Part{}, err
	}
	endsInKeyChange := len(records) > given && u.scratch.LastHasHeader(newKeyHeader)
	return source.Part{Records: records, Next: next, Last: last, EndsInKeyChange: endsInKeyChange}, nil
}
