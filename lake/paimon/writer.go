package paimon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
)

// entryBytes is roughly the memory of a manifest entry, and columnBytes what each column adds.
const (
	entryBytes  = 600
	columnBytes = 64
)

// writer implements lake.Writer. Rows go to level-0 files at once. The commit rewrites those files with higher sequence
// numbers if other writers have added records meanwhile.
type writer struct {
	table  *Table
	layout lake.Layout
	// schema is the schema that rows are written in. given is the caller's schema that useSchema last matched it to.
	schema *schema
	given  *rows.Schema
	// unpublished are the schemas that this writer has made, oldest first, and that are not known to be stored.
	unpublished []*schema
	settings
	// sequence is the highest sequence number that this writer has used or seen.
	sequence int64
	pending  pending
	// inLookup is set while LookupEach runs, whose visitor may write.
	inLookup bool

	maintenanceState
}

// pending is the work since the last commit.
type pending struct {
	// began is when the first rows came, or zero.
	began    time.Time
	truncate bool
	// cleared holds the partitions whose committed files the commit removes.
	cleared lake.PartitionSet

	// open has an append table's unfinished files.
	open datafile.OpenFiles[bucketID, *openFile]
	// flush is writing a primary-key table's files, or is nil.
	flush *flush
	// additions are the finished files, oldest first in each bucket.
	additions
	// join is merging some of the data files, or is nil. joined are the data files that earlier joins made.
	join   *join
	joined []*entry
	// moves is for a table whose keys can change their partition.
	moves keyMoves

	// stored has every data and changelog file that was stored for this commit.
	stored datafile.Unpublished
	// mayBeListed is set once an attempt to commit the files has an unknown outcome.
	mayBeListed bool
}

// additions are new files.
type additions struct{ data, changelog []*entry }

func (a *additions) add(more additions) {
	a.data = append(a.data, more.data...)
	a.changelog = append(a.changelog, more.changelog...)
}

// all returns one entry for each stored file. A changelog-only run is in both lists, and is returned once.
func (a *additions) all() []*entry {
	return append(slices.DeleteFunc(slices.Clone(a.data), isChangelogOnly), a.changelog...)
}

// NewWriter implements lake.Table.
func (t *Table) NewWriter(ctx context.Context, layout lake.Layout) (lake.Writer, error) {
	w, err := t.newWriter(ctx, layout)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (t *Table) newWriter(ctx context.Context, layout lake.Layout) (*writer, error) {
	if err := t.Accepts(ctx, layout); err != nil {
		return nil, err
	}
	w := &writer{table: t, layout: layout, schema: t.latestSchema}
	if w.schema != nil {
		w.settings, _ = w.schema.settings() // Accepts has checked them
	}
	return w, nil
}

func (w *writer) reader() reader { return reader{w.table.folder, w.schema, w.unpublished} }

// Write implements lake.Writer.
func (w *writer) Write(ctx context.Context, batches []rows.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	return w.table.explain(ctx, w.write(ctx, batches))
}

func (w *writer) write(ctx context.Context, given []rows.Batch) error {
	if err := w.useSchema(given[0].Schema); err != nil {
		return err
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	s, router := w.schema, &w.table.router
	batches := make([]rows.Batch, len(given))
	partitions := make([][]uint32, len(given))
	for i := range given {
		batch, err := s.toStored(given[i])
		if err != nil {
			return err
		}
		batches[i] = batch
		partitions[i] = router.route(s, &batch)
		if s.keysMove() {
			w.pending.moves.add(&batch, partitions[i])
		}
	}
	groups := router.split(s, int32(w.buckets), batches, partitions)
	if !s.keyed() {
		return w.appendRows(ctx, batches, groups)
	}
	return w.startFlush(ctx, batches, groups)
}

// toStored converts a caller's rows to the stored schema, and refuses a value that its column cannot hold.
func (s *schema) toStored(given rows.Batch) (rows.Batch, error) {
	batch, err := convertTypes(given, s.stored)
	if err != nil {
		return rows.Batch{}, err
	}
	for _, err := range s.encoding().Misfits(batch) {
		return rows.Batch{}, fmt.Errorf("%w; give the column a wider type with Paimon", err)
	}
	return batch, nil
}

// useSchema makes a caller's schema the one that rows are written in. A file has only one schema, so a change of schema
// finishes the open files.
func (w *writer) useSchema(given *rows.Schema) error {
	if given == w.given {
		return nil
	}
	next, err := evolve(w.schema, given, w.layout)
	if err != nil {
		return err
	}
	if next != w.schema {
		w.settings, err = next.settings()
		if err != nil {
			return err
		}
		if err := w.Shrink(0); err != nil {
			return err
		}
		w.schema = next
		w.unpublished = append(w.unpublished, next)
	}
	w.given = given
	return nil
}

// begin does nothing except before the first rows of a commit. Then it learns the highest stored sequence number, and
// may start a compaction.
func (w *writer) begin(ctx context.Context) error {
	if !w.pending.began.IsZero() {
		return nil
	}
	if err := w.table.refreshFiles(ctx); err != nil {
		return err
	}
	for _, files := range w.table.files.buckets {
		w.sequence = max(w.sequence, maxSequence(files))
	}
	w.pending.began = time.Now()
	if w.compactsInBackground() {
		w.startCompaction(ctx)
	}
	return nil
}

// spec describes a new pending file.
func (w *writer) spec(at bucketID, changelog changelogMode) fileSpec {
	return fileSpec{
		schema:      w.schema,
		at:          at,
		buckets:     w.buckets,
		source:      fromAppend,
		changelog:   changelog,
		unpublished: &w.pending.stored,
	}
}

// Shrink implements lake.Writer.
func (w *writer) Shrink(memory int64) error {
	if f := w.pending.flush; f != nil && f.memory > memory {
		return w.awaitFlush()
	}
	return w.pending.open.Shrink(memory)
}

// Usage implements lake.Writer.
func (w *writer) Usage() (usage lake.Usage) {
	p := &w.pending
	usage.Open, usage.Written = p.open.Usage()
	if p.flush != nil {
		usage.Open += p.flush.memory
	}
	usage.Written += totalSize(p.data)
	usage.Pending = p.moves.memory()
	if len(p.data) > 0 {
		usage.Pending += int64(len(p.data)) * (entryBytes + columnBytes*int64(len(w.schema.Fields)))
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
	w.stopCompaction()
	w.stopJoin()
	_ = w.awaitFlush() // its files go with the rest
	w.pending.open.Abort()
	if !w.pending.mayBeListed {
		w.pending.stored.Delete()
	}
	w.pending = pending{}
}
