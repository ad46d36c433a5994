package iceberg

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// keyIndex knows the live row of each key, as of the files that it has seen.
// It is never stored: follow derives it from the table.
type keyIndex struct {
	key   []int
	index keys.Index
	// twins holds the further rows of keys that another engine wrote twice. A
	// change to such a key replaces all of its rows.
	twins map[lake.KeyHash][]keys.Location

	lastID  uint32
	data    map[uint32]*file
	deletes map[fileID]*file
	// snapshot is the one that the index stands at.
	snapshot int64
}

func newKeyIndex(key []int) *keyIndex {
	k := &keyIndex{key: key}
	k.clear()
	return k
}

// clear forgets every file. Ids are not reused, because pending files hold some.
func (k *keyIndex) clear() {
	k.index = keys.Index{}
	k.twins, k.data, k.deletes = map[lake.KeyHash][]keys.Location{}, map[uint32]*file{}, map[fileID]*file{}
}

func (k *keyIndex) newFileID() uint32 {
	k.lastID++
	return k.lastID
}

// get returns the location of a key's row, or the zero Location.
func (k *keyIndex) get(key lake.KeyHash) keys.Location {
	at := k.index.Get(key)
	if twins := k.twins[key]; at.File == 0 && len(twins) > 0 {
		return twins[0]
	}
	return at
}

// follow brings the index to the table's head, reading only what changed: after
// our own commit nothing, and after another engine's rewrite the new files' keys.
func (k *keyIndex) follow(ctx context.Context, t *Table, schema *rows.Schema) error {
	files, err := t.liveFiles(ctx)
	if err != nil {
		return err
	}
	return k.followFiles(ctx, t, schema, files)
}

// followFiles makes the index hold the keys of these files of the head, and no others.
func (k *keyIndex) followFiles(ctx context.Context, t *Table, schema *rows.Schema, files *fileSet) (err error) {
	defer func() {
		if err != nil {
			k.clear()
		}
	}()
	newDeletes, doubt := k.followDeletes(files.deletes)
	if t.descendsFrom(k.snapshot) {
		doubt = func(*file) bool { return false }
	}
	if k.snapshot = 0; t.snapshot() != nil {
		k.snapshot = t.snapshot().SnapshotID
	}

	unseen := make(map[string]*file, len(files.data))
	for _, f := range files.data {
		unseen[f.path] = f
	}
	var kept, added []*file
	before := len(k.data)
	for id, old := range k.data {
		if f := unseen[old.path]; f != nil && !doubt(f) {
			k.data[id], kept = f, append(kept, f)
			delete(unseen, f.path)
		} else {
			delete(k.data, id)
		}
	}
	deleted, err := t.readDeletes(ctx, newDeletes, kept)
	if err != nil {
		return err
	}
	if len(kept) < before || len(deleted) > 0 {
		k.sweep(deleted)
	}
	for _, f := range files.data {
		if unseen[f.path] != nil {
			added = append(added, f)
		}
	}
	return k.add(ctx, t, schema.Project(k.key), added, files.deletes)
}

// followDeletes records the live delete files. It returns the new ones, and a
// test for data files whose rows may have come back because a delete file went.
func (k *keyIndex) followDeletes(live []*file) (added []*file, doubt func(*file) bool) {
	gone := k.deletes
	k.deletes = make(map[fileID]*file, len(live))
	for _, f := range live {
		if gone[f.fileID] == nil {
			added = append(added, f)
		}
		k.deletes[f.fileID] = f
		delete(gone, f.fileID)
	}
	targets, upTo := map[string]bool{}, int64(-1)
	for _, f := range gone {
		if f.target != "" {
			targets[f.target] = true
		} else {
			upTo = max(upTo, f.sequence)
		}
	}
	return added, func(f *file) bool { return targets[f.path] || f.sequence <= upTo }
}

// sweep removes the keys whose file has left the index, or whose row is deleted.
func (k *keyIndex) sweep(deleted deletedRows) {
	gone := func(at keys.Location) bool {
		f := k.data[at.File]
		return f == nil || deleted[f.path] != nil && deleted[f.path].Contains(uint64(at.Row))
	}
	k.index.RemoveFunc(gone)
	for key, twins := range k.twins {
		if k.twins[key] = slices.DeleteFunc(twins, gone); len(k.twins[key]) == 0 {
			delete(k.twins, key)
		}
	}
}

