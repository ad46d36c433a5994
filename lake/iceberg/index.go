package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"lakefeed/lake/keys"
)

// keyIndex knows the data file and the position of each key's row, so that a change to a key can be written as a
// position delete. A Location's File is a number that this index gives to a data file.
type keyIndex struct {
	*keys.Tracker[*coverage]
	// key has the IDs of the key columns.
	key []int
	// lastNumber is the last file number given out. Emptying the index does not reset it, because pending files
	// keep their numbers.
	lastNumber uint32
}

func newKeyIndex(key []int, open keys.Opener) *keyIndex {
	return &keyIndex{Tracker: keys.NewTracker(open, newCoverage), key: key}
}

func (k *keyIndex) newFileNumber() uint32 {
	k.lastNumber++
	return k.lastNumber
}

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	if t.keys == nil {
		return nil
	}
	return t.keys.Close()
}

// useKey gives the table an index for these key columns. It loads nothing.
func (t *Table) useKey(key []int) error {
	if t.keys != nil && slices.Equal(t.keys.key, key) {
		return nil
	}
	err := t.closeIndex()
	t.keys = newKeyIndex(key, keys.OpenMemory)
	return err
}

// updateIndex makes the index hold the keys of these files of the head, and no others.
func (w *writer) updateIndex(ctx context.Context, files *fileSet) error {
	index := w.table.keys
	return index.Update(ctx, func(covered *coverage, live *keys.LiveIndex) error {
		update := indexUpdate{table: w.table, covered: covered, index: live, columns: w.schema.Project(index.key)}
		return update.follow(ctx, files)
	})
}

// updateIndexForCommit makes the index hold the committed rows that the pending changes may replace.
func (w *writer) updateIndexForCommit(ctx context.Context) error {
	if w.pending.truncate {
		return w.table.keys.Reset(ctx)
	}
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	if len(w.pending.cleared) > 0 {
		files = w.replaceableFiles(files)
	}
	return w.updateIndex(ctx, files)
}

// applyKeyChanges enters the pending changes in the key index, and returns the rows that they replace, in path
// order. confirmKeyChanges or rollBackKeyChanges must follow.
func (w *writer) applyKeyChanges(ctx context.Context) ([]removal, error) {
	p, index := &w.pending, w.table.keys
	if p.keyChanges.Empty() {
		if p.truncate {
			return nil, w.table.closeIndex()
		}
		return nil, nil
	}
	if err := w.updateIndexForCommit(ctx); err != nil {
		return nil, err
	}
	covered, _ := index.Coverage()
	covered.pending = p.filesByNumber()
	if err := index.Apply(ctx, p.keyChanges); err != nil {
		return nil, err
	}
	p.replaced = covered.replacedRows(p.keyChanges)
	var removals []removal
	for _, number := range slices.Sorted(maps.Keys(p.replaced)) {
		removals = append(removals, removal{from: covered.file(number), positions: p.replaced[number]})
	}
	return sortRemovals(removals), nil
}

// rollBackKeyChanges takes the pending changes out of the key index, unless they are confirmed.
func (w *writer) rollBackKeyChanges() {
	if w.table.keys != nil {
		w.table.keys.RollBack(w.pending.keyChanges)
	}
}

// confirmKeyChanges records that the applied changes were committed with this edit, so that the next update of the
// index does not take the commit's files for another writer's and read them.
func (w *writer) confirmKeyChanges(edit *edit, sequence int64) {
	p, index := &w.pending, w.table.keys
	if index == nil || !index.Confirm(p.keyChanges) {
		return
	}
	covered, _ := index.Coverage()
	covered.snapshot = edit.snapshotID
	covered.commitPending(p.keyChanges, p.replaced)
	for _, entry := range edit.added {
		if entry.ContentType() != iceberg.EntryContentData {
			f := newFile(entry)
			f.sequence = sequence
			covered.deletes[f.fileID] = f
		}
	}
	for _, f := range edit.removed {
		delete(covered.deletes, f.fileID)
	}
}

// filesByNumber returns the finished files by their numbers in the key index.
func (p *pending) filesByNumber() map[uint32]*file {
	files := make(map[uint32]*file, len(p.finished))
	for _, f := range p.finished {
		files[f.number] = newFile(f.entry)
	}
	return files
}
