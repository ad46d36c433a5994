package partial

// This file fills gaps. Their values can be long and many, so the rows that need one from the table are written a
// few at a time, as their values are found. trace.go first works out where each value comes from.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// gap is a buffered cell that keeps the value of the key's previous row.
type gap struct {
	events.Cell
	at     rows.Ref
	record *Record
}

// rowSet holds rows of a buffer.
type rowSet = map[rows.Ref]bool

// gapFiller writes one buffer.
type gapFiller struct {
	*trace
	to Target
	// found says, for each look-up, that the table has the row. storedNulls holds the nulls in those rows.
	found       []bool
	storedNulls map[cell]bool
}

// writeFilled writes the last change of each key, without the absent rows, and with each gap filled from an earlier
// row of the buffer or of the table.
func (b *Buffer) writeFilled(ctx context.Context, to Target, absent rowSet) ([]Unfilled, error) {
	alreadyMoved, err := b.findAlreadyMoved(ctx, to)
	if err != nil {
		return nil, err
	}
	f := &gapFiller{trace: traceGaps(b, to, absent, alreadyMoved), to: to, storedNulls: map[cell]bool{}}

	var ready []rows.Ref
	waiting := map[int][]rows.Ref{} // by look-up
	for _, at := range slices.SortedFunc(maps.Values(f.lastFillable), compareRefs) {
		if lookup, waits := f.lookupOf[at]; waits {
			waiting[lookup] = append(waiting[lookup], at)
		} else {
			ready = append(ready, at)
		}
	}
	unwritten, err := f.writeWaiting(ctx, waiting)
	if err != nil {
		return nil, err
	}
	unwritten = append(unwritten, f.fill(ready, rows.Batch{}, nil))
	f.updateStaleKeys()
	return f.unfilled(), to.Writer.Write(ctx, unwritten)
}

func compareRefs(a, b rows.Ref) int {
	return cmp.Or(cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.Row, b.Row))
}

