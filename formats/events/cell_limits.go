package events

// This file bounds the memory of decoded rows. Each row has a cell for every column, so records that each use a few
// of very many columns grow a thousandfold.

import (
	"errors"
	"fmt"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// maxRecordCells bounds the lists of one record, which cannot be decoded in parts.
const maxRecordCells = 8 << 20

// errFull ends a Decode before the current record.
var errFull = errors.New("the result has as many cells as it may")

// isFull reports whether the result should end before the current record, which needs so many more cells.
func (d *Decoder) isFull(t *tableBuffer, more int) bool {
	// A delete stays in one result with its tombstone, and with the insert that completes a key change.
	continuesDelete := t.justDeleted() && (d.event.Op == envelopes.Tombstone || d.event.Op == envelopes.Insert)
	return d.cells > 0 && more > d.config.MaxCells-d.cells && !continuesDelete
}

// useSchema binds a buffer to a schema, unless the nulls that its new columns need for earlier rows are too many.
func (d *Decoder) useSchema(t *tableBuffer, schema *rows.Schema) error {
	if schema != nil && schema != t.schema {
		nulls := (t.len() + t.nestedElements) * (rows.Width(schema.Fields) - t.width)
		if d.isFull(t, nulls) {
			return errFull
		}
		d.cells += nulls
	}
	t.bind(schema, d.event.Shape)
	return nil
}

// countElements charges a list or a map for its cells, before they are written.
func (d *Decoder) countElements(s *slot, v jsonscan.Value) error {
	if s.width <= 2 {
		// Such elements take about as many cells as they have nodes, so they cannot blow up.
		d.listCells += len(v)
		return nil
	}
	count := v.Len()
	d.lastRoute.buffer.nestedElements += count
	d.listCells += count * s.width
	if d.listCells > maxRecordCells {
		return fmt.Errorf("column %s: its %d elements of %d columns each are over the %d cells that a record may "+
			"have; declare it as json in columns.types", s.path, count, s.width, maxRecordCells)
	}
	return nil
}
