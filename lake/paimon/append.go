package paimon

import (
	"context"

	"lakefeed/formats/rows"
)

// appendRows adds a row group to the open file of each partition of an append table.
func (w *writer) appendRows(ctx context.Context, batches []rows.Batch, groups map[bucketID][]rows.Ref) error {
	for _, at := range sortedBuckets(groups) {
		file, err := w.pending.open.Get(at, func() (*openFile, error) { return w.createAppendFile(ctx, at) })
		if err != nil {
			return err
		}
		group := batches
		if len(groups) > 1 {
			group = []rows.Batch{rows.Gather(batches, groups[at])}
		}
		// Readers put an append table's files in the order of these numbers.
		w.sequence += int64(len(groups[at]))
		file.entry.File.MaxSequence = w.sequence
		if err := file.writeRecords(group); err != nil {
			return err
		}
		if err := w.pending.open.Roll(at, w.fileBytes); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) createAppendFile(ctx context.Context, at bucketID) (*openFile, error) {
	spec := w.spec(at, noChangelog)
	spec.onFinish = func(e *entry) { w.pending.data = append(w.pending.data, e) }
	file, err := w.table.createFile(ctx, spec)
	if err != nil {
		return nil, err
	}
	file.entry.File.MinSequence = w.sequence + 1
	return file, nil
}
