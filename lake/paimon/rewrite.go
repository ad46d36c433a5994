package paimon

import (
	"context"

	"lakefeed/lake/datafile"
)

// rowGroupBytes is the memory in which a rewrite collects a row group.
const rowGroupBytes = 8 << 20

// bufferedFile is an open file that takes records in small batches.
type bufferedFile struct {
	*openFile
	group datafile.RowGroupBuffer
}

func (f *folder) createBuffered(ctx context.Context, spec fileSpec) (*bufferedFile, error) {
	file, err := f.createFile(ctx, spec)
	if err != nil {
		return nil, err
	}
	group := datafile.RowGroupBuffer{Limit: rowGroupBytes, Write: file.writeRecords}
	return &bufferedFile{openFile: file, group: group}, nil
}

func (f *bufferedFile) flushAndFinish() error {
	defer f.Abort()
	if err := f.group.Flush(); err != nil {
		return err
	}
	return f.Finish()
}

// writeMerged merges files into new ones, and starts another whenever one reaches fileBytes. After an error it still
// returns the files that may have been stored.
func (r reader) writeMerged(
	ctx context.Context, files []*entry, mode deleteMode, spec fileSpec, fileBytes int64,
) (outputs []*entry, err error) {
	var file *bufferedFile
	defer func() {
		if file != nil {
			file.Abort()
		}
	}()
	for records, err := range prefetch(r.merged(ctx, files, r.current.recordsOf(r.current.stored), mode)) {
		if err != nil {
			return outputs, err
		}
		if file == nil {
			file, err = r.createBuffered(ctx, spec)
			if err != nil {
				return outputs, err
			}
			// An append table's records have no sequence numbers, so the file takes the range of the inputs. For a
			// keyed table, openFile.describe replaces this range.
			file.entry.File.MinSequence = minSequence(files)
			file.entry.File.MaxSequence = maxSequence(files)
			outputs = append(outputs, file.entry)
		}
		if err := file.group.Add(records); err != nil {
			return outputs, err
		}
		if file.Size() >= fileBytes {
			if err := file.flushAndFinish(); err != nil {
				return outputs, err
			}
			file = nil
		}
	}
	if file == nil {
		return outputs, nil
	}
	return outputs, file.flushAndFinish()
}

// copyWithSequence writes a pending file again, with one new sequence number for all its records.
// It returns the copy's entry if that may have been stored, also after an error.
func (w *writer) copyWithSequence(ctx context.Context, e *entry, sequence int64) (*entry, error) {
	file, err := w.table.createBuffered(ctx, w.spec(e.bucketID(), noChangelog))
	if err != nil {
		return nil, err
	}
	defer file.Abort()
	for b, err := range w.reader().concatenated(ctx, []*entry{e}, w.schema.recordsOf(w.schema.stored)) {
		if err != nil {
			return nil, err
		}
		b.Columns[0] = sequenceColumn(sequence, b.Len)
		if err := file.group.Add(b); err != nil {
			return nil, err
		}
	}
	return file.entry, file.flushAndFinish()
}
