// Package partial completes the rows of change events that leave something out.
//
// An event may leave a value out because it is unchanged, as PostgreSQL does with long (TOAST) values. Such a cell
// is a gap, and is filled from the key's previous row (gaps.go). A delete may give only the source's key, where the
// table has another key. Such a row is unlocated, and its key is found by a scan (locate.go). Neither may use a
// stored row that a dead letter has made stale (losses.go).
//
// Start at Buffer, which collects a table's rows and writes them out complete.
package partial

import (
	"cmp"
	"context"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
)

// gapBytes is about the memory that it takes to fill one gap.
const gapBytes = 256

// Record is a record that leaves values out. It is kept so that it can become a dead letter if the values are not
// found.
type Record struct {
	deadletter.Letter
	// StopAt is where the table must halt if the values are not found. That is the record's offset or, if the record
	// ends a key change, the offset of the delete with which the change begins.
	StopAt int64
	// relocated says that its row's earlier key is found through the source's key. The new key may then still
	// belong to another row.
	relocated bool
	// stale is set if an earlier change of its row is a dead letter, so that the stored values cannot be trusted.
	stale error
}

// Records holds records by their offsets in one partition.
type Records map[int64]*Record

// KeepRecords copies the records whose rows need a stored row, and the deletes that begin their key changes. runs is
// the result of decoding records.
func KeepRecords(p checkpoint.Partition, records []events.Record, runs []events.Changes) Records {
	kept := Records{}
	keep := func(offset int64) *Record {
		if kept[offset] == nil {
			i, _ := slices.BinarySearchFunc(records, offset, compareOffset)
			kept[offset] = &Record{Letter: deadletter.New(p, records[i], ""), StopAt: offset}
		}
		return kept[offset]
	}
	for _, changes := range runs {
		for _, row := range changes.Unlocated {
			keep(changes.Offsets[row]).relocated = true
		}
		for _, cell := range changes.Unchanged {
			record := keep(changes.Offsets[cell.Row])
			if cell.Moved && cell.Row > 0 {
				record.StopAt = keep(changes.Offsets[cell.Row-1]).Offset
			}
		}
	}
	return kept
}

func compareOffset(record events.Record, offset int64) int { return cmp.Compare(record.Offset, offset) }

// Unfilled is a row that was not written, because any value in its gap would be made up.
type Unfilled struct {
	Record *Record
	Cause  error
	// IsLast says that no later row of the buffer has the same key.
	IsLast bool
	// DeletesNothing says that the change is a delete, or a soft delete, of a row that the table does not have.
	DeletesNothing bool
}

// Buffer is one table's rows on their way to its writer. The zero value is empty.
type Buffer struct {
	batches []rows.Batch
	// gaps and unlocated are in row order.
	gaps      []gap
	unlocated []unlocatedDelete
	size      int64
}

// Add appends a run of rows. A run without rows still carries the schema.
func (b *Buffer) Add(changes events.Changes, records Records) {
	batch := int32(len(b.batches))
	b.batches = append(b.batches, changes.Batch)
	b.size += changes.Batch.Size()
	for i, cell := range changes.Unchanged {
		record := records[changes.Offsets[cell.Row]]
		b.gaps = append(b.gaps, gap{Cell: cell, at: rows.Ref{Batch: batch, Row: cell.Row}, record: record})
		b.size += gapBytes
		if isFirstOfRow(changes.Unchanged, i) {
			b.size += record.Size()
		}
	}
	for _, row := range changes.Unlocated {
		record := records[changes.Offsets[row]]
		at := rows.Ref{Batch: batch, Row: row}
		b.unlocated = append(b.unlocated, unlocatedDelete{at: at, sourceKey: changes.SourceKey, record: record})
		b.size += gapBytes + record.Size()
	}
}

func isFirstOfRow(cells []events.Cell, i int) bool { return i == 0 || cells[i-1].Row != cells[i].Row }

// Size returns the memory that the buffer takes.
func (b *Buffer) Size() int64 { return b.size }

// IsEmpty reports whether nothing was added.
func (b *Buffer) IsEmpty() bool { return len(b.batches) == 0 }

// HasGaps reports whether Write will look values up, which takes memory beyond Size.
func (b *Buffer) HasGaps() bool { return len(b.gaps) > 0 }

// NeedsScan reports whether Write will scan the table, and so sees only its committed rows.
func (b *Buffer) NeedsScan() bool { return len(b.unlocated) > 0 }

// NullsFor returns how many nulls the rows get when this many columns are added to their schema.
func (b *Buffer) NullsFor(columns int) int {
	nulls := 0
	for i := range b.batches {
		nulls += columns * b.batches[i].LongestColumn()
	}
	return nulls
}

// Reserve adds to Size the memory that the rows will take when they are written.
func (b *Buffer) Reserve(bytes int64) { b.size += bytes }

// KeySet holds keys of one table.
type KeySet map[lake.KeyHash]bool

// Target is where a buffer is written.
type Target struct {
	Writer lake.Writer
	// Schema is the newest of the rows' schemas.
	Schema *rows.Schema
	// Committed is a second handle on the table, which is scanned to locate rows. It is nil if the Writer has truncated
	// the table. The Writer must have no uncommitted rows if the buffer NeedsScan.
	Committed lake.Table
	// StaleKeys holds the keys whose stored rows lack a change that an earlier Write left out. No gap is filled from
	// those rows. Write keeps the set up to date.
	StaleKeys KeySet
	// PieceBytes is how many bytes of filled rows are written at a time, and OpenBytes how much memory the Writer's
	// open files may keep in between.
	PieceBytes, OpenBytes int64
}

// Write completes the rows and writes them. It returns the rows that it had to leave out. Write changes the buffer,
// which must not be used again.
func (b *Buffer) Write(ctx context.Context, to Target) ([]Unfilled, error) {
	b.conform(to.Schema)
	absent, err := b.locate(ctx, to.Committed)
	if err != nil {
		return nil, err
	}
	if !b.HasGaps() && len(absent) == 0 && len(to.StaleKeys) == 0 {
		return nil, to.Writer.Write(ctx, b.batches)
	}
	unfilled, err := b.writeFilled(ctx, to, absent)
	return append(unfilled, b.absentRows(absent)...), err
}

// DryWrite shows the Writer the schema but no row. With checkGaps, it also returns what Write would leave out.
func (b *Buffer) DryWrite(ctx context.Context, to Target, checkGaps bool) ([]Unfilled, error) {
	b.conform(to.Schema)
	noRows := rows.Gather(b.batches, nil)
	if err := to.Writer.Write(ctx, []rows.Batch{noRows}); err != nil {
		return nil, err
	}
	if !checkGaps || !b.HasGaps() || b.NeedsScan() {
		return nil, nil
	}
	to.Writer = discardingWriter{to.Writer}
	return b.writeFilled(ctx, to, nil)
}

func (b *Buffer) conform(schema *rows.Schema) {
	for i := range b.batches {
		b.batches[i] = rows.Conform(b.batches[i], schema)
	}
}

// discardingWriter drops the rows that it is given.
type discardingWriter struct{ lake.Writer }

func (discardingWriter) Write(context.Context, []rows.Batch) error { return nil }
