package admin

// This file decides whether a dead letter's row may still be applied, given the records that came after it.

import (
	"cmp"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// laterRecords is what the log shows of the changes since some dead letters. A table keeps no trace of a deleted row,
// so only the log can say what is newest.
type laterRecords struct {
	// byKey has an entry for the key of each letter's row.
	byKey     map[tableKey]*keyChanges
	truncates map[*replayTable]newestRecords
	// unknown has the records that are gone or cannot be read, and so may have changed any row.
	unknown newestRecords
}

type tableKey struct {
	table *replayTable
	key   lake.KeyHash
}

// keyChanges is the records that changed one key.
type keyChanges struct {
	// whole has the records that gave every column, or deleted the row. byColumn has, by ID, those that gave only some.
	whole    newestRecords
	byColumn map[int]newestRecords
	// moved has those that took the row's values to another key.
	moved newestRecords
}

func newKeyChanges() *keyChanges {
	return &keyChanges{whole: newestRecords{}, byColumn: map[int]newestRecords{}, moved: newestRecords{}}
}

// newestRecords holds the highest offset and timestamp, in each partition, of the records of some kind.
type newestRecords map[checkpoint.Partition]events.Record

func (n newestRecords) add(p checkpoint.Partition, offset, timestamp int64) {
	n[p] = events.Record{Offset: max(n[p].Offset, offset), Timestamp: max(n[p].Timestamp, timestamp)}
}

// anyAfter reports whether any of the records came after the letter. It orders by offset within the letter's
// partition, and by time across partitions.
func (n newestRecords) anyAfter(letter *Replayed) bool {
	for p, record := range n {
		if p == letter.From() && record.Offset > letter.Offset {
			return true
		}
		if p != letter.From() && record.Timestamp >= letter.Timestamp.UnixMilli() {
			return true
		}
	}
	return false
}

// judge says what becomes of a letter's row, which leaves out the unchanged cells. If later records have set only
// some of its columns, it is applied, and overwritten lists those columns, which are to keep their stored values. For
// the outcome Kept, judge also sets the letter's Outcome and Reason.
func (later *laterRecords) judge(
	table *replayTable, key lake.KeyHash, letter *Replayed, op rows.Op, unchanged []events.Cell,
) (outcome Outcome, overwritten []events.Cell) {
	changes := cmp.Or(later.byKey[tableKey{table, key}], &keyChanges{})
	switch {
	case later.truncates[table].anyAfter(letter):
		return Superseded, nil
	case changes.moved.anyAfter(letter):
		letter.keep("the row has another key since, under which it may lack this record's values; " +
			"have the source send the row again")
		return Kept, nil
	case changes.whole.anyAfter(letter):
		return Superseded, nil
	}

	schema := table.decoded.Schema
	var changedSince, hasNewestValue bool
	for _, field := range schema.Fields {
		given := !slices.ContainsFunc(unchanged, func(cell events.Cell) bool { return cell.Field == field.ID })
		if !changes.byColumn[field.ID].anyAfter(letter) {
			hasNewestValue = hasNewestValue || given
			continue
		}
		changedSince = true
		if given && !slices.Contains(schema.Key, field.ID) {
			overwritten = append(overwritten, events.Cell{Field: field.ID})
		}
	}
	switch {
	case changedSince && (!hasNewestValue || op == rows.Delete):
		return Superseded, nil
	case len(schema.Key) > 0 && later.unknown.anyAfter(letter):
		letter.keep("some later records are gone from Kafka or cannot be read, so the row may have a newer version; " +
			"have the source send the row again")
		return Kept, nil
	}
	return Applied, overwritten
}

// addRows records a run of later rows. timestamps is by offset.
func (later *laterRecords) addRows(
	table *replayTable, p checkpoint.Partition, run events.Changes, timestamps map[int64]int64,
) {
	keys := lake.HashKeys(nil, &run.Batch, run.Batch.Schema.Key)
	cells := run.Unchanged
	for row, key := range keys {
		offset := run.Offsets[row]
		var own []events.Cell
		own, cells = unchangedCells(cells, row)
		var unchanged []int
		for _, cell := range own {
			if !cell.Moved {
				unchanged = append(unchanged, cell.Field)
			} else if oldKey := later.byKey[tableKey{table, keys[row-1]}]; oldKey != nil {
				oldKey.moved.add(p, offset, timestamps[offset])
			}
		}
		if changes := later.byKey[tableKey{table, key}]; changes != nil {
			changes.add(run.Batch.Schema, unchanged, p, offset, timestamps[offset])
		}
	}
}

// add notes a record that gives all columns but the unchanged ones.
func (c *keyChanges) add(schema *rows.Schema, unchanged []int, p checkpoint.Partition, offset, timestamp int64) {
	if len(unchanged) == 0 {
		c.whole.add(p, offset, timestamp)
		return
	}
	for _, field := range schema.Fields {
		if slices.Contains(unchanged, field.ID) {
			continue
		}
		if c.byColumn[field.ID] == nil {
			c.byColumn[field.ID] = newestRecords{}
		}
		c.byColumn[field.ID].add(p, offset, timestamp)
	}
}
