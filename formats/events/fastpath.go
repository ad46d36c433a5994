package events

// This file is the fast path for JSON, where most records differ from the one before only in their values. Once the
// general path has written a record, the text around its values becomes a template. The records that match it go
// into a grid, and are converted a column at a time, with no parsing, routing or planning.
//
// The fast path never rejects a record and never changes a schema. It stops before any record that might, so the
// result is the same with it and without it.

import (
	"bytes"
	"cmp"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

type fastPath struct {
	grid grid.Grid
	// template is that of plain rows. Debezium's are in tableBuffer.templates.
	template grid.Template
	// parser reads the cells that the grid cannot convert itself.
	parser jsonscan.Parser
	// rows has an entry for each row of the grid.
	rows []gridRow
}

type gridRow struct {
	record int // index in the chunk
	op     envelopes.Op
}

// lookahead caches what is known about the upcoming records, so that each is examined only once.
type lookahead struct {
	keyNames keyNamesCache
	// nextDelete caches the result of nextPossibleDelete.
	nextDelete int
}

// applyFastPath is called when the current record has become a row of t. It adds as many of the next records as it
// can, and leaves d.index at the last of them.
func (d *Decoder) applyFastPath(t *tableBuffer) {
	if !d.allowsFastPath(t) {
		return
	}
	all := d.chunk.Records
	d.chunk.Records = all[:d.fastPathEnd(t)]
	d.decodeSimilarRecords(t)
	d.chunk.Records = all
}

// allowsFastPath reports whether records like the current one need nothing more than their values copied.
func (d *Decoder) allowsFastPath(t *tableBuffer) bool {
	e := &d.event
	needsOldKey := len(t.plan.extraKeyColumns) > 0 && e.OldRowHasDefaults
	keyedByMetadata := slices.ContainsFunc(t.root.keys, func(s *slot) bool { return s.isMetadata })
	isUnwrappedDelete := e.Unwrapped && e.Op == envelopes.Delete
	return !d.rewritten && !needsOldKey && !keyedByMetadata && !isUnwrappedDelete && !t.plan.omitsShard()
}

// fastPathEnd returns the index of the first record that needs a check which only the general path makes.
func (d *Decoder) fastPathEnd(t *tableBuffer) int {
	records := d.chunk.Records
	next := d.index + 1
	rowsLeft := max(0, d.config.MaxCells-d.cells) / t.width
	end := next + min(len(records)-next, rowsLeft)
	if d.isChangeEvent(t) && t.options.Mode != ChangeLog {
		end = min(end, d.lookahead.keyNames.end)
	}
	if d.event.Unwrapped {
		end = min(end, d.nextPossibleDelete())
	}
	if stop := t.table.Stop; stop != nil {
		first, _ := slices.BinarySearchFunc(records, stop.Offset, func(r Record, offset int64) int {
			return cmp.Compare(r.Offset, offset)
		})
		end = min(end, first)
	}
	return max(end, next)
}

var notDeleted = []byte(`"` + envelopes.DeletedColumn + `":"false"`)

// nextPossibleDelete returns the index of the next unwrapped event that may be a delete.
func (d *Decoder) nextPossibleDelete() int {
	records := d.chunk.Records
	next := &d.lookahead.nextDelete
	if *next <= d.index {
		*next = d.index + 1
		for *next < len(records) && bytes.Contains(records[*next].Value, notDeleted) {
			*next++
		}
	}
	return *next
}

func (d *Decoder) decodeSimilarRecords(t *tableBuffer) {
	e := &d.event
	if !t.plan.valid || len(e.Rows) != 1 {
		return
	}
	switch {
	case d.config.Format == "json" && e.Shape == nil && d.fastPath.grid.ShouldTry():
		d.fastPath.template.Learn(d.record().Value, e.Rows[0].After)
		d.decodeGrids(t, d.fillGridWithRows)
	case d.config.Format == "debezium" && d.fastPath.grid.ShouldTry():
		d.decodeSimilarEvents(t)
	}
}

// decodeGrids fills and converts one grid after another, for as long as the records fit. It advances d.index.
func (d *Decoder) decodeGrids(t *tableBuffer, fill func(*tableBuffer)) {
	f := &d.fastPath
	members := t.root.lastMatches[:d.event.Rows[0].After.Len()]
	for d.index+1 < len(d.chunk.Records) {
		f.rows = f.rows[:0]
		fill(t)
		if f.grid.Len() > 0 {
			d.writeGrid(t.root, members)
		}
		// Deletes at the end go to the general path, which remembers them for the tombstone or insert that follows.
		for f.grid.Len() > 0 && f.rows[f.grid.Len()-1].op == envelopes.Delete {
			f.grid.EndBefore(f.grid.Len() - 1)
		}
		kept, more := f.grid.End()
		for _, row := range f.rows[:kept] {
			d.index = row.record
			if row.op == envelopes.Delete {
				d.endRow(t, rows.Delete)
			} else {
				d.endRow(t, rows.Put)
			}
		}
		// Some columns may have cells of rows that a later column refused.
		t.rollBack(t.len())
		if !more {
			return
		}
	}
}

// fillGridWithRows adds plain JSON rows, until one does not match the template.
func (d *Decoder) fillGridWithRows(*tableBuffer) {
	f := &d.fastPath
	f.grid.BeginJSON(&f.template)
	for i := d.index + 1; i < len(d.chunk.Records); i++ {
		r := &d.chunk.Records[i]
		if len(r.Key)+len(r.Value) > d.config.MaxRecordBytes || !f.grid.AddJSON(&f.template, r.Value) {
			break
		}
		f.rows = append(f.rows, gridRow{i, envelopes.Insert})
	}
	f.markPlaceholders()
}

// markPlaceholders keeps the grid from storing a placeholder as ordinary text.
func (f *fastPath) markPlaceholders() {
	for _, text := range envelopes.PlainPlaceholders() {
		f.grid.MarkUnusual(text)
	}
}

// writeGrid appends the grid's rows to the columns. members has an entry for each field of the grid.
func (d *Decoder) writeGrid(root *binding, members []memberMatch) {
	g := &d.fastPath.grid
	for field := range members {
		m := &members[field]
		fallback := func(cell []byte) bool { return d.writeCell(m, cell) }
		switch s := m.slot; {
		case s == nil:
			g.Append(nil, 0, field, fallback)
		case s.passThrough == jsonscan.Null:
			g.Append(s.column, 0, field, fallback)
		default:
			g.Append(s.column, s.field.Type.Kind, field, fallback)
		}
	}
	d.fillOtherGridColumns(root)
}

// fillOtherGridColumns writes the metadata columns, and nulls for the columns that the rows have no member for.
func (d *Decoder) fillOtherGridColumns(root *binding) {
	current := d.index
	for i := range root.slots {
		s := &root.slots[i]
		if s.filledIn == root.generation {
			continue
		}
		for _, row := range d.fastPath.rows[:d.fastPath.grid.Len()] {
			d.index = row.record // for writeMetadata
			if s.isMetadata && row.op != envelopes.Delete {
				d.writeMetadata(s, row.op)
			} else {
				s.column.AppendNull()
			}
		}
	}
	d.index = current
}

// writeCell converts a cell that the grid cannot. It reports false if the record needs the general path.
func (d *Decoder) writeCell(m *memberMatch, cell []byte) bool {
	v, err := d.fastPath.parser.ParseMember(cell)
	switch {
	case err != nil || (d.traits.Placeholders && envelopes.IsPlaceholder(v)):
		return false
	case m.slot == nil:
		return m.dropped || (!m.declared && v.Kind() == jsonscan.Null)
	}
	d.schemaChanges = d.schemaChanges[:0]
	return d.write(m.slot, v) == nil && len(d.schemaChanges) == 0
}
