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
	// stops holds the records at which an earlier session found that the table must halt.
	stops map[checkpoint.Partition]*events.Halt

	// Decode workers read these four under the session's lock.
	schema *rows.Schema
	source checkpoint.Source
	// admitted says, for each source that was met, why it may not feed the table, if it may not.
	admitted map[checkpoint.Source]error
	halt     error

	// awaitsRows says that the halt may pass once the table has more rows.
	awaitsRows bool

	// fed holds the partitions that have had rows for the table.
	fed map[checkpoint.Partition]bool
	// held keeps, for a halted table, the first position that it missed.
	held map[checkpoint.Partition]checkpoint.Position

	buffer   buffer
	buffered int64
	// dirty is set while the buffer or the writer has something to commit.
	dirty bool
	// flushed and truncated say that the writer has rows, or a truncate, that a reader of the table does not see yet.
	flushed, truncated bool
	// rows counts those added since the last commit.
	rows  int64
	usage lake.Usage
}

// buffer is the rows that wait for a table's writer.
type buffer struct {
	batches   []rows.Batch
	gaps      []gap
	unlocated []unlocated
}

// add buffers a run of rows, and returns the memory that it takes. A run
// without rows still carries the schema.
func (k *sink) add(p checkpoint.Partition, changes events.Changes, records map[int64]*partialRecord) int64 {
	b := &k.buffer
	size, batch := changes.Batch.Size(), int32(len(b.batches))
	for i, cell := range changes.Unchanged {
		record := records[changes.Offsets[cell.Row]]
		b.gaps = append(b.gaps, gap{at: rows.Ref{Batch: batch, Row: cell.Row}, Cell: cell, record: record})
		size += gapBytes
		if i == 0 || changes.Unchanged[i-1].Row != cell.Row {
			size += record.size()
		}
	}
	for _, row := range changes.Unlocated {
		record := records[changes.Offsets[row]]
		b.unlocated = append(b.unlocated, unlocated{rows.Ref{Batch: batch, Row: row}, changes.SourceKey, record})
		size += gapBytes + record.size()
	}
	b.batches = append(b.batches, changes.Batch)
	k.buffered += size
	k.fed[p], k.dirty, k.rows = true, true, k.rows+int64(changes.Batch.Len)
	return size
}

// truncate empties the table, and returns the memory that it frees.
func (k *sink) truncate() int64 {
	freed := k.buffered
	k.buffer, k.buffered = buffer{}, 0
	k.writer.Truncate()
	k.truncated = true
	return freed
}

// flush hands the buffer to the writer. It returns the rows that it had to leave
// out for want of a value.
func (k *sink) flush(ctx context.Context, from lake.Warehouse, limits limits) (unfilled []unfilledRow, err error) {
	b := k.buffer
	k.buffer, k.buffered = buffer{}, 0
	for i := range b.batches {
		b.batches[i] = rows.Conform(b.batches[i], k.schema)
	}
	absent, err := k.locate(ctx, from, b)
	if err != nil {
		return nil, err
	}
	if len(b.gaps) > 0 || len(absent) > 0 {
		unfilled, err = writeFilled(ctx, k.writer, b, absent, limits)
	} else {
		err = k.writer.Write(ctx, b.batches)
	}
	k.flushed = k.flushed || len(b.batches) > 0
	k.usage = k.writer.Usage()
	return append(unfilled, b.absentRows(absent)...), err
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
	move := checkpoint.NewMove(k.stored, to)
	move.Source = k.source
	return move
}

// commit publishes what was flushed.
func (k *sink) commit(ctx context.Context, positions map[checkpoint.Partition]checkpoint.Position) error {
	move := k.move(positions)
	if err := k.writer.Commit(ctx, move); err != nil {
		return err
	}
	k.stored, k.usage = move.Seen(), k.writer.Usage()
	k.dirty, k.flushed, k.truncated = false, false, false
	return nil
}
