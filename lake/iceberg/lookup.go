package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	keyindex "lakefeed/lake/keys"
)

// wantedRow is a row of a data file, and the key that asks for it.
type wantedRow struct {
	position int64
	key      int
}

// LookupEach implements lake.Writer.
func (w *writer) LookupEach(ctx context.Context, keys rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	wanted, err := w.locate(ctx, &keys)
	if err != nil {
		return w.table.wrap(w.table.asConflict(ctx, err))
	}
	for from, asked := range wanted {
		slices.SortFunc(asked, func(a, b wantedRow) int { return cmp.Compare(a.position, b.position) })
		if err := w.table.readRows(ctx, from, columns, asked, visit); err != nil {
			return fmt.Errorf("table %s: look up rows in %s: %w", w.table.name, from.path, w.table.asConflict(ctx, err))
		}
	}
	return nil
}

// locate finds each key's row, among the pending changes or else in the table.
func (w *writer) locate(ctx context.Context, keys *rows.Batch) (map[*file][]wantedRow, error) {
	if err := w.useSchema(keys.Schema); err != nil {
		return nil, err
	}
	index := w.table.keys
	hashes := lake.HashKeys(nil, keys, index.key)
	locations := make(map[lake.KeyHash]keyindex.Location, len(hashes))
	if w.pending.truncate {
		index.clear()
	} else {
		// The files of an older snapshot may have been rewritten and deleted since.
		if err := w.table.refresh(ctx); err != nil {
			return nil, err
		}
		if err := index.follow(ctx, w.table, w.schema); err != nil {
			return nil, err
		}
	}
	for _, key := range hashes {
		locations[key] = index.get(key)
	}
	needed := map[uint32]bool{}
	for _, changes := range w.pending.changes {
		for _, change := range changes {
			if _, asked := locations[change.Key]; asked {
				locations[change.Key], needed[change.File] = change.Location, true
			}
		}
	}

	var unfinished []string
	for key, f := range w.pending.open {
		if needed[f.id] {
			unfinished = append(unfinished, key)
		}
	}
	if err := w.finish(unfinished); err != nil {
		return nil, err
	}
	fileOf := w.filesByID()
	wanted := map[*file][]wantedRow{}
	for i, key := range hashes {
		if at := locations[key]; at.File != 0 {
			wanted[fileOf(at.File)] = append(wanted[fileOf(at.File)], wantedRow{int64(at.Row), i})
		}
	}
	return wanted, nil
}

// filesByID returns the file, committed or finished, behind an id of the key index.
func (w *writer) filesByID() func(id uint32) *file {
	finished := map[uint32]*file{}
	for _, f := range w.pending.finished {
		finished[f.id] = newFile(f.entry)
	}
	return func(id uint32) *file { return cmp.Or(finished[id], w.table.keys.data[id]) }
}

// readRows hands over the wanted rows, which are in order. It reads only their row groups.
func (t *Table) readRows(ctx context.Context, from *file, columns *rows.Schema, wanted []wantedRow, visit lake.Visit) error {
	reader, err := t.openParquet(ctx, from)
	if err != nil {
		return err
	}
	var end int64
	for group, count := range reader.RowGroups() {
		position := end
		end += count
		if len(wanted) == 0 || wanted[0].position >= end {
			continue
		}
		for batch, err := range reader.Read(columns, []int{group}) {
			if err != nil {
				return err
			}
			var picks []rows.Ref
			var askers []int
			for len(picks) < len(wanted) && wanted[len(picks)].position < position+int64(batch.Len) {
				askers = append(askers, wanted[len(picks)].key)
				picks = append(picks, rows.Ref{Row: int32(wanted[len(picks)].position - position)})
			}
			if len(picks) > 0 {
				if err := visit(rows.Gather([]rows.Batch{batch}, picks), askers); err != nil {
					return err
				}
			}
			wanted, position = wanted[len(picks):], position+int64(batch.Len)
			if len(wanted) == 0 || wanted[0].position >= end {
				break
			}
		}
	}
	return nil
}
