package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
	"lakefeed/lake/keys"
)

// wantedInFile is the rows that a look-up asks of one data file.
type wantedInFile struct {
	from *file
	rows []keys.Wanted
}

// LookupEach implements lake.Writer.
func (w *writer) LookupEach(ctx context.Context, asked rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	t := w.table
	files, err := w.locate(ctx, &asked)
	if err != nil {
		return t.wrap(t.asConflict(ctx, err))
	}
	for _, wanted := range files {
		if err := t.readWanted(ctx, wanted, columns, visit); err != nil {
			return t.wrap(fmt.Errorf("look up rows in %s: %w", wanted.from.path, t.asConflict(ctx, err)))
		}
	}
	return nil
}

// locate finds each key's row, among the pending changes or else in the table.
// It finishes the open files that hold such a row, so that they can be read.
func (w *writer) locate(ctx context.Context, asked *rows.Batch) ([]wantedInFile, error) {
	if err := w.useSchema(asked.Schema); err != nil {
		return nil, err
	}
	if err := w.updateIndexForLookup(ctx); err != nil {
		return nil, err
	}
	index := w.table.keys
	entries := keys.NewEntries(lake.HashKeys(nil, asked, index.key))
	if err := index.Get(ctx, entries); err != nil {
		return nil, err
	}
	covered, _ := index.Coverage()
	covered.chooseAmongDuplicates(entries)
	w.pending.keyChanges.Overlay(entries)

	byNumber := map[uint32][]keys.Wanted{}
	for asker, e := range entries {
		if e.File != 0 {
			byNumber[e.File] = append(byNumber[e.File], keys.Wanted{Position: int64(e.Row), Asker: asker})
		}
	}
	err := w.pending.open.FinishFunc(func(f *openFile) bool { return byNumber[f.number] != nil })
	if err != nil {
		return nil, err
	}
	finished := w.pending.filesByNumber()
	var files []wantedInFile
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		from := finished[number]
		if from == nil {
			from = covered.file(number)
		}
		files = append(files, wantedInFile{from: from, rows: byNumber[number]})
	}
	return files, nil
}

func (w *writer) updateIndexForLookup(ctx context.Context) error {
	if w.pending.truncate {
		return w.table.keys.Reset(ctx)
	}
	// The files of an older snapshot may have been rewritten and deleted since.
	if err := w.table.refresh(ctx); err != nil {
		return err
	}
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	return w.updateIndex(ctx, files)
}

func (t *Table) readWanted(ctx context.Context, wanted wantedInFile, columns *rows.Schema, visit lake.Visit) error {
	reader, err := t.openToRead(ctx, wanted.from)
	if err != nil {
		return err
	}
	groups := keys.RowGroups{
		Rows: reader.RowGroups(),
		Read: func(group int) datafile.Batches { return reader.Read(columns, []int{group}) },
	}
	return keys.LookupAt(groups, wanted.rows, visit)
}
