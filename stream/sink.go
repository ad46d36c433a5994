package stream

import (
	"context"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// sink is one table within a session.
type sink struct {
	name   lake.Name
	rules  *tableRules
	writer lake.Writer
	// applied is the table's offsets when it was opened, and stored what its next commit builds on.
	applied, stored checkpoint.Offsets

	// Decode workers read these three under the session's lock.
	schema  *rows.Schema
	sources map[string]bool
	halt    error

	// fed holds the partitions that have had rows for the table.
	fed map[checkpoint.Partition]bool
	// held keeps, for a halted table, the first position that it missed.
	held map[checkpoint.Partition]checkpoint.Position

	buffer   []rows.Batch
	gaps     []gap
	buffered int64
	// dirty is set while the buffer or the writer has something to commit.
	dirty bool
	// rows counts those added since the last commit.
	rows  int64
	usage lake.Usage
}

// add buffers a run of rows, and returns the memory that it takes. A run
// without rows still carries the schema.
func (k *sink) add(p checkpoint.Partition, changes events.Changes, records map[int64]DeadLetter) int64 {
	size := changes.Batch.Size()
	for i, cell := range changes.Unchanged {
		record := records[changes.Offsets[cell.Row]]
		k.gaps = append(k.gaps, gap{rows.Ref{Batch: int32(len(k.buffer)), Row: cell.Row}, cell.Field, cell.Moved, &record})
		if size += gapBytes; i == 0 || changes.Unchanged[i-1].Row != cell.Row {
			size += record.size()
		}
	}
	k.buffer, k.buffered = append(k.buffer, changes.Batch), k.buffered+size
	k.fed[p], k.dirty, k.rows = true, true, k.rows+int64(changes.Batch.Len)
	return size
}

// truncate empties the table, and returns the memory that it frees.
func (k *sink) truncate() int64 {
	freed := k.buffered
	k.buffer, k.gaps, k.buffered = nil, nil, 0
	k.writer.Truncate()
	return freed
}

// flush hands the buffer to the writer. It returns the records that turned out
// not to be applicable.
func (k *sink) flush(ctx context.Context) (refused []DeadLetter, err error) {
	batches, gaps := k.buffer, k.gaps
	k.buffer, k.gaps, k.buffered = nil, nil, 0
	for i := range batches {
		batches[i] = rows.Conform(batches[i], k.schema)
	}
	if len(gaps) > 0 {
		if batches, refused, err = fillGaps(ctx, k.writer, batches, gaps); err != nil {
			return nil, err
		}
	}
	err = k.writer.Write(ctx, batches)
	k.usage = k.writer.Usage()
	return refused, err
}

// move returns the commit that takes the table to the session's positions. A
// partition is left out while it is read again below the table's own offset.
func (k *sink) move(positions map[checkpoint.Partition]checkpoint.Position) checkpoint.Move {
	to := map[checkpoint.Partition]checkpoint.Position{}
	for p, at := range positions {
		if held, ok := k.held[p]; ok {
			at = held
		}
		if stored, has := k.stored[p]; has && at.Next > stored.Next || !has && k.fed[p] {
			to[p] = at
		}
	}
	return checkpoint.NewMove(k.stored, to)
}

// commit publishes what was flushed.
func (k *sink) commit(ctx context.Context, positions map[checkpoint.Partition]checkpoint.Position) error {
	move := k.move(positions)
	if err := k.writer.Commit(ctx, move); err != nil {
		return err
	}
	k.stored, k.dirty, k.usage = move.Seen(), false, k.writer.Usage()
	return nil
}
