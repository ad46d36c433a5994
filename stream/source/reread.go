package source

// This file reads a bounded range of a log, for callers that need records behind or ahead of the pipeline's position.

import (
	"context"
	"errors"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
)

const (
	// PartBytes is how much of a chunk is unpacked at a time.
	PartBytes = 4 << 20
	// rangeFetchBytes is the size of a Range's fetches.
	rangeFetchBytes = 2 << 20
)

// ErrStopReading may be returned by a visitor to end the reading of a Range without an error.
var ErrStopReading = errors.New("read enough")

// Range is the offsets [From, To) of one log. Reading it needs no Claim.
type Range struct {
	Partition checkpoint.Partition
	Origin    checkpoint.Origin
	From, To  int64
}

// EachChunk visits the chunks that cover the range, and releases them. The last may reach past it.
func (r Range) EachChunk(ctx context.Context, from Source, visit func(*Chunk) error) error {
	if r.From >= r.To {
		return nil
	}
	start := checkpoint.Positions{r.Partition: {Origin: r.Origin, Next: r.From}}
	err := from.Fetch(ctx, start, rangeFetchBytes, func(chunk *Chunk) error {
		defer chunk.Release()
		if err := visit(chunk); err != nil {
			return err
		}
		if chunk.Next >= r.To {
			return ErrStopReading
		}
		return nil
	})
	if errors.Is(err, ErrStopReading) {
		return nil
	}
	return err
}

// EachPart visits the range's records, some at a time. Their bytes are valid only during the visit.
func (r Range) EachPart(ctx context.Context, from Source, visit func(events.Chunk) error) error {
	unpacker := from.NewUnpacker()
	var records []events.Record
	return r.EachChunk(ctx, from, func(chunk *Chunk) error {
		for next := chunk.From; next < min(chunk.Next, r.To); {
			part, err := unpacker.Unpack(records[:0], chunk, next, PartBytes)
			if err != nil {
				return err
			}
			records = slices.DeleteFunc(part.Records, func(record events.Record) bool { return record.Offset >= r.To })
			err = visit(events.Chunk{Topic: r.Partition.Topic, Partition: r.Partition.ID, From: next, Records: records})
			if err != nil {
				return err
			}
			next = part.Next
		}
		return nil
	})
}
