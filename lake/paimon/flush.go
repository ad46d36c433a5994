package paimon

import (
	"context"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// minAsyncFlushBytes is the size of rows from which Write returns without waiting for their flush.
const minAsyncFlushBytes = 4 << 20

// flush writes rows of a primary-key table as one sorted file for each bucket.
type flush struct {
	folder *folder
	// spec describes every file. writeFile sets the bucket.
	spec fileSpec
	// changelogOnly are the buckets that get no data file; see join.go.
	changelogOnly map[bucketID]bool
	// sequence is the sequence number of all records. One number is enough, since a file has one record for each key.
	sequence int64
	// memory is the size of the rows, which are held until the flush is done.
	memory int64
	done   chan error
	// written are the files that may have been stored, also after an error. They are set when write returns.
	written additions
}

// newFlush returns a flush that takes the writer's next sequence number.
func (w *writer) newFlush(withChangelog bool) *flush {
	mode := noChangelog
	if withChangelog {
		mode = alsoChangelog
	}
	w.sequence++
	return &flush{
		folder: w.table.folder, spec: w.spec(bucketID{}, mode), sequence: w.sequence, done: make(chan error, 1),
	}
}

// startFlush waits for the previous flush, and starts writing the rows that groups assigns to each bucket. It also
// waits for the new flush if that is small.
func (w *writer) startFlush(ctx context.Context, batches []rows.Batch, groups map[bucketID][]rows.Ref) error {
	if err := w.awaitFlush(); err != nil {
		return err
	}
	if err := w.joinFullGroups(ctx); err != nil {
		return err
	}
	f := w.newFlush(w.changelog)
	f.changelogOnly = w.changelogOnlyBuckets()
	longest := &f.folder.maxMeanRowBytes
	for i := range batches {
		size := batches[i].Size()
		f.memory += size
		if batches[i].Len > 0 {
			longest.Store(max(longest.Load(), size/int64(batches[i].Len)))
		}
	}
	w.pending.flush = f
	go func() { f.done <- f.write(ctx, batches, groups) }()
	if f.memory < minAsyncFlushBytes {
		return w.awaitFlush()
	}
	return nil
}

// awaitFlush waits for the flush that is under way, if any, and adds its files to the pending ones.
func (w *writer) awaitFlush() error {
	f := w.pending.flush
	if f == nil {
		return nil
	}
	err := <-f.done
	w.pending.flush = nil
	w.pending.add(f.written)
	return err
}

// write stores the last row of each key, in one file for each bucket, and sets f.written.
func (f *flush) write(ctx context.Context, batches []rows.Batch, groups map[bucketID][]rows.Ref) error {
	sortKeys := make([][]lake.SortKey, len(batches))
	for i := range batches {
		keyColumns := columnsOf(&batches[i], f.spec.schema.sortKey)
		sortKeys[i] = lake.SortKeys(make([]lake.SortKey, 0, batches[i].Len), keyColumns)
	}
	buckets := sortedBuckets(groups)
	written := make([]additions, len(buckets))
	err := inParallel(len(buckets), func(i int) (err error) {
		picks := lake.LastOfEachKey(sortKeys, groups[buckets[i]])
		written[i], err = f.writeFile(ctx, buckets[i], batches, picks)
		return err
	})
	for _, files := range written {
		f.written.add(files)
	}
	return err
}

// writeFile writes the picked rows, which are in key order. It returns what may have been stored.
func (f *flush) writeFile(ctx context.Context, at bucketID, batches []rows.Batch, picks []rows.Ref) (additions, error) {
	spec := f.spec
	spec.at = at
	if f.changelogOnly[at] {
		spec.changelog = onlyChangelog
	}
	file, err := f.folder.createFile(ctx, spec)
	if err != nil {
		return additions{}, err
	}
	defer file.Abort()
	for group := range slices.Chunk(picks, rowGroupRows) {
		records := spec.schema.toRecords(rows.Gather(batches, group), f.sequence)
		if err := file.writeRecords([]rows.Batch{records}); err != nil {
			return additions{}, err
		}
	}
	err = file.Finish()
	return file.additions(), err
}
