package partial

// This file follows each key through a buffer, to find the row that each gap's value comes from.

import (
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// A value comes from a row of the buffer, from a row that is looked up in the table, or from noRow.
// A rows.Ref stands for all three. For the second kind its Batch is lookedUp, and its Row numbers the look-up.
const lookedUp = -2

var noRow = rows.Ref{Batch: -1}

func lookedUpRow(lookup int) rows.Ref { return rows.Ref{Batch: lookedUp, Row: int32(lookup)} }

// cell is one field of one row.
type cell struct {
	at    rows.Ref
	field int
}

// lookup is a row that must be found in the table.
type lookup struct {
	// keyAt is a row of the buffer that has its key.
	keyAt rows.Ref
	// needsLiveRow says that a row which is marked as deleted will not do.
	needsLiveRow bool
}

// trace is where the values of a buffer's gaps come from.
type trace struct {
	*Buffer
	schema       *rows.Schema
	marksDeletes bool
	// absent holds the deletes that have no row, which are left out.
	absent rowSet

	origins map[cell]rows.Ref
	lookups []lookup
	// lookupOf gives the look-up of each row that needs one.
	lookupOf map[rows.Ref]int
	// last has the last row of each key, and lastFillable the last whose gaps may all have a value.
	last, lastFillable map[lake.KeyHash]rows.Ref
}

// previousRow is the row that a key had before some row of the buffer replaced it.
type previousRow struct {
	// keyAt is that later row.
	keyAt rows.Ref
	// row is not known until a gap needs it, if the buffer has no earlier row with the key.
	row   rows.Ref
	known bool
}

func traceGaps(b *Buffer, to Target, absent, alreadyMoved rowSet) *trace {
	schema := to.Schema
	t := &trace{
		Buffer: b, schema: schema, marksDeletes: events.SoftDeleteColumn(schema) != 0, absent: absent,
		origins: make(map[cell]rows.Ref, len(b.gaps)), lookupOf: map[rows.Ref]int{},
		last: map[lake.KeyHash]rows.Ref{}, lastFillable: map[lake.KeyHash]rows.Ref{},
	}
	current := map[lake.KeyHash]rows.Ref{}
	gaps := b.gaps
	var keys []lake.KeyHash
	// A key change is a delete and then an insert, so the insert's values are in what the row before it replaced.
	var replacedBefore previousRow
	for i := range b.batches {
		keys = lake.HashKeys(keys[:0], &b.batches[i], schema.Key)
		for row, key := range keys {
			at := rows.Ref{Batch: int32(i), Row: int32(row)}
			replaced := previousRow{keyAt: at}
			replaced.row, replaced.known = current[key]
			if absent[at] || (!replaced.known && to.StaleKeys[key]) {
				replaced.row, replaced.known = noRow, true
			}

			fillable := true
			for ; len(gaps) > 0 && gaps[0].at == at; gaps = gaps[1:] {
				from := &replaced
				changedInBuffer := replaced.known && replaced.row.Batch != lookedUp
				if gaps[0].Moved && (!alreadyMoved[at] || changedInBuffer) {
					from = &replacedBefore
				}
				if t.traceGap(&gaps[0], from) == noRow {
					fillable = false
				}
			}
			replacedBefore = replaced
			if absent[at] {
				continue
			}

			current[key] = at
			if b.batches[i].Op(row) == rows.Delete {
				current[key] = noRow
			}
			t.last[key] = at
			if fillable {
				t.lastFillable[key] = at
			}
		}
	}
	return t
}

// traceGap records and returns the origin of a gap that keeps the value of a previous row.
func (t *trace) traceGap(g *gap, from *previousRow) rows.Ref {
	// A soft-deleted row that had the key is another row, whose values this one never had.
	needsLiveRow := t.marksDeletes && g.NotNull && !g.Moved
	if !from.known {
		from.row, from.known = lookedUpRow(len(t.lookups)), true
		t.lookups = append(t.lookups, lookup{keyAt: from.keyAt, needsLiveRow: needsLiveRow})
	}
	// The previous row may have a gap there itself.
	origin, isGapToo := t.origins[cell{from.row, g.Field}]
	if !isGapToo {
		origin = from.row
	}
	wronglyNull := g.NotNull && inBuffer(origin) && t.batches[origin.Batch].Column(g.Field).IsNull(int(origin.Row))
	wronglyDeleted := needsLiveRow && inBuffer(from.row) && t.isSoftDelete(from.row)
	if g.record.stale != nil || wronglyNull || wronglyDeleted {
		origin = noRow
	}
	t.origins[cell{g.at, g.Field}] = origin
	if origin.Batch == lookedUp {
		t.lookupOf[g.at] = int(origin.Row)
	}
	return origin
}

func inBuffer(origin rows.Ref) bool { return origin.Batch >= 0 }

func (b *Buffer) isSoftDelete(at rows.Ref) bool {
	return events.IsSoftDelete(&b.batches[at.Batch], int(at.Row))
}
