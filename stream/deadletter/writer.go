package deadletter

import (
	"cmp"
	"context"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Writer changes a dead-letter table, for one goroutine at a time. After an error only Close may be called.
//
// Letters are committed before the tables, so after a crash some are met again, and the table's key makes those
// replace themselves. Offsets could not do that: which records fail can depend on the order in which partitions
// shaped a schema, so a record may fail only the second time.
type Writer struct {
	writer lake.Writer
	schema *rows.Schema
}

// Open returns a writer of a dead-letter table. If the table does not exist, the first letter creates it.
func Open(ctx context.Context, table lake.Table, deletes lake.DeleteMode) (*Writer, error) {
	stored, err := load(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := table.Repair(ctx); err != nil {
		return nil, err
	}
	writer, err := table.NewWriter(ctx, lake.Layout{Deletes: deletes})
	if err != nil {
		return nil, err
	}
	return &Writer{writer: writer, schema: cmp.Or(stored, schema)}, nil
}

// Store commits letters to the table.
func (w *Writer) Store(ctx context.Context, letters []Letter) error {
	return w.commit(ctx, letters, rows.Put)
}

// Remove deletes letters from the table.
func (w *Writer) Remove(ctx context.Context, letters []Letter) error {
	return w.commit(ctx, letters, rows.Delete)
}

func (w *Writer) commit(ctx context.Context, letters []Letter, op rows.Op) error {
	if len(letters) == 0 {
		return nil
	}
	batch := toBatch(letters)
	batch.Ops = slices.Repeat([]rows.Op{op}, batch.Len)
	if err := w.writer.Write(ctx, []rows.Batch{rows.Conform(batch, w.schema)}); err != nil {
		return err
	}
	// The table has no offsets, and only a reset may commit to a table that seems to have lost them.
	move := checkpoint.NewMove(nil, nil)
	move.Reset = true
	return w.writer.Commit(ctx, move)
}

// Close ends the writer.
func (w *Writer) Close() { w.writer.Discard() }