// add reads the keys of data files into the index.
func (k *keyIndex) add(ctx context.Context, t *Table, keyColumns *rows.Schema, data, deletes []*file) error {
	deleted, err := t.readDeletes(ctx, deletes, data)
	if err != nil {
		return err
	}
	var indexLock sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(requestsAtOnce, 2*runtime.GOMAXPROCS(0)))
	for _, f := range data {
		at, dead := keys.Location{File: k.newFileID()}, deleted[f.path]
		k.data[at.File] = f
		group.Go(func() error {
			var hashes []lake.KeyHash
			var entries []keys.Entry
			for batch, err := range t.allRows(ctx, f, keyColumns) {
				if err != nil {
					return err
				}
				hashes, entries = lake.HashKeys(hashes[:0], &batch, k.key), entries[:0]
				for _, key := range hashes {
					if dead == nil || !dead.Contains(uint64(at.Row)) {
						entries = append(entries, keys.Entry{Key: key, Location: at})
					}
					at.Row++
				}
				indexLock.Lock()
				k.index.Exchange(entries)
				for _, old := range entries {
					if old.File != 0 {
						k.twins[old.Key] = append(k.twins[old.Key], old.Location)
					}
				}
				indexLock.Unlock()
			}
			return nil
		})
	}
	return group.Wait()
}

// apply enters the changes, and returns the rows that they replace, by file id
// and in order. It must be followed by undo or by confirm.
func (k *keyIndex) apply(changes [][]keys.Entry) map[uint32][]uint32 {
	replaced := map[uint32][]uint32{}
	for _, entries := range changes {
		k.index.Exchange(entries)
		for _, old := range entries {
			if old.File != 0 {
				replaced[old.File] = append(replaced[old.File], old.Row)
			}
			if len(k.twins) > 0 {
				for _, twin := range k.twins[old.Key] {
					replaced[twin.File] = append(replaced[twin.File], twin.Row)
				}
			}
		}
	}
	for id, positions := range replaced {
		slices.Sort(positions)
		replaced[id] = slices.Compact(positions)
	}
	return replaced
}

func (k *keyIndex) undo(changes [][]keys.Entry) {
	for _, entries := range slices.Backward(changes) {
		k.index.Undo(entries)
	}
}

// confirm records that applied changes were committed, so that follow does not
// take the commit's files for another writer's.
func (k *keyIndex) confirm(p *pending, edit *edit, sequence int64) {
	k.snapshot = edit.snapshotID
	for _, f := range p.finished {
		k.data[f.id] = newFile(f.entry)
	}
	for _, entry := range edit.added {
		if entry.ContentType() != iceberg.EntryContentData {
			f := newFile(entry)
			f.sequence = sequence
			k.deletes[f.fileID] = f
		}
	}
	for _, f := range edit.removed {
		delete(k.deletes, f.fileID)
	}
	for i := 0; i < len(p.changes) && len(k.twins) > 0; i++ {
		for _, change := range p.changes[i] {
			delete(k.twins, change.Key)
		}
	}
}

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	t.keys = nil
	return nil
}

// applyKeyChanges enters the pending changes in the key index, and returns the rows that they replace.
func (w *writer) applyKeyChanges(ctx context.Context) ([]removal, error) {
	if len(w.pending.changes) == 0 {
		return nil, nil
	}
	if w.pending.truncate {
		w.table.keys.clear()
	} else if len(w.pending.cleared) == 0 {
		if err := w.table.keys.follow(ctx, w.table, w.schema); err != nil {
			return nil, err
		}
	}
	w.pending.applied = true
	return w.removalsOf(w.table.keys.apply(w.pending.changes)), nil
}

// rollBackKeyChanges takes the pending changes out of the key index, unless they are confirmed.
func (w *writer) rollBackKeyChanges() {
	if w.pending.applied {
		w.table.keys.undo(w.pending.changes)
	}
	w.pending.applied = false
}

// confirmKeyChanges records that the applied changes were committed with this edit.
func (w *writer) confirmKeyChanges(edit *edit, sequence int64) {
	if w.pending.applied {
		w.table.keys.confirm(&w.pending, edit, sequence)
	}
	w.pending.applied = false
}
