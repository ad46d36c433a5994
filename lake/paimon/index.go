package paimon

import (
	"cmp"
	"context"
	"slices"

	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// keyIndex knows the partition of each key, as a Location whose File is the router's number for it. Only a table
// whose key does not decide the partition has one; see tombstones.go.
type keyIndex struct{ *keys.Tracker[*coverage] }

// coverage has the names of the data files that the index reflects. It implements keys.Coverage.
type coverage struct{ files map[string]bool }

func newCoverage() *coverage { return &coverage{files: map[string]bool{}} }

// IsStale implements keys.Coverage. Compaction moves no key to another partition. The index may keep a key that
// another writer has removed, which costs only a needless tombstone.
func (*coverage) IsStale(keys.Location) bool { return false }

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	if t.keys == nil {
		return nil
	}
	return t.keys.Close()
}

// markCovered adds files that this process has written to the coverage, so that they are never read for their keys. The
// added files hold only keys of the old files and of confirmed changes, so they are covered only if all the old files
// are. x may be nil.
func (x *keyIndex) markCovered(old, added []*entry) {
	if x == nil {
		return
	}
	covered, loaded := x.Coverage()
	if !loaded || slices.ContainsFunc(old, func(e *entry) bool { return !covered.files[e.File.Name] }) {
		return
	}
	for _, e := range added {
		covered.files[e.File.Name] = true
	}
}

// updateIndex brings the index to the table's files, or empties it if the writer truncates the table.
func (w *writer) updateIndex(ctx context.Context) error {
	t := w.table
	if t.keys == nil {
		t.keys = &keyIndex{keys.NewTracker(keys.OpenMemory, newCoverage)}
	}
	if w.pending.truncate {
		return t.keys.Reset(ctx)
	}
	return t.keys.Update(ctx, func(covered *coverage, index *keys.LiveIndex) error {
		live := make(map[string]bool, len(covered.files))
		for _, at := range sortedBuckets(t.files.buckets) {
			files := t.files.buckets[at]
			for _, e := range files {
				live[e.File.Name] = true
			}
			toRead := covered.toRead(files)
			if len(toRead) == 0 {
				continue
			}
			partition := t.router.number([]byte(at.partition))
			if err := w.reader().addKeys(ctx, index, toRead, partition); err != nil {
				return err
			}
		}
		covered.files = live
		return nil
	})
}

// toRead returns the files of a bucket that must be merged to learn what is new in it. Those are the uncovered ones,
// and any that may have a newer record of one of their keys, as after another writer's compaction.
func (c *coverage) toRead(bucket []*entry) []*entry {
	var toRead, covered []*entry
	for _, e := range bucket {
		if c.files[e.File.Name] {
			covered = append(covered, e)
		} else {
			toRead = append(toRead, e)
		}
	}
	if len(toRead) == 0 {
		return nil
	}
	// Newest first: each file that is taken may lower the bound, and so bring in more.
	slices.SortStableFunc(covered, func(a, b *entry) int { return cmp.Compare(b.File.MaxSequence, a.File.MaxSequence) })
	oldest := minSequence(toRead)
	for _, e := range covered {
		if e.File.MaxSequence < oldest {
			break
		}
		toRead = append(toRead, e)
		oldest = min(oldest, e.File.MinSequence)
	}
	return toRead
}

// addKeys updates the index from the newest record of each key in some files of one bucket. A delete removes its key
// only if the index has it in this partition, since the key may have moved to another.
func (r reader) addKeys(ctx context.Context, index *keys.LiveIndex, files []*entry, partition uint32) error {
	key := r.current.stored.Key
	here := keys.Location{File: partition}
	var hashes []lake.KeyHash
	var puts, deletes []keys.Entry
	for b, err := range r.merged(ctx, files, r.current.recordsWithKey(key), keepDeletes) {
		if err != nil {
			return err
		}
		hashes = lake.HashKeys(hashes[:0], &b, key)
		puts, deletes = puts[:0], deletes[:0]
		for row, kind := range kindsOf(&b) {
			if removesRow(kind) {
				deletes = append(deletes, keys.Entry{Key: hashes[row]})
			} else {
				puts = append(puts, keys.Entry{Key: hashes[row], Location: here})
			}
		}
		if err := index.Exchange(ctx, puts); err != nil {
			return err
		}
		if err := index.RemoveIfAt(ctx, deletes, here); err != nil {
			return err
		}
	}
	return nil
}
