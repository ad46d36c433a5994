package paimon

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// sequenceHeadroom is how far the numbers of renumbered files jump, so that the other writer's next commit does not
// overtake them again.
const sequenceHeadroom = 1 << 24

// raiseSequenceNumbers makes the pending records newer than the stored ones.
//
// In Paimon the highest sequence number wins, not the last commit. So if a bucket has a stored number that is not below
// all of its pending ones, its pending files are written again with higher numbers. removed holds the files that the
// commit removes. Those are whole buckets, and are ignored.
func (w *writer) raiseSequenceNumbers(ctx context.Context, removed []*entry) error {
	if !w.schema.keyed() {
		return nil
	}
	stored := w.table.files.buckets
	if len(removed) > 0 {
		stored = maps.Clone(stored)
		for _, e := range removed {
			delete(stored, e.bucketID())
		}
	}
	if err := w.checkBucketCounts(stored); err != nil {
		return err
	}
	for _, files := range stored {
		w.sequence = max(w.sequence, maxSequence(files))
	}

	pending := groupByBucket(w.pending.data)
	var outranked []int
	for i, e := range w.pending.data {
		if minSequence(pending[e.bucketID()]) <= maxSequence(stored[e.bucketID()]) {
			outranked = append(outranked, i)
		}
	}
	if len(outranked) == 0 {
		return nil
	}
	return w.renumberFiles(ctx, outranked)
}

// checkBucketCounts refuses to write to a partition whose files were divided among another number of buckets.
func (w *writer) checkBucketCounts(stored map[bucketID][]*entry) error {
	written := map[string]bool{}
	for _, e := range w.pending.data {
		written[e.bucketID().partition] = true
	}
	for at, files := range stored {
		// Where keys move, any partition may get a delete.
		if int64(files[0].Buckets) != w.buckets && (written[at.partition] || w.schema.keysMove()) {
			return fmt.Errorf("its option bucket is %d, and it has files in %d buckets; rescale it with Paimon first",
				w.buckets, files[0].Buckets)
		}
	}
	return nil
}

// renumberFiles replaces the pending data files at some positions by copies with new sequence numbers.
// It replaces all or none, since a bucket's files must keep their order.
func (w *writer) renumberFiles(ctx context.Context, positions []int) error {
	first := w.sequence + sequenceHeadroom
	w.sequence = first + int64(len(positions))
	copies := make([]*entry, len(positions))
	err := inParallel(len(positions), func(i int) (err error) {
		copies[i], err = w.copyWithSequence(ctx, w.pending.data[positions[i]], first+int64(i))
		return err
	})
	if err != nil {
		w.table.removeFiles(w.schema, slices.DeleteFunc(copies, func(e *entry) bool { return e == nil }))
		return err
	}

	originals := make([]*entry, len(positions))
	for i, position := range positions {
		originals[i] = w.pending.data[position]
		w.pending.data[position] = copies[i]
	}
	if !w.pending.mayBeListed {
		w.table.removeFiles(w.schema, originals)
	}
	return nil
}
