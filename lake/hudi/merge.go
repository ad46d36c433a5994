package hudi

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// mergedBatch is stored rows, with those picked out that are the last change of their key.
// It is valid until the merge yields the next.
type mergedBatch struct {
	rows.Batch
	// live are the puts among those rows, and dead the tombstones.
	live, dead []rows.Ref
}

func (b *mergedBatch) liveRows() rows.Batch {
	if len(b.live) == b.Len {
		return b.Batch
	}
	return rows.Gather([]rows.Batch{b.Batch}, b.live)
}

// pick sorts the rows of a batch into live and dead, leaving out the superseded ones.
func (b *mergedBatch) pick(batch rows.Batch, superseded []bool) {
	b.Batch = batch
	b.live = b.live[:0]
	b.dead = b.dead[:0]
	deleted := batch.Column(deletedID).(*array.Boolean)
	for row := range batch.Len {
		switch {
		case superseded[row]:
		case deleted.Value(row):
			b.dead = append(b.dead, rows.Ref{Row: int32(row)})
		default:
			b.live = append(b.live, rows.Ref{Row: int32(row)})
		}
	}
}

// mergeSources yields the last change of each key in sources, which come newest first. columns must include the record
// key and the tombstone mark, as columnsToRead's do. The merge holds no rows, only a hash of each key outside the
// oldest source. If keyed is false, no row supersedes another.
func mergeSources(sources []source, columns *rows.Schema, keyed bool) iter.Seq2[*mergedBatch, error] {
	return func(yield func(*mergedBatch, error) bool) {
		var seen seenKeys
		var superseded []bool
		merged := &mergedBatch{}
		for i, read := range sources {
			isOldest := i == len(sources)-1
			for batch, err := range read(columns) {
				if err != nil {
					yield(nil, err)
					return
				}
				superseded = slices.Grow(superseded[:0], batch.Len)[:batch.Len]
				// A block has one row for each of its keys, so a single source needs no merge.
				if keyed && len(sources) > 1 {
					seen.mark(&batch, superseded, !isOldest)
				}
				merged.pick(batch, superseded)
				if !yield(merged, nil) {
					return
				}
			}
		}
	}
}

// seenKeys are the keys of the sources that a merge has read.
type seenKeys struct {
	set keys.Set
	// hashes is a buffer that each batch reuses.
	hashes []lake.KeyHash
}

// mark sets seen[row] to whether an earlier batch had the row's key. If remember is set, it also adds the batch's keys.
func (s *seenKeys) mark(batch *rows.Batch, seen []bool, remember bool) {
	recordKey := lake.Bytes(batch.Column(recordKeyID))
	s.hashes = slices.Grow(s.hashes[:0], batch.Len)
	for row := range batch.Len {
		s.hashes = append(s.hashes, lake.HashEncodedKey(recordKey(row)))
	}
	if remember {
		s.set.Add(s.hashes, seen)
		return
	}
	for row, hash := range s.hashes {
		seen[row] = s.set.Has(hash)
	}
}

// Scan implements lake.Table.
func (t *Table) Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	v := t.view(ctx, t.head)
	return func(yield func(rows.Batch, error) bool) {
		for i := range v.record.Groups {
			keyed := len(v.storedSchema.user.Key) > 0
			for merged, err := range mergeSources(v.sources(&v.record.Groups[i]), columnsToRead(columns), keyed) {
				if err != nil {
					yield(rows.Batch{}, t.wrap(err))
					return
				}
				if len(merged.live) > 0 && !yield(userRows(merged.liveRows(), columns), nil) {
					return
				}
			}
		}
	}
}