// projectWithDeletedMark returns the schema of some fields, and of the one that marks soft deletes if there is one.
func projectWithDeletedMark(schema *rows.Schema, ids []int) *rows.Schema {
	ids = slices.Clone(ids)
	if id := events.SoftDeleteColumn(schema); id != 0 {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return schema.Project(slices.Compact(ids))
}

// findAlreadyMoved returns the rows that end a key change, and whose new key the table has. The table can be ahead in
// that way after a backfill, or when a connector sends events again. The values are then under the new key, and the
// old key may be gone or belong to another row.
func (b *Buffer) findAlreadyMoved(ctx context.Context, to Target) (rowSet, error) {
	var moved []rows.Ref
	for _, g := range b.gaps {
		if g.Moved && !g.record.relocated {
			moved = append(moved, g.at)
		}
	}
	if len(moved) == 0 {
		return nil, nil
	}
	moved = slices.Compact(moved)
	found := rowSet{}
	columns := projectWithDeletedMark(to.Schema, to.Schema.Key)
	err := to.Writer.LookupEach(ctx, rows.Gather(b.batches, moved), columns, func(stored rows.Batch, keys []int) error {
		for row, key := range keys {
			found[moved[key]] = !events.IsSoftDelete(&stored, row)
		}
		return nil
	})
	return found, err
}

// writeWaiting looks the stored rows up, and writes the rows that wait for them in pieces.
// It returns the last piece, which it has not written.
func (f *gapFiller) writeWaiting(ctx context.Context, waiting map[int][]rows.Ref) ([]rows.Batch, error) {
	if len(f.lookups) == 0 {
		return nil, nil
	}
	f.found = make([]bool, len(f.lookups))
	keys := make([]rows.Ref, len(f.lookups))
	for i, lookup := range f.lookups {
		keys[i] = lookup.keyAt
	}
	var piece []rows.Batch
	var size int64
	writer := f.to.Writer
	visit := func(stored rows.Batch, lookups []int) error {
		batch := f.fillFromStored(stored, lookups, waiting)
		piece = append(piece, batch)
		size += batch.Size()
		if size < f.to.PieceBytes {
			return nil
		}
		if err := writer.Write(ctx, piece); err != nil {
			return err
		}
		piece, size = nil, 0
		return writer.Shrink(f.to.OpenBytes)
	}
	err := writer.LookupEach(ctx, rows.Gather(f.batches, keys), f.gapColumns(), visit)
	return piece, err
}

func (f *gapFiller) gapColumns() *rows.Schema {
	ids := map[int]bool{}
	for _, g := range f.gaps {
		ids[g.Field] = true
	}
	return projectWithDeletedMark(f.schema, slices.Collect(maps.Keys(ids)))
}

// fillFromStored returns the rows that were waiting for these stored rows. lookups gives each stored row's look-up.
func (f *gapFiller) fillFromStored(stored rows.Batch, lookups []int, waiting map[int][]rows.Ref) rows.Batch {
	var picks []rows.Ref
	var storedRows []int32
	for row, lookup := range lookups {
		if f.lookups[lookup].needsLiveRow && events.IsSoftDelete(&stored, row) {
			continue
		}
		f.found[lookup] = true
		for c, field := range stored.Schema.Fields {
			if stored.Columns[c].IsNull(row) {
				f.storedNulls[cell{lookedUpRow(lookup), field.ID}] = true
			}
		}
		for _, at := range waiting[lookup] {
			if !slices.ContainsFunc(f.gapsOf(at), f.lacksValue) {
				picks = append(picks, at)
				storedRows = append(storedRows, int32(row))
			}
		}
	}
	return f.fill(picks, stored, storedRows)
}

// gapsOf returns the gaps of one row.
func (b *Buffer) gapsOf(at rows.Ref) []gap {
	first, _ := slices.BinarySearchFunc(b.gaps, at, func(g gap, at rows.Ref) int { return compareRefs(g.at, at) })
	end := first
	for end < len(b.gaps) && b.gaps[end].at == at {
		end++
	}
	return b.gaps[first:end]
}

// lacksValue reports whether a gap has nothing to be filled from. Its stored row must have been looked up.
func (f *gapFiller) lacksValue(g gap) bool {
	origin := f.origins[cell{g.at, g.Field}]
	if origin.Batch == lookedUp {
		return !f.found[origin.Row] || (g.NotNull && f.storedNulls[cell{origin, g.Field}])
	}
	return origin == noRow
}

// fill copies the picked rows with their gaps filled. storedRows gives, for each, the row of stored that it needs.
func (f *gapFiller) fill(picks []rows.Ref, stored rows.Batch, storedRows []int32) rows.Batch {
	filled := rows.Batch{Schema: f.schema, Len: len(picks)}
	// The stored rows are gathered as one more batch, after those of the buffer.
	storedBatch := int32(len(f.batches))
	// picksByField holds, for each field with a gap, the row that each of its values is taken from.
	picksByField := map[int][]rows.Ref{}
	for i, at := range picks {
		filled.Ops = append(filled.Ops, f.batches[at.Batch].Op(int(at.Row)))
		for _, g := range f.gapsOf(at) {
			if picksByField[g.Field] == nil {
				picksByField[g.Field] = slices.Clone(picks)
			}
			origin := f.origins[cell{at, g.Field}]
			if origin.Batch == lookedUp {
				origin = rows.Ref{Batch: storedBatch, Row: storedRows[i]}
			}
			picksByField[g.Field][i] = origin
		}
	}
	for c, field := range f.schema.Fields {
		arrays := make([]arrow.Array, len(f.batches), len(f.batches)+1)
		for b := range f.batches {
			arrays[b] = f.batches[b].Columns[c]
		}
		from, hasGaps := picksByField[field.ID]
		if !hasGaps {
			from = picks
		} else if storedRows != nil {
			arrays = append(arrays, stored.Column(field.ID))
		}
		filled.Columns = append(filled.Columns, rows.GatherColumn(field.Type, arrays, from))
	}
	return filled
}

// updateStaleKeys enters the keys whose last change is left out though the table has a row for them, and removes
// those whose last change is written.
func (f *gapFiller) updateStaleKeys() {
	for key, at := range f.last {
		lookup, wasLookedUp := f.lookupOf[at]
		switch {
		case !slices.ContainsFunc(f.gapsOf(at), f.lacksValue):
			delete(f.to.StaleKeys, key)
		case wasLookedUp && f.found[lookup]:
			f.to.StaleKeys[key] = true
		}
	}
}

// unfilled lists the rows that could not be written, in order.
func (f *gapFiller) unfilled() []Unfilled {
	isLast := rowSet{}
	for _, at := range f.last {
		isLast[at] = true
	}
	var all []Unfilled
	listed := noRow
	for _, g := range f.gaps {
		if g.at == listed || f.absent[g.at] || !f.lacksValue(g) {
			continue
		}
		listed = g.at
		column := f.schema.Fields[f.schema.Index(g.Field)].Name
		all = append(all, Unfilled{
			Record:         g.record,
			Cause:          fmt.Errorf("column %s: %w", column, cmp.Or(g.record.stale, events.ErrNoStoredValue)),
			IsLast:         isLast[g.at],
			DeletesNothing: g.record.stale == nil && f.isSoftDelete(g.at),
		})
	}
	return all
}
