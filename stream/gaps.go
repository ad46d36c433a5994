package stream

// This file fills in the values that events leave out as unchanged. They can be long and many, so the rows that need
// one from the table are written a few at a time, as their values are found.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const gapBytes = 256

// gap is a buffered cell that keeps the value of the key's previous row, as
// PostgreSQL's long values do when an update leaves them alone.
type gap struct {
	at rows.Ref
	events.Cell
	record *partialRecord
}

// partialRecord is a record that leaves values out. It becomes a dead letter if they cannot be had.
type partialRecord struct {
	DeadLetter
	// stopAt is its offset or, if it ends a key change, that of the delete with which the change begins.
	stopAt int64
	// relocated says that its row's earlier key is found by the source's. The new one may then be another row's still.
	relocated bool
	// afterLoss is set if an earlier change of its row is a dead letter, so that the stored values may be stale.
	afterLoss error
}

// unfilledRow is a row that was left out because any value in its gap would be made up.
type unfilledRow struct {
	record *partialRecord
	cause  error
	// last says that no later change of its key makes up for it.
	last bool
	// deletesNothing says that the row deletes one, or marks it as deleted, that is not there.
	deletesNothing bool
}

// The origin of a value is a row of the buffer, or else has one of these as its batch.
const (
	noRow = -1
	// storedRow has, as its row, an index into gapFiller.asked.
	storedRow = -2
)

type cell struct {
	at    rows.Ref
	field int
}

// gapFiller writes one buffer.
type gapFiller struct {
	buffer
	schema  *rows.Schema
	origins map[cell]rows.Ref
	// asked holds the rows whose keys must be looked up in the table.
	asked []rows.Ref
	// last has the last row of each key, and newest the last that may be written.
	last, newest map[lake.KeyHash]rows.Ref
	// needs gives the index in asked of each row that needs a stored one.
	needs map[rows.Ref]int32
	// movedAlready holds the rows that end a key change, and whose new key the table has.
	movedAlready map[rows.Ref]bool
	// needsLive says, for each of asked, that a row which is marked as deleted will not do.
	needsLive []bool
	// found and storedNulls are what the look-up has shown.
	found       []bool
	storedNulls map[cell]bool
}

// writeFilled writes the last change of each key, without the absent rows, and with each gap filled from an earlier
// row of the buffer or of the table.
func writeFilled(ctx context.Context, table lake.Writer, b buffer, absent map[rows.Ref]bool, limits limits) ([]unfilledRow, error) {
	f := &gapFiller{
		buffer: b, schema: b.batches[0].Schema, origins: make(map[cell]rows.Ref, len(b.gaps)),
		last: map[lake.KeyHash]rows.Ref{}, newest: map[lake.KeyHash]rows.Ref{},
		needs: map[rows.Ref]int32{}, movedAlready: map[rows.Ref]bool{}, storedNulls: map[cell]bool{},
	}
	if err := f.findMovedAlready(ctx, table); err != nil {
		return nil, err
	}
	f.trace(absent)
	var ready []rows.Ref
	waiting := map[int][]rows.Ref{}
	for _, at := range slices.SortedFunc(maps.Values(f.newest), compareRefs) {
		if ask, needs := f.needs[at]; needs {
			waiting[int(ask)] = append(waiting[int(ask)], at)
		} else {
			ready = append(ready, at)
		}
	}

	var filled []rows.Batch
	var size int64
	if len(f.asked) > 0 {
		f.found = make([]bool, len(f.asked))
		err := table.LookupEach(ctx, rows.Gather(b.batches, f.asked), f.gapColumns(), func(stored rows.Batch, asks []int) error {
			batch := f.fillFromStored(stored, asks, waiting)
			filled, size = append(filled, batch), size+batch.Size()
			if size < limits.rowGroup {
				return nil
			}
			if err := table.Write(ctx, filled); err != nil {
				return err
			}
			filled, size = nil, 0
			return table.Shrink(limits.open)
		})
		if err != nil {
			return nil, err
		}
	}
	return f.unfilled(absent), table.Write(ctx, append(filled, f.fill(ready, rows.Batch{}, nil)))
}

