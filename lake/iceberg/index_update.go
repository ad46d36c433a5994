package iceberg

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// indexUpdate brings the key index to some files of the table's head. It reads only what has changed: nothing after
// our own commit, and the new files' keys after a compaction or another writer's commit.
type indexUpdate struct {
	table   *Table
	covered *coverage
	index   *keys.LiveIndex
	// columns are the key columns.
	columns *rows.Schema
	// indexLock guards index and covered.duplicates while several files are read at once.
	indexLock sync.Mutex
}

// follow makes the index and its coverage reflect exactly these files.
func (u *indexUpdate) follow(ctx context.Context, files *fileSet) error {
	c := u.covered
	c.pending = nil
	newDeletes, goneDeletes := u.followDeleteFiles(files.deletes)
	if u.table.descendsFrom(c.snapshot) {
		// The delete files that went were merged or applied, so no deleted row has come back.
		goneDeletes = nil
	}
	c.snapshot = 0
	if head := u.table.snapshot(); head != nil {
		c.snapshot = head.SnapshotID
	}

	kept, added, stale := u.followDataFiles(files.data, appliedTo(goneDeletes))
	deleted, err := u.table.readDeletes(ctx, newDeletes, kept)
	if err != nil {
		return err
	}
	for _, f := range c.data {
		stale += f.markEachDeleted(deleted[f.path])
	}
	if stale > 0 {
		c.dropStaleDuplicates()
		if err := u.index.MarkStale(ctx, stale); err != nil {
			return err
		}
	}
	return u.addFiles(ctx, added, files.deletes)
}

// followDeleteFiles puts the live delete files in the coverage. It returns the new ones, and those that have
// left the table.
func (u *indexUpdate) followDeleteFiles(live []*file) (added []*file, gone map[fileID]*file) {
	gone = u.covered.deletes
	u.covered.deletes = make(map[fileID]*file, len(live))
	for _, f := range live {
		if gone[f.fileID] == nil {
			added = append(added, f)
		}
		u.covered.deletes[f.fileID] = f
		delete(gone, f.fileID)
	}
	return added, gone
}

// appliedTo returns a test for the data files from which these delete files may remove rows.
func appliedTo(deletes map[fileID]*file) func(data *file) bool {
	targets := map[string]bool{}
	// A delete file without a single target applies to every data file up to its sequence number.
	upToSequence := int64(-1)
	for _, f := range deletes {
		if f.target != "" {
			targets[f.target] = true
		} else {
			upToSequence = max(upToSequence, f.sequence)
		}
	}
	return func(data *file) bool { return targets[data.path] || data.sequence <= upToSequence }
}

// followDataFiles drops the covered files that are not live, or that must be read again because their deleted rows
// may have come back. It returns the files that stay, those to be read, and how many entries it has made stale.
func (u *indexUpdate) followDataFiles(live []*file, readAgain func(*file) bool) (kept, added []*file, stale int64) {
	numbers := make(map[string]uint32, len(u.covered.data))
	before := u.covered.data
	for number, f := range before {
		numbers[f.path] = number
	}
	u.covered.data = make(map[uint32]*indexedFile, len(live))
	for _, f := range live {
		number := numbers[f.path]
		indexed := before[number]
		if indexed == nil || readAgain(f) {
			added = append(added, f)
			continue
		}
		// A file that this handle committed gets its manifest and sequence number only here.
		indexed.file = f
		u.covered.data[number] = indexed
		delete(before, number)
		kept = append(kept, f)
	}
	for _, f := range before {
		stale += f.liveRows()
	}
	return kept, added, stale
}

// addFiles reads the keys of data files into the index.
func (u *indexUpdate) addFiles(ctx context.Context, data, deletes []*file) error {
	deleted, err := u.table.readDeletes(ctx, deletes, data)
	if err != nil {
		return err
	}
	// Every file is covered before any is read, since the readers consult the coverage.
	numbers := make([]uint32, len(data))
	for i, f := range data {
		if err := f.checkReadable(); err != nil {
			return err
		}
		indexed := &indexedFile{file: f}
		indexed.markEachDeleted(deleted[f.path])
		numbers[i] = u.table.keys.newFileNumber()
		u.covered.data[numbers[i]] = indexed
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(requestsAtOnce, 2*runtime.GOMAXPROCS(0)))
	for _, number := range numbers {
		group.Go(func() error { return u.addFile(ctx, number) })
	}
	return group.Wait()
}

func (u *indexUpdate) addFile(ctx context.Context, number uint32) error {
	f := u.covered.data[number]
	at := keys.Location{File: number}
	var hashes []lake.KeyHash
	var entries []keys.Entry
	for batch, err := range u.table.allRows(ctx, f.file, u.columns) {
		if err != nil {
			return err
		}
		hashes = lake.HashKeys(hashes[:0], &batch, u.table.keys.key)
		entries = entries[:0]
		for _, key := range hashes {
			if !f.isDeleted(at.Row) {
				entries = append(entries, keys.Entry{Key: key, Location: at})
			}
			at.Row++
		}
		if err := u.addEntries(ctx, entries); err != nil {
			return err
		}
	}
	if int64(at.Row) != f.rows {
		return fmt.Errorf("%s has %d rows, and its manifest says %d", f.path, at.Row, f.rows)
	}
	return nil
}

func (u *indexUpdate) addEntries(ctx context.Context, entries []keys.Entry) error {
	u.indexLock.Lock()
	defer u.indexLock.Unlock()
	if err := u.index.Exchange(ctx, entries); err != nil {
		return err
	}
	for _, old := range entries {
		if old.File != 0 {
			u.covered.duplicates[old.Key] = append(u.covered.duplicates[old.Key], old.Location)
		}
	}
	return nil
}
