package stream

import (
	"context"
	"errors"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
)

const rereadBytes = 2 * mebibyte

var errReadEnough = errors.New("read enough")

// refetch visits the chunks that cover a partition's records in [from, to), outside any consumer group.
func (s *survey) refetch(ctx context.Context, p checkpoint.Partition, from, to int64, visit func(*kafka.Chunk) error) error {
	if from >= to {
		return nil
	}
	start := map[checkpoint.Partition]kafka.Start{p: {Offset: from, Origin: s.logs[p].Origin}}
	err := s.kafka.Fetch(ctx, start, rereadBytes, func(chunk *kafka.Chunk) error {
		defer chunk.Release()
		if err := visit(chunk); err != nil || chunk.Next < to {
			return err
		}
		return errReadEnough
	})
	if errors.Is(err, errReadEnough) {
		return nil
	}
	return err
}

// reread visits a partition's records in [from, to). A chunk's bytes hold only during its visit.
func (s *survey) reread(ctx context.Context, p checkpoint.Partition, from, to int64, visit func(events.Chunk) error) error {
	var scratch kafka.Scratch
	chunk := events.Chunk{Topic: p.Topic, Partition: p.ID, Sources: s.topicSources(p.Topic)}
	return s.refetch(ctx, p, from, to, func(fetched *kafka.Chunk) (err error) {
		for next := fetched.From; next < min(fetched.Next, to); {
			chunk.From, chunk.Records = next, chunk.Records[:0]
			_, next, err = fetched.ReadPart(&scratch, next, partBytes, func(offset, timestamp int64, key, value []byte) {
				if offset < to {
					chunk.Records = append(chunk.Records, events.Record{Offset: offset, Timestamp: timestamp, Key: key, Value: value})
				}
			})
			if err != nil {
				return err
			}
			if err := visit(chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

// appliedUpTo is where a table stands in a partition: an idle one is as far as the low mark.
func (s *survey) appliedUpTo(table string, p checkpoint.Partition) checkpoint.Position {
	stored, marked := s.states[table].Offsets[p], s.mark.Offsets[p]
	if recorded, listed := s.mark.Covers[p].Tables[table]; stored.Next > marked.Next || listed && stored.Next < recorded {
		return stored.Position
	}
	return marked.Position
}

// routeFunc implements events.Tables.
type routeFunc func(events.Source) (*events.Table, error)

func (f routeFunc) Route(source events.Source) (*events.Table, error) { return f(source) }
