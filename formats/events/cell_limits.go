package events

// This file bounds the memory of decoded rows. Each row has a cell for every column, so in a very wide table a short
// record can take a thousand times its size.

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

// isFull reports whether the result should end before the current record. more is the cells that the record is about to
// add.
func (d *Decoder) isFull(t *tableBuffer, more int) bool {
	// A delete stays in one result with its tombstone, and with the insert that completes a key change.
	continuesDelete := t.justDeleted() && (d.event.Op == envelopes.Tombstone || d.event.Op == envelopes.Insert)
	// A result always has the chunk's first record, or the caller would make no progress.
	return d.index > 0 && d.cells > 0 && more > d.config.MaxCells-d.cells && !continuesDelete
}

// useSchema binds a buffer to a schema. New columns need nulls for the earlier rows, and it returns errFull if those
// would exceed Config.MaxCells.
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

// countElements adds the cells of a list or a map to d.listCells before they are written, and enforces maxRecordCells.
func (d *Decoder) countElements(s *slot, v jsonscan.Value) error {
	if s.width <= 2 {
		// Such elements take about as many cells as they have nodes, so the record's size bounds them.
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
