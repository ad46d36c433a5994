package paimon

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// Paimon merges records only within a partition. Where the key does not decide the partition, a key that moves or
// is deleted needs a tombstone, which is a delete record, in the partition where it was. The commit writes those,
// since only then is it known what other writers have done to the key. index.go tracks each key's partition.

// keyMoves are the pending changes of a table whose keys can change their partition.
type keyMoves struct {
	// changes has each row's partition, or none for a delete.
	changes keys.Changes
	// keyColumns has the keys of each batch of changes, from which tombstones are made.
	keyColumns []rows.Batch
	// tombstones are the files of the current commit attempt.
	tombstones additions
}

func (m *keyMoves) add(b *rows.Batch, partitions []uint32) {
	key := b.Schema.Key
	entries := keys.NewEntries(lake.HashKeys(nil, b, key))
	for row := range entries {
		entries[row].File = partitions[row]
	}
	m.changes.Add(entries)
	columns := rows.Batch{Schema: b.Schema.Project(key), Columns: columnsOf(b, key), Len: b.Len}
	m.keyColumns = append(m.keyColumns, columns)
}

func (m *keyMoves) memory() int64 {
	memory := m.changes.Memory()
	for i := range m.keyColumns {
		memory += m.keyColumns[i].Size()
	}
	return memory
}

// applyKeyChanges enters the pending changes in the key index, and writes the tombstones that they need.
// confirmKeyChanges or rollBackKeyChanges must follow, also after an error.
func (w *writer) applyKeyChanges(ctx context.Context) (additions, error) {
	moves := &w.pending.moves
	if moves.changes.Empty() {
		return additions{}, nil
	}
	if err := w.updateIndex(ctx); err != nil {
		return additions{}, err
	}
	if err := w.table.keys.Apply(ctx, &moves.changes); err != nil {
		return additions{}, err
	}
	needed, err := w.neededTombstones(ctx)
	if err != nil {
		return additions{}, err
	}
	for _, kind := range slices.SortedFunc(maps.Keys(needed), tombstoneKind.compare) {
		if err := w.writeTombstones(ctx, kind, needed[kind]); err != nil {
			return additions{}, err
		}
	}
	return moves.tombstones, nil
}

// rollBackKeyChanges takes the pending changes out of the key index, unless they are confirmed.
// It deletes the attempt's tombstones, unless the attempt may have landed.
func (w *writer) rollBackKeyChanges(mayBeListed bool) {
	moves := &w.pending.moves
	if w.table.keys != nil {
		w.table.keys.RollBack(&moves.changes)
	}
	if !mayBeListed {
		w.table.removeFiles(w.schema, moves.tombstones.all())
	}
	moves.tombstones = additions{}
}

// confirmKeyChanges records that the applied changes were committed in these data files.
func (w *writer) confirmKeyChanges(data []*entry) {
	moves, index := &w.pending.moves, w.table.keys
	moves.tombstones = additions{}
	if index != nil && index.Confirm(&moves.changes) {
		index.markCovered(nil, data)
	}
}

// tombstoneKind is what the tombstones of one file share.
type tombstoneKind struct {
	partition uint32
	// deleted says that the keys are gone from the table, rather than moved to another partition.
	deleted bool
}

// compare orders by partition, with moves before deletes.
func (a tombstoneKind) compare(b tombstoneKind) int {
	switch {
	case a.partition != b.partition || a.deleted == b.deleted:
		return cmp.Compare(a.partition, b.partition)
	case a.deleted:
		return 1
	default:
		return -1
	}
}

// neededTombstones returns the rows of keyColumns whose key has a record in a partition where it does not end up. The
// changes must be applied, which leaves in each entry the partition that its key had before.
func (w *writer) neededTombstones(ctx context.Context) (map[tombstoneKind][]rows.Ref, error) {
	// Asking the index for chunkKeys keys at a time keeps the buffers small.
	const chunkKeys = 1024
	needed := map[tombstoneKind][]rows.Ref{}
	// stored has the rows whose keys had a partition before, and final has where each of those keys ends up.
	var final []keys.Entry
	var stored []int
	for batch, previous := range w.pending.moves.changes.Batches() {
		for start := 0; start < len(previous); start += chunkKeys {
			final, stored = final[:0], stored[:0]
			for row := start; row < min(start+chunkKeys, len(previous)); row++ {
				if previous[row].File != noPartition {
					final = append(final, previous[row])
					stored = append(stored, row)
				}
			}
			if err := w.table.keys.Get(ctx, final); err != nil {
				return nil, err
			}
			for i, row := range stored {
				if final[i].File != previous[row].File {
					kind := tombstoneKind{partition: previous[row].File, deleted: final[i].File == noPartition}
					needed[kind] = append(needed[kind], rows.Ref{Batch: int32(batch), Row: int32(row)})
				}
			}
		}
	}
	return needed, nil
}

// writeTombstones writes a delete record for each picked row of keyColumns. A moved key's tombstone stays out of the
// changelog, where a reader could see it after the key's new row.
func (w *writer) writeTombstones(ctx context.Context, kind tombstoneKind, picks []rows.Ref) error {
	s, router, moves := w.schema, &w.table.router, &w.pending.moves
	partitionValues, err := s.decodeRows(s.partition, []byte(router.partition(kind.partition)))
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(picks, rowGroupRows) {
		b := rows.Conform(rows.Gather(moves.keyColumns, chunk), s.stored)
		b.Ops = slices.Repeat([]rows.Op{rows.Delete}, b.Len)
		firstRowRepeated := make([]rows.Ref, b.Len)
		for i, f := range partitionValues.Schema.Fields {
			column := rows.GatherColumn(f.Type, partitionValues.Columns[i:i+1], firstRowRepeated)
			b.Columns[s.stored.Index(f.ID)] = column
		}
		batches := []rows.Batch{b}
		partitions := [][]uint32{slices.Repeat([]uint32{kind.partition}, b.Len)}
		f := w.newFlush(w.changelog && kind.deleted)
		err := f.write(ctx, batches, router.split(s, int32(w.buckets), batches, partitions))
		moves.tombstones.add(f.written)
		if err != nil {
			return err
		}
	}
	return nil
}
