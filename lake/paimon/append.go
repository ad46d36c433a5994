package paimon

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"lakefeed/formats/rows"
)

// maxOpenFiles bounds the descriptors and uploads of one table.
const maxOpenFiles = 256

// appendRows adds a row group to the open file of each partition of an append table.
func (w *writer) appendRows(ctx context.Context, batches []rows.Batch, groups map[place][]rows.Ref) (err error) {
	if w.pending.open == nil {
		w.pending.open = map[place]*openFile{}
	}
	for at, picks := range groups {
		file := w.pending.open[at]
		if file == nil {
			if len(w.pending.open) >= maxOpenFiles {
				if err := w.finishFiles(maxOpenFiles/2, w.Usage().Open); err != nil {
					return err
				}
			}
			if file, err = w.table.createFile(ctx, w.spec(at, noChangelog)); err != nil {
				return err
			}
			w.pending.open[at], file.entry.File.MinSequence = file, w.sequence+1
		}
		group := batches
		if len(groups) > 1 {
			group = []rows.Batch{rows.Gather(batches, picks)}
		}
		// Readers put an append table's files in the order of these numbers.
		w.sequence += int64(len(picks))
		file.entry.File.MaxSequence = w.sequence
		if err = file.write(group...); err == nil && file.parquet.Size() >= w.fileBytes {
			err = w.finish([]place{at})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *openFile) memory() int64 {
	return f.uploads[0].Buffered() + entryBytes*int64(len(f.schema.Fields))
}

// Shrink implements lake.Writer.
func (w *writer) Shrink(memory int64) error {
	if f := w.pending.flush; f != nil && f.memory > memory {
		return w.awaitFlush()
	}
	return w.finishFiles(maxOpenFiles, memory)
}

// finishFiles finishes the largest open files until the rest are within both limits.
func (w *writer) finishFiles(count int, memory int64) error {
	open := w.pending.open
	places := slices.SortedFunc(maps.Keys(open), func(a, b place) int { return cmp.Compare(open[a].parquet.Size(), open[b].parquet.Size()) })
	for ; count > 0 && len(places) > 0; count-- {
		if memory -= open[places[0]].memory(); memory < 0 {
			break
		}
		places = places[1:]
	}
	return w.finish(places)
}

func (w *writer) finish(places []place) error {
	files := make([]*openFile, len(places))
	for i, at := range places {
		files[i] = w.pending.open[at]
		w.pending.data = append(w.pending.data, files[i].entry)
		delete(w.pending.open, at)
	}
	return inParallel(len(files), func(i int) error { return files[i].finish() })
}
