package iceberg

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// Write implements lake.Writer.
func (w *writer) Write(ctx context.Context, batches []rows.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	return w.table.wrap(w.write(ctx, batches))
}

func (w *writer) write(ctx context.Context, batches []rows.Batch) error {
	if err := w.useSchema(batches[0].Schema); err != nil {
		return err
	}
	if w.base == nil && w.draft == nil {
		if err := w.placeNewTable(ctx); err != nil {
			return err
		}
	}
	if len(w.schema.Key) == 0 {
		return w.appendRows(ctx, batches)
	}
	if w.layout.DistinctKeys && w.pending.truncate && !w.pending.keysMayRepeat {
		hasOps := func(b rows.Batch) bool { return b.Ops != nil }
		if !slices.ContainsFunc(batches, hasOps) {
			// The rows are promised to replace none, so they need no index.
			return w.appendRows(ctx, batches)
		}
		if err := w.readBackKeys(ctx); err != nil {
			return err
		}
	}
	return w.upsertRows(ctx, batches)
}

// appendRows writes every row.
func (w *writer) appendRows(ctx context.Context, batches []rows.Batch) error {
	if w.spec.NumFields() == 0 {
		return w.writeUnpartitioned(ctx, batches, nil)
	}
	return w.writePartitioned(ctx, batches, lake.AllRows(batches), nil)
}

// upsertRows writes the last row of each key, unless that is a delete, and notes the change to each key.
func (w *writer) upsertRows(ctx context.Context, batches []rows.Batch) error {
	collapsed := lake.Collapse(batches)
	puts := collapsed.Puts
	// The puts come first, and get their locations as they are written. The deletes keep none.
	changes := make([]keys.Entry, len(puts)+len(collapsed.Deletes))
	for i, key := range collapsed.PutKeys {
		changes[i].Key = key
	}
	for i, key := range collapsed.Deletes {
		changes[len(puts)+i].Key = key
	}
	w.pending.keyChanges.Add(changes)

	if w.spec.NumFields() > 0 {
		return w.writePartitioned(ctx, batches, puts, changes[:len(puts)])
	}
	if len(puts) < lake.CountRows(batches) {
		batches = []rows.Batch{rows.Gather(batches, puts)}
	}
	return w.writeUnpartitioned(ctx, batches, changes[:len(puts)])
}

// writeUnpartitioned writes every row. entries is nil, or has an entry for each row, which is given its location.
func (w *writer) writeUnpartitioned(ctx context.Context, batches []rows.Batch, entries []keys.Entry) error {
	if lake.CountRows(batches) == 0 {
		return nil
	}
	at, err := w.writeRowGroup(ctx, &partitionRows{partition: partition{spec: w.spec.ID()}}, batches)
	if err != nil {
		return err
	}
	for i := range entries {
		entries[i].Location = at
		at.Row++
	}
	return nil
}

// writePartitioned writes the picked rows. entries is nil, or has an entry for each pick, which is given its location.
func (w *writer) writePartitioned(
	ctx context.Context, batches []rows.Batch, picks []rows.Ref, entries []keys.Entry,
) error {
	groups, err := splitByPartition(w.spec, batches, picks)
	if err != nil {
		return err
	}
	var inGroup []rows.Ref
	for _, group := range groups {
		inGroup = inGroup[:0]
		for _, pick := range group.picks {
			inGroup = append(inGroup, picks[pick])
		}
		at, err := w.writeRowGroup(ctx, group, []rows.Batch{rows.Gather(batches, inGroup)})
		if err != nil {
			return err
		}
		if entries == nil {
			continue
		}
		for _, pick := range group.picks {
			entries[pick].Location = at
			at.Row++
		}
	}
	return nil
}

// writeRowGroup adds rows to the partition's open file, and returns where the first one is.
func (w *writer) writeRowGroup(ctx context.Context, to *partitionRows, batches []rows.Batch) (keys.Location, error) {
	partitionKey := to.partition.key()
	f, err := w.pending.open.Get(partitionKey, func() (*openFile, error) { return w.createDataFile(ctx, to) })
	if err != nil {
		return keys.Location{}, err
	}
	first := keys.Location{File: f.number, Row: uint32(f.Rows())}
	if err := f.WriteRowGroup(batches); err != nil {
		return keys.Location{}, err
	}
	return first, w.pending.open.Roll(partitionKey, w.fileBytes)
}

func (w *writer) createDataFile(ctx context.Context, in *partitionRows) (*openFile, error) {
	var number uint32
	if len(w.schema.Key) > 0 {
		number = w.table.keys.newFileNumber()
	}
	spec := fileSpec{
		key:         w.newKey("data/"+in.folder, ".parquet"),
		content:     iceberg.EntryContentData,
		schema:      w.schema,
		partition:   in.partition,
		unpublished: w.pending.unpublished,
	}
	out, err := w.createFile(ctx, spec, func(entry iceberg.DataFile) {
		w.pending.finished = append(w.pending.finished, finishedFile{number: number, entry: entry})
	})
	if err != nil {
		return nil, err
	}
	return &openFile{Writer: out, number: number}, nil
}

// readBackKeys ends the promise of Layout.DistinctKeys. It reads the keys of the files written so far into the
// pending changes, so that later rows can replace the rows of those files.
func (w *writer) readBackKeys(ctx context.Context) error {
	if err := w.Shrink(0); err != nil {
		return err
	}
	keyColumns := w.schema.Project(w.schema.Key)
	for _, f := range w.pending.finished {
		at := keys.Location{File: f.number}
		for batch, err := range w.table.allRows(ctx, newFile(f.entry), keyColumns) {
			if err != nil {
				return err
			}
			changes := keys.NewEntries(lake.HashKeys(nil, &batch, w.schema.Key))
			for i := range changes {
				changes[i].Location = at
				at.Row++
			}
			w.pending.keyChanges.Add(changes)
		}
	}
	w.pending.keysMayRepeat = true
	return nil
}