func compareRefs(a, b rows.Ref) int {
	if a.Batch != b.Batch {
		return int(a.Batch - b.Batch)
	}
	return int(a.Row - b.Row)
}

func (f *gapFiller) gapColumns() *rows.Schema {
	fields := map[int]bool{}
	for _, g := range f.gaps {
		fields[g.Field] = true
	}
	return f.withDeletedMark(slices.Collect(maps.Keys(fields)))
}

// withDeletedMark returns the schema of some fields, and of the one that marks soft deletes if the table has it.
func (f *gapFiller) withDeletedMark(fields []int) *rows.Schema {
	fields = slices.Clone(fields)
	if id := events.SoftDeleteColumn(f.schema); id != 0 {
		fields = append(fields, id)
	}
	slices.Sort(fields)
	return f.schema.Project(slices.Compact(fields))
}

// findMovedAlready looks for key changes that the table is ahead of, as it is after a backfill or when a connector
// sends events again. Their values are under the new key, and the old one may be gone or another row's.
func (f *gapFiller) findMovedAlready(ctx context.Context, table lake.Writer) error {
	var moved []rows.Ref
	for _, g := range f.gaps {
		if g.Moved && !g.record.relocated {
			moved = append(moved, g.at)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	moved = slices.Compact(moved)
	columns := f.withDeletedMark(f.schema.Key)
	return table.LookupEach(ctx, rows.Gather(f.batches, moved), columns, func(stored rows.Batch, asks []int) error {
		for row, ask := range asks {
			f.movedAlready[moved[ask]] = !events.IsSoftDelete(&stored, row)
		}
		return nil
	})
}

// trace finds the row that each gap's value comes from.
func (f *gapFiller) trace(absent map[rows.Ref]bool) {
	// previous is the row that a key had before some row of the buffer replaced it.
	type previous struct {
		keyAt, row rows.Ref
		known      bool
	}
	none := rows.Ref{Batch: noRow}
	current := map[lake.KeyHash]rows.Ref{}
	gaps := f.gaps
	marksDeletes := events.SoftDeleteColumn(f.schema) != 0
	var keys []lake.KeyHash
	var before previous
	for b := range f.batches {
		keys = lake.HashKeys(keys[:0], &f.batches[b], f.schema.Key)
		for row, key := range keys {
			at := rows.Ref{Batch: int32(b), Row: int32(row)}
			own := previous{keyAt: at}
			own.row, own.known = current[key]
			if absent[at] {
				own.row, own.known = none, true
			}
			fillable := true
			for ; len(gaps) > 0 && gaps[0].at == at; gaps = gaps[1:] {
				g, from := &gaps[0], &own
				if g.Moved && (!f.movedAlready[at] || own.known && own.row.Batch != storedRow) {
					from = &before
				}
				// A soft-deleted row that had the key is another row, whose values this one never had.
				needsLive := marksDeletes && g.NotNull && !g.Moved
				if !from.known {
					from.row, from.known = rows.Ref{Batch: storedRow, Row: int32(len(f.asked))}, true
					f.needsLive = append(f.needsLive, needsLive)
					f.asked = append(f.asked, from.keyAt)
				}
				origin, chained := f.origins[cell{from.row, g.Field}]
				if !chained {
					origin = from.row
				}
				if g.record.afterLoss != nil || g.NotNull && origin.Batch >= 0 && f.isNull(origin, g.Field) {
					origin = none
				}
				if needsLive && from.row.Batch >= 0 && events.IsSoftDelete(&f.batches[from.row.Batch], int(from.row.Row)) {
					origin = none
				}
				f.origins[cell{at, g.Field}] = origin
				fillable = fillable && origin != none
				if origin.Batch == storedRow {
					f.needs[at] = origin.Row
				}
			}
			before = own
			if absent[at] {
				continue
			}
			current[key], f.last[key] = at, at
			if f.batches[b].Op(row) == rows.Delete {
				current[key] = none
			}
			if fillable {
				f.newest[key] = at
			}
		}
	}
}

func (f *gapFiller) isNull(at rows.Ref, field int) bool {
	return f.batches[at.Batch].Column(field).IsNull(int(at.Row))
}

// gapsOf returns those of one row.
func (f *gapFiller) gapsOf(at rows.Ref) []gap {
	first, _ := slices.BinarySearchFunc(f.gaps, at, func(g gap, at rows.Ref) int { return compareRefs(g.at, at) })
	end := first
	for end < len(f.gaps) && f.gaps[end].at == at {
		end++
	}
	return f.gaps[first:end]
}

// lacksValue reports whether a gap has nothing to be filled from. Its stored row must have been looked up.
func (f *gapFiller) lacksValue(g gap) bool {
	origin := f.origins[cell{g.at, g.Field}]
	if origin.Batch == storedRow {
		return !f.found[origin.Row] || g.NotNull && f.storedNulls[cell{origin, g.Field}]
	}
	return origin.Batch == noRow
}

// fillFromStored returns the rows that were waiting for these stored ones.
func (f *gapFiller) fillFromStored(stored rows.Batch, asks []int, waiting map[int][]rows.Ref) rows.Batch {
	var picks []rows.Ref
	var storedRows []int32
	for row, ask := range asks {
		if f.needsLive[ask] && events.IsSoftDelete(&stored, row) {
			continue
		}
		f.found[ask] = true
		for c, field := range stored.Schema.Fields {
			if stored.Columns[c].IsNull(row) {
				f.storedNulls[cell{rows.Ref{Batch: storedRow, Row: int32(ask)}, field.ID}] = true
			}
		}
		for _, at := range waiting[ask] {
			if !slices.ContainsFunc(f.gapsOf(at), f.lacksValue) {
				picks, storedRows = append(picks, at), append(storedRows, int32(row))
			}
		}
	}
	return f.fill(picks, stored, storedRows)
}

// fill copies the picked rows with their gaps filled. storedRows gives the row of stored that each one needs.
func (f *gapFiller) fill(picks []rows.Ref, stored rows.Batch, storedRows []int32) rows.Batch {
	filled := rows.Batch{Schema: f.schema, Len: len(picks)}
	sources := map[int][]rows.Ref{}
	for i, at := range picks {
		filled.Ops = append(filled.Ops, f.batches[at.Batch].Op(int(at.Row)))
		for _, g := range f.gapsOf(at) {
			if sources[g.Field] == nil {
				sources[g.Field] = slices.Clone(picks)
			}
			origin := f.origins[cell{at, g.Field}]
			if origin.Batch == storedRow {
				origin = rows.Ref{Batch: int32(len(f.batches)), Row: storedRows[i]}
			}
			sources[g.Field][i] = origin
		}
	}
	for c, field := range f.schema.Fields {
		arrays := make([]arrow.Array, len(f.batches), len(f.batches)+1)
		for b := range f.batches {
			arrays[b] = f.batches[b].Columns[c]
		}
		from := sources[field.ID]
		if from == nil {
			from = picks
		} else if storedRows != nil {
			arrays = append(arrays, stored.Column(field.ID))
		}
		filled.Columns = append(filled.Columns, rows.GatherColumn(field.Type, arrays, from))
	}
	return filled
}

// unfilled lists the rows that could not be written, in order.
func (f *gapFiller) unfilled(absent map[rows.Ref]bool) (all []unfilledRow) {
	isLast := map[rows.Ref]bool{}
	for _, at := range f.last {
		isLast[at] = true
	}
	listed := rows.Ref{Batch: noRow}
	for _, g := range f.gaps {
		if g.at == listed || absent[g.at] || !f.lacksValue(g) {
			continue
		}
		listed = g.at
		cause := g.record.afterLoss
		if cause == nil {
			cause = events.ErrNoStoredValue
		}
		all = append(all, unfilledRow{
			record: g.record, cause: fmt.Errorf("column %s: %w", f.schema.Fields[f.schema.Index(g.Field)].Name, cause),
			last:           isLast[g.at],
			deletesNothing: g.record.afterLoss == nil && events.IsSoftDelete(&f.batches[g.at.Batch], int(g.at.Row)),
		})
	}
	return all
}
