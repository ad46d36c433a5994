package partial

// This file serves a table whose key is not its source's. An event then says which row it replaces or deletes only by
// the source's key, so that row is looked for in the buffer, and else by a scan of the table's key columns.

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// unlocatedDelete is a buffered delete that has only the source's key.
type unlocatedDelete struct {
	at rows.Ref
	// sourceKey holds the IDs of that key's columns.
	sourceKey []int
	record    *Record
}

// locate gives each unlocated delete the key of its row. It returns the absent ones, which have no row.
// table is nil after a truncate, when no stored row counts.
func (b *Buffer) locate(ctx context.Context, table lake.Table) (absent rowSet, err error) {
	absent = rowSet{}
	// The source's key changes rarely. Each pass takes a run of deletes that have the same one.
	for rest := b.unlocated; len(rest) > 0; {
		pass := locator{batches: b.batches, sourceKey: rest[0].sourceKey, wanted: rowSet{}, absent: absent}
		for ; len(rest) > 0 && slices.Equal(rest[0].sourceKey, pass.sourceKey); rest = rest[1:] {
			pass.wanted[rest[0].at] = true
		}
		if table != nil {
			if err := pass.scan(ctx, table); err != nil {
				return nil, err
			}
		}
		pass.copyKeys(pass.match())
	}
	return absent, nil
}

// absentRows lists the deletes for which locate found no row.
func (b *Buffer) absentRows(absent rowSet) []Unfilled {
	cause := fmt.Errorf("the row's earlier key: %w", events.ErrNoStoredValue)
	var all []Unfilled
	for _, row := range b.unlocated {
		if absent[row.at] {
			all = append(all, Unfilled{Record: row.record, Cause: cause, IsLast: true, DeletesNothing: true})
		}
	}
	return all
}

// locator finds the rows of the wanted deletes.
type locator struct {
	batches        []rows.Batch
	sourceKey      []int
	wanted, absent rowSet
	// stored has the key columns of the table's rows that may match. In a rows.Ref, its batches are numbered after
	// those of the buffer.
	stored []rows.Batch
}

// scan collects the table's rows that share their source's key with a wanted delete.
func (l *locator) scan(ctx context.Context, table lake.Table) error {
	state, err := table.Load(ctx)
	if err != nil || state.Schema == nil {
		return err
	}
	wantedKeys := l.wantedSourceKeys()
	schema := l.batches[0].Schema
	columns := projectWithDeletedMark(schema, slices.Concat(schema.Key, l.sourceKey))
	var keys []lake.KeyHash
	for batch, err := range table.Scan(ctx, columns) {
		if err != nil {
			return err
		}
		var picks []rows.Ref
		keys = lake.HashKeys(keys[:0], &batch, l.sourceKey)
		for row, key := range keys {
			if wantedKeys[key] && !events.IsSoftDelete(&batch, row) {
				picks = append(picks, rows.Ref{Row: int32(row)})
			}
		}
		if len(picks) > 0 {
			l.stored = append(l.stored, rows.Gather([]rows.Batch{batch}, picks))
		}
	}
	return nil
}

func (l *locator) wantedSourceKeys() map[lake.KeyHash]bool {
	wanted := map[lake.KeyHash]bool{}
	var keys []lake.KeyHash
	for b := range l.batches {
		keys = lake.HashKeys(keys[:0], &l.batches[b], l.sourceKey)
		for row, key := range keys {
			if l.wanted[rows.Ref{Batch: int32(b), Row: int32(row)}] {
				wanted[key] = true
			}
		}
	}
	return wanted
}

// match replays the stored rows and then the buffer. It returns the row that each wanted delete removes, and adds
// those that remove none to absent.
func (l *locator) match() map[rows.Ref]rows.Ref {
	type version struct {
		at  rows.Ref
		key lake.KeyHash
	}
	latest := map[lake.KeyHash]version{} // by the source's key
	// owners gives the source's key of the row that has each table key. A table key can pass to another row
	// before the event that takes it from the first is read.
	owners := map[lake.KeyHash]lake.KeyHash{}
	matches := map[rows.Ref]rows.Ref{}

	replay := func(batch *rows.Batch, number int) {
		keys := lake.HashKeys(nil, batch, l.batches[0].Schema.Key)
		for row, sourceKey := range lake.HashKeys(nil, batch, l.sourceKey) {
			at := rows.Ref{Batch: int32(number), Row: int32(row)}
			earlier, exists := latest[sourceKey]
			switch {
			case l.wanted[at] && exists && owners[earlier.key] == sourceKey:
				matches[at] = earlier.at
				delete(owners, earlier.key)
			case l.wanted[at]:
				l.absent[at] = true
			case l.absent[at]:
				// An earlier pass found that this delete does nothing.
			case batch.Op(row) == rows.Delete || events.IsSoftDelete(batch, row):
				delete(owners, keys[row])
			default:
				latest[sourceKey] = version{at, keys[row]}
				owners[keys[row]] = sourceKey
			}
		}
	}
	for b := range l.stored {
		replay(&l.stored[b], len(l.batches)+b)
	}
	for b := range l.batches {
		replay(&l.batches[b], b)
	}
	return matches
}

// copyKeys replaces the key of each matched delete by that of the row which it removes.
func (l *locator) copyKeys(matches map[rows.Ref]rows.Ref) {
	schema := l.batches[0].Schema
	for _, id := range schema.Key {
		var arrays []arrow.Array
		for _, batch := range slices.Concat(l.batches, l.stored) {
			arrays = append(arrays, batch.Column(id))
		}
		column := schema.Index(id)
		for b := range l.batches {
			batch := &l.batches[b]
			picks := make([]rows.Ref, batch.Len)
			for row := range picks {
				picks[row] = rows.Ref{Batch: int32(b), Row: int32(row)}
				if match, found := matches[picks[row]]; found {
					picks[row] = match
				}
			}
			batch.Columns = slices.Clone(batch.Columns)
			batch.Columns[column] = rows.GatherColumn(schema.Fields[column].Type, arrays, picks)
		}
	}
}
