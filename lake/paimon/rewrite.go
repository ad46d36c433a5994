package paimon

import (
	"context"

	"lakefeed/formats/rows"
)

// rowGroupBytes is the memory in which a rewrite collects a row group.
const rowGroupBytes = 8 << 20

// writeMerged merges files into ones that end at fileBytes. After an error it still returns what may have been stored.
func (r reader) writeMerged(ctx context.Context, files []*entry, mode deletes, spec fileSpec, fileBytes int64) (outputs []*entry, err error) {
	var file *openFile
	var group rowGroup
	defer func() {
		if file != nil {
			file.abort()
		}
	}()
	for b, err := range ahead(r.merged(ctx, files, r.current.recordsOf(r.current.stored), mode)) {
		if err == nil && file == nil {
			if file, err = r.createFile(ctx, spec); err == nil {
				// These stand in an append table, whose records have no numbers of their own.
				file.entry.File.MinSequence, file.entry.File.MaxSequence = firstSequence(files), lastSequence(files)
				outputs = append(outputs, file.entry)
			}
		}
		if err == nil {
			err = group.add(file, b)
		}
		if err == nil && file.parquet.Size() >= fileBytes {
			err, file = group.finish(file), nil
		}
		if err != nil {
			return outputs, err
		}
	}
	if file != nil {
		err = group.finish(file)
	}
	return outputs, err
}

// rowGroup collects records until they are worth writing.
type rowGroup struct {
	records []rows.Batch
	size    int64
}

func (g *rowGroup) add(to *openFile, b rows.Batch) error {
	if g.records, g.size = append(g.records, b), g.size+b.Size(); g.size < rowGroupBytes {
		return nil
	}
	return g.flush(to)
}

func (g *rowGroup) flush(to *openFile) error {
	records := g.records
	*g = rowGroup{}
	return to.write(records...)
}

func (g *rowGroup) finish(file *openFile) error {
	defer file.abort()
	if err := g.flush(file); err != nil {
		return err
	}
	return file.finish()
}

// copyWithSequence writes a pending file again, with one new sequence number for all its records.
func (w *writer) copyWithSequence(ctx context.Context, e *entry, sequence int64) (*entry, error) {
	file, err := w.table.createFile(ctx, w.spec(e.place(), noChangelog))
	if err != nil {
		return nil, err
	}
	defer file.abort()
	var group rowGroup
	for b, err := range w.reader().concatenated(ctx, []*entry{e}, w.schema.recordsOf(w.schema.stored)) {
		if err != nil {
			return nil, err
		}
		b.Columns[0] = sequenceColumn(sequence, b.Len)
		if err := group.add(file, b); err != nil {
			return nil, err
		}
	}
	return file.entry, group.finish(file)
}
