package paimon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// entryBytes is roughly the memory of a manifest entry, and columnBytes what each column adds.
const (
	entryBytes  = 600
	columnBytes = 64
)

// writer implements lake.Writer. Rows go to level-0 files at once, and the
// commit fits those to whatever other writers have added meanwhile.
type writer struct {
	table  *Table
	layout lake.Layout
	// schema is the one that rows are written in, and given the caller's form of it.
	schema *schema
	given  *rows.Schema
	// unpublished are the schemas up to that one which are not known to be stored.
	unpublished []*schema
	settings
	// sequence is the highest number that this writer has used or seen.
	sequence int64
	pending  pending
	// searching is set during a look-up.
	searching bool

	maintenanceState
}

// pending is the work since the last commit.
type pending struct {
	began    time.Time
	truncate bool
	// cleared holds the partitions whose committed files the commit removes.
	cleared lake.PartitionSet
	// open has an append table's unfinished files.
	open map[place]*openFile
	// flush is a primary-key table's files that are still being written.
	flush *flush
	additions
	// join is merging some of the data files, and joined are those that earlier ones made.
	join   *join
	joined []*entry
	// moves is for a table whose keys can change their partition.
	moves   []keyChanges
	applied bool
	deletes additions
	// mayBeListed is set once an attempt to commit the files has an unknown outcome.
	mayBeListed bool
}

// additions are new files.
type additions struct{ data, changelog []*entry }

func (a *additions) add(more additions) {
	a.data, a.changelog = append(a.data, more.data...), append(a.changelog, more.changelog...)
}

func (a *additions) all() []*entry {
	return append(slices.DeleteFunc(slices.Clone(a.data), standsIn), a.changelog...)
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
	w := &writer{table: t, layout: layout, schema: t.latest}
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

func (w *writer) write(ctx context.Context, given []rows.Batch) (err error) {
	if err := w.useSchema(given[0].Schema); err != nil {
		return err
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	s, router := w.schema, &w.table.router
	batches, partitions := make([]rows.Batch, len(given)), make([][]uint32, len(given))
	for i := range given {
		if batches[i], err = recast(given[i], s.stored); err != nil {
			return err
		}
		for _, err := range s.encoding().Misfits(batches[i]) {
			return fmt.Errorf("%w; give the column a wider type with Paimon", err)
		}
		if partitions[i] = router.route(s, &batches[i]); s.keysMove() {
			w.pending.moves = append(w.pending.moves, newKeyChanges(&batches[i], partitions[i]))
		}
	}
	groups := router.split(s, int32(w.buckets), batches, partitions)
	if !s.keyed() {
		return w.appendRows(ctx, batches, groups)
	}
	return w.startFlush(ctx, batches, groups)
}

// useSchema makes a caller's schema the one that rows are written in. A file has one schema.
func (w *writer) useSchema(given *rows.Schema) error {
	if given == w.given {
		return nil
	}
	next, err := evolve(w.schema, given, w.layout)
	if err != nil {
		return err
	}
	if next != w.schema {
		if w.settings, err = next.settings(); err != nil {
			return err
		}
		if err := w.Shrink(0); err != nil {
			return err
		}
		w.schema, w.unpublished = next, append(w.unpublished, next)
	}
	w.given = given
	return nil
}

// begin readies the first rows after a commit.
func (w *writer) begin(ctx context.Context) error {
	if !w.pending.began.IsZero() {
		return nil
	}
	if err := w.table.followFiles(ctx); err != nil {
		return err
	}
	for _, files := range w.table.files.places {
		w.sequence = max(w.sequence, lastSequence(files))
	}
	w.pending.began = time.Now()
	if w.inBackground() {
		w.startCompaction(ctx)
	}
	return nil
}

func (w *writer) spec(at place, changelog changelogMode) fileSpec {
	return fileSpec{schema: w.schema, at: at, buckets: w.buckets, source: fromAppend, changelog: changelog}
}

// Usage implements lake.Writer.
func (w *writer) Usage() (usage lake.Usage) {
	if f := w.pending.flush; f != nil {
		usage.Open = f.memory
	}
	for _, f := range w.pending.open {
		usage.Open, usage.Written = usage.Open+f.memory(), usage.Written+f.parquet.Size()
	}
	if files := len(w.pending.data); files > 0 {
		usage.Pending = int64(files) * (entryBytes + columnBytes*int64(len(w.schema.Fields)))
		usage.Written += totalSize(w.pending.data)
	}
	for i := range w.pending.moves {
		usage.Pending += w.pending.moves[i].size()
	}
	if keys := w.table.keys; keys != nil {
		usage.IndexKeys, usage.IndexBytes = keys.index.Len(), keys.index.Bytes()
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
	for _, f := range w.pending.open {
		f.abort()
	}
	if !w.pending.mayBeListed {
		w.table.removeFiles(w.schema, w.pending.all())
	}
	w.pending = pending{}
}
