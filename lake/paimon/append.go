package paimon

import (
	"context"

	"lakefeed/formats/rows"
)

// appendRows adds a row group to the open file of each partition of an append table. byBucket says which rows go where.
func (w *writer) appendRows(ctx context.Context, batches []rows.Batch, byBucket map[bucketID][]rows.Ref) error {
	for _, at := range sortedBuckets(byBucket) {
		file, err := w.pending.open.Get(at, func() (*openFile, error) { return w.createAppendFile(ctx, at) })
		if err != nil {
			return err
		}
		rowGroup := batches
		if len(byBucket) > 1 {
			rowGroup = []rows.Batch{rows.Gather(batches, byBucket[at])}
		}
		// Readers order an append table's files by their sequence numbers.
		w.sequence += int64(len(byBucket[at]))
		file.entry.File.MaxSequence = w.sequence
		if err := file.writeRecords(rowGroup); err != nil {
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
