package stream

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

// unlocated is a buffered delete that has only the source's key.
type unlocated struct {
	at        rows.Ref
	sourceKey []int
	record    *partialRecord
}

// locate gives each unlocated delete the key of its row, and returns those that have none.
// The writer must have no rows that the table's readers do not see.
func (k *sink) locate(ctx context.Context, from lake.Warehouse, b buffer) (absent map[rows.Ref]bool, err error) {
	absent = map[rows.Ref]bool{}
	// The source's key changes rarely, and each pass settles the rows that have one.
	for rest := b.unlocated; len(rest) > 0; {
		sourceKey := rest[0].sourceKey
		wanted := map[rows.Ref]bool{}
		for ; len(rest) > 0 && slices.Equal(rest[0].sourceKey, sourceKey); rest = rest[1:] {
			wanted[rest[0].at] = true
		}
		var stored []rows.Batch
		if !k.truncated {
			if stored, err = findStored(ctx, from.Table(k.name), b.batches, wanted, sourceKey); err != nil {
				return nil, err
			}
		}
		copyKeys(b.batches, stored, matchRows(b.batches, stored, wanted, sourceKey, absent))
	}
	return absent, nil
}

// absentRows lists the deletes for which locate found no row.
func (b *buffer) absentRows(absent map[rows.Ref]bool) (all []unfilledRow) {
	for _, u := range b.unlocated {
		if absent[u.at] {
			cause := fmt.Errorf("the row's earlier key: %w", events.ErrNoStoredValue)
			all = append(all, unfilledRow{record: u.record, cause: cause, last: true, deletesNothing: true})
		}
	}
	return all
}

// findStored returns the key columns of the table's rows that share their source's key with a wanted row.
func findStored(
	ctx context.Context, table lake.Table, batches []rows.Batch, wanted map[rows.Ref]bool, sourceKey []int,
) (found []rows.Batch, err error) {
	state, err := table.Load(ctx)
	if err != nil || state.Schema == nil {
		return nil, err
	}
	asked := map[lake.KeyHash]bool{}
	var keys []lake.KeyHash
	for b := range batches {
		keys = lake.HashKeys(keys[:0], &batches[b], sourceKey)
		for row, key := range keys {
			if wanted[rows.Ref{Batch: int32(b), Row: int32(row)}] {
				asked[key] = true
			}
		}
	}
	schema := batches[0].Schema
	ids := slices.Concat(schema.Key, sourceKey)
	if id := events.SoftDeleteColumn(schema); id != 0 {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for batch, err := range table.Scan(ctx, schema.Project(slices.Compact(ids))) {
		if err != nil {
			return nil, err
		}
		var picks []rows.Ref
		keys = lake.HashKeys(keys[:0], &batch, sourceKey)
		for row, key := range keys {
			if asked[key] && !events.IsSoftDelete(&batch, row) {
				picks = append(picks, rows.Ref{Row: int32(row)})
			}
		}
		if len(picks) > 0 {
			found = append(found, rows.Gather([]rows.Batch{batch}, picks))
		}
	}
	return found, nil
}

// matchRows returns the row that each wanted one deletes, and adds those without one to absent.
// The stored batches are numbered after the buffer's.
func matchRows(batches, stored []rows.Batch, wanted map[rows.Ref]bool, sourceKey []int, absent map[rows.Ref]bool) map[rows.Ref]rows.Ref {
	type version struct {
		at  rows.Ref
		key lake.KeyHash
	}
	bySource := map[lake.KeyHash]version{}
	// A key can pass to another row before the event that takes it from the first is read.
	owners := map[lake.KeyHash]lake.KeyHash{}
	matches := map[rows.Ref]rows.Ref{}
	follow := func(batch *rows.Batch, number int) {
		keys := lake.HashKeys(nil, batch, batches[0].Schema.Key)
		for row, source := range lake.HashKeys(nil, batch, sourceKey) {
			at := rows.Ref{Batch: int32(number), Row: int32(row)}
			switch earlier, exists := bySource[source]; {
			case wanted[at] && exists && owners[earlier.key] == source:
				matches[at] = earlier.at
				delete(owners, earlier.key)
			case wanted[at]:
				absent[at] = true
			case absent[at]:
			case batch.Op(row) == rows.Delete || events.IsSoftDelete(batch, row):
				delete(owners, keys[row])
			default:
				bySource[source], owners[keys[row]] = version{at, keys[row]}, source
			}
		}
	}
	for b := range stored {
		follow(&stored[b], len(batches)+b)
	}
	for b := range batches {
		follow(&batches[b], b)
	}
	return matches
}

// copyKeys replaces the key of each matched row by that of its match.
func copyKeys(batches, stored []rows.Batch, matches map[rows.Ref]rows.Ref) {
	schema := batches[0].Schema
	for _, id := range schema.Key {
		var arrays []arrow.Array
		for _, batch := range slices.Concat(batches, stored) {
			arrays = append(arrays, batch.Column(id))
		}
		column := schema.Index(id)
		for b := range batches {
			picks := make([]rows.Ref, batches[b].Len)
			for row := range picks {
				picks[row] = rows.Ref{Batch: int32(b), Row: int32(row)}
				if match, found := matches[picks[row]]; found {
					picks[row] = match
				}
			}
			batches[b].Columns = slices.Clone(batches[b].Columns)
			batches[b].Columns[column] = rows.GatherColumn(schema.Fields[column].Type, arrays, picks)
		}
	}
}
