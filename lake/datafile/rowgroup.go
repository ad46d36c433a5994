package datafile

import "lakefeed/formats/rows"

// RowGroupBuffer collects the small batches of a merge or a copy until they are worth a row group.
type RowGroupBuffer struct {
	// Limit is the memory at which the collected batches are written.
	Limit int64
	// Write takes one row group, and may keep the slice.
	Write func([]rows.Batch) error

	batches []rows.Batch
	size    int64
}

// Add collects a batch, and writes a row group if that reaches the limit.
func (b *RowGroupBuffer) Add(batch rows.Batch) error {
	b.batches = append(b.batches, batch)
	b.size += batch.Size()
	if b.size < b.Limit {
		return nil
	}
	return b.Flush()
}

// Flush writes what is collected, if anything.
func (b *RowGroupBuffer) Flush() error {
	if len(b.batches) == 0 {
		return nil
	}
	batches := b.batches
	b.batches = nil
	b.size = 0
	return b.Write(batches)
}
