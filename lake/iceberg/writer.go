package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
	"lakefeed/lake/keys"
)

const (
	defaultFileBytes = 256 << 20
	// statisticsBytes is roughly the memory of one column's statistics in a manifest entry.
	statisticsBytes = 400
)

// writer implements lake.Writer. Rows go to data files at once. Which stored rows they
// replace is worked out at the commit, from the key index of the newest snapshot.
type writer struct {
	table  *Table
	layout lake.Layout
	// base is the metadata whose schema and spec the pending files build on.
	base table.Metadata
	// draft stands in for the base of a table that does not exist.
	draft *draft
	// home is where the pending files are. A commit is refused if the table has moved away from it.
	home   place
	schema *rows.Schema
	spec   *iceberg.PartitionSpec
	// fileBytes is the size at which a data file is finished.
	fileBytes int64
	// rowGroupBytes is how much of a file is in memory while it is copied.
	rowGroupBytes int64

	pending pending
	// mayBeListed is set once an attempt to commit the pending files has landed, or may have. Discard then keeps them.
	mayBeListed bool
	// offered is the metadata of the last attempt, and the next base if it landed.
	offered table.Metadata
}

// pending is the work since the last commit.
type pending struct {
	// name is a random part of each file's name, and filesNamed counts the names given out.
	name       string
	filesNamed int
	// began is when the first file was started.
	began    time.Time
	truncate bool
	// cleared holds the partitions whose committed files the commit removes.
	cleared lake.PartitionSet

	// open holds the open files by partition.key.
	open        datafile.OpenFiles[string, *openFile]
	finished    []finishedFile
	unpublished *datafile.Unpublished

	// keyChanges has each key's new row, or none for a delete.
	keyChanges *keys.Changes
	// replaced has the positions that keyChanges replace, by file number, as of the last commit attempt.
	replaced map[uint32][]uint32
	// keysMayRepeat is set once the promise of Layout.DistinctKeys has ended.
	keysMayRepeat bool
	// compaction is set instead of keyChanges when the files are copies.
	compaction *compaction
}

// openFile is a data file that takes the rows of one partition.
type openFile struct {
	*datafile.Writer
	// number is the file's number in the key index, or 0 in a table without a key.
	number uint32
}

// finishedFile is a data file that waits for the commit.
type finishedFile struct {
	number uint32
	entry  iceberg.DataFile
}

func newPending() pending {
	return pending{name: uuid.NewString(), unpublished: new(datafile.Unpublished), keyChanges: new(keys.Changes)}
}

// NewWriter implements lake.Table.
func (t *Table) NewWriter(ctx context.Context, layout lake.Layout) (lake.Writer, error) {
	if err := t.Accepts(ctx, layout); err != nil {
		return nil, err
	}
	return t.newWriter(layout), nil
}

func (t *Table) newWriter(layout lake.Layout) *writer {
	w := &writer{
		table:         t,
		layout:        layout,
		base:          t.head.metadata,
		home:          t.place,
		schema:        t.state.Schema,
		fileBytes:     defaultFileBytes,
		rowGroupBytes: rewriteRowGroupBytes,
		pending:       newPending(),
	}
	if w.base != nil {
		w.spec = new(w.base.PartitionSpec())
		w.fileBytes = int64(w.base.Properties().GetInt(table.WriteTargetFileSizeBytesKey, defaultFileBytes))
	}
	return w
}

// useSchema makes schema the one that rows are written in. A file has one schema, so a change finishes all
// open files.
func (w *writer) useSchema(schema *rows.Schema) error {
	if !schema.Equal(w.schema) {
		if err := w.Shrink(0); err != nil {
			return err
		}
	}
	w.schema = schema
	if len(schema.Key) > 0 {
		if err := w.table.useKey(schema.Key); err != nil {
			return err
		}
	}
	if w.spec == nil {
		spec, err := newSpec(w.layout.PartitionBy, toIcebergSchema(schema, nil))
		if err != nil {
			return err
		}
		w.spec = &spec
	}
	return nil
}

// placeNewTable settles where the files go, for a table that did not exist when the writer was made.
func (w *writer) placeNewTable(ctx context.Context) error {
	t := w.table
	if t.head.metadata == nil {
		err := w.reserve(ctx)
		if !errors.Is(err, ErrTaken) {
			return err
		}
		refreshErr := t.refresh(ctx)
		if refreshErr != nil || t.head.metadata == nil {
			return cmp.Or(refreshErr, fmt.Errorf("the catalog has the name for something that is not a table: %w", err))
		}
	}
	// Another writer has created the table meanwhile.
	w.home = t.place
	if err := w.checkBase(t.head.metadata); err != nil {
		return err
	}
	w.base = t.head.metadata
	return nil
}

// reserve asks the catalog for the draft of a new table.
func (w *writer) reserve(ctx context.Context) error {
	reserved, err := w.table.catalog.reserve(ctx, Shape{
		FormatVersion: w.formatVersion(),
		Schema:        toIcebergSchema(w.schema, nil),
		Spec:          w.spec,
		Properties: iceberg.Properties{
			table.MetadataDeleteAfterCommitEnabledKey: "true",
			table.ParquetCompressionKey:               "zstd",
			createdKey:                                "true",
		},
	})
	if err != nil {
		return err
	}
	w.draft = &reserved
	w.home = reserved.place
	w.table.place = reserved.place
	return nil
}

// Shrink implements lake.Writer.
func (w *writer) Shrink(memory int64) error { return w.pending.open.Shrink(memory) }

// finishOpenFiles gives every open file its manifest entry, and leaves storing it to uploads.
func (w *writer) finishOpenFiles(uploads *errgroup.Group) error {
	return w.pending.open.FinishAllIn(uploads)
}

// Usage implements lake.Writer.
func (w *writer) Usage() (usage lake.Usage) {
	usage.Open, usage.Written = w.pending.open.Usage()
	usage.Pending = w.pending.keyChanges.Memory()
	for _, f := range w.pending.finished {
		usage.Pending += statisticsBytes * int64(len(w.schema.Fields))
		usage.Written += f.entry.FileSizeBytes()
	}
	if w.table.keys != nil {
		size := w.table.keys.Size()
		usage.IndexKeys, usage.IndexBytes = size.Keys, size.Bytes
	}
	return usage
}

// Truncate implements lake.Writer.
func (w *writer) Truncate() {
	w.Discard()
	w.pending.truncate = true
}

// Discard implements lake.Writer.
func (w *writer) Discard() {
	w.pending.open.Abort()
	if !w.mayBeListed {
		w.pending.unpublished.Delete()
	}
	w.pending = newPending()
}
