package paimon

import (
	"context"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// Paimon merges records only within a partition. Where the key does not decide
// the partition, a key that moves or is deleted needs a delete where it was.

// keyIndex knows the partition of each key, as a Location whose File is the
// router's number. It may still have keys that are gone, which costs a needless delete.
type keyIndex struct {
	index keys.Index
	// seen has the names of the files that the index reflects.
	seen map[string]bool
}

// keyChanges are the keys of a batch, each with its new partition or none.
type keyChanges struct {
	keys    rows.Batch
	changes []keys.Entry
}

func newKeyChanges(b *rows.Batch, partitions []uint32) keyChanges {
	key := b.Schema.Key
	c := keyChanges{rows.Batch{Schema: b.Schema.Project(key), Columns: columnsOf(b, key), Len: b.Len}, make([]keys.Entry, b.Len)}
	for row, hash := range lake.HashKeys(nil, b, key) {
		c.changes[row] = keys.Entry{Key: hash, Location: keys.Location{File: partitions[row]}}
	}
	return c
}

func (c *keyChanges) size() int64 { return c.keys.Size() + int64(len(c.changes))*keys.EntryBytes }

// followKeys brings the index to the table's files, or empties it under a truncate.
func (w *writer) followKeys(ctx context.Context) error {
	t := w.table
	if t.keys == nil || w.pending.truncate {
		t.keys = &keyIndex{seen: map[string]bool{}}
	}
	if w.pending.truncate {
		return nil
	}
	seen := map[string]bool{}
	for at, files := range t.files.places {
		var old, unseen []*entry
		for _, e := range files {
			if seen[e.File.Name] = true; t.keys.seen[e.File.Name] {
				old = append(old, e)
			} else {
				unseen = append(unseen, e)
			}
		}
		if len(unseen) == 0 {
			continue
		}
		if firstSequence(unseen) <= lastSequence(old) {
			unseen = files // as after a compaction, some of their records may be out of date
		}
		if err := t.keys.learn(ctx, w.reader(), unseen, t.router.number([]byte(at.partition))); err != nil {
			return err
		}
	}
	t.keys.seen = seen
	return nil
}

func (x *keyIndex) learn(ctx context.Context, r reader, files []*entry, partition uint32) error {
	key := r.current.stored.Key
	var hashes []lake.KeyHash
	var changes []keys.Entry
	for b, err := range r.merged(ctx, files, r.current.withKey(key), keepDeletes) {
		if err != nil {
			return err
		}
		hashes, changes = lake.HashKeys(hashes[:0], &b, key), changes[:0]
		for row, kind := range kindsOf(&b) {
			if !removes(kind) {
				changes = append(changes, keys.Entry{Key: hashes[row], Location: keys.Location{File: partition}})
			} else if x.index.Get(hashes[row]).File == partition {
				changes = append(changes, keys.Entry{Key: hashes[row]})
			}
		}
		x.index.Exchange(changes)
	}
	return nil
}

// replace notes our own new files, which hold what the index knows of the old ones and of the pending changes.
func (x *keyIndex) replace(old, added []*entry) {
	if x != nil && !slices.ContainsFunc(old, func(e *entry) bool { return !x.seen[e.File.Name] }) {
		for _, e := range added {
			x.seen[e.File.Name] = true
		}
	}
}

// departure is a partition that keys have left, for another or for good.
type departure struct {
	partition uint32
	deleted   bool
}

// apply makes the changes, and returns the keys that are no longer where they have a record.
func (x *keyIndex) apply(moves []keyChanges) map[departure][]rows.Ref {
	for i := range moves {
		x.index.Exchange(moves[i].changes)
	}
	left := map[departure][]rows.Ref{}
	for i := range moves {
		for row, was := range moves[i].changes {
			if was.File == 0 {
				continue
			}
			if now := x.index.Get(was.Key).File; now != was.File {
				from := departure{was.File, now == 0}
				left[from] = append(left[from], rows.Ref{Batch: int32(i), Row: int32(row)})
			}
		}
	}
	return left
}

func (x *keyIndex) undo(moves []keyChanges) {
	for i := range slices.Backward(moves) {
		x.index.Undo(moves[i].changes)
	}
}

// writeDepartures writes the deletes. That of a move stays out of the
// changelog, where a reader could meet it after the key's new row.
func (w *writer) writeDepartures(ctx context.Context, left map[departure][]rows.Ref) (written additions, err error) {
	s, router := w.schema, &w.table.router
	keys := make([]rows.Batch, len(w.pending.moves))
	for i := range keys {
		keys[i] = w.pending.moves[i].keys
	}
	for from, all := range left {
		values, err := s.decodeRows(s.partition, []byte(router.partition(from.partition)))
		if err != nil {
			return written, err
		}
		for picks := range slices.Chunk(all, rowGroupRows) {
			b := rows.Conform(rows.Gather(keys, picks), s.stored)
			b.Ops = slices.Repeat([]rows.Op{rows.Delete}, b.Len)
			for i, f := range values.Schema.Fields {
				b.Columns[s.stored.Index(f.ID)] = rows.GatherColumn(f.Type, values.Columns[i:i+1], make([]rows.Ref, b.Len))
			}
			batches := []rows.Batch{b}
			groups := router.split(s, int32(w.buckets), batches, [][]uint32{slices.Repeat([]uint32{from.partition}, b.Len)})
			f := w.newFlush(w.changelog && from.deleted)
			err := f.write(ctx, batches, groups)
			if written.add(f.additions); err != nil {
				return written, err
			}
		}
	}
	return written, nil
}
