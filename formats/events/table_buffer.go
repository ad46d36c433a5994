package events

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// tableBuffer collects one table's rows during a chunk. When the schema gains a column, the rows so far get nulls.
type tableBuffer struct {
	// table is nil between chunks.
	table   *Table
	options *Options
	// hasPaths says that the options may name members of nested values.
	hasPaths bool
	halted   bool

	// schema is the table's, or one that is being tried for the current record.
	schema *rows.Schema
	// shape is that of the rows which root expects.
	shape   *envelopes.Shape
	columns []columns.Column
	// root maps a row's members to columns.
	root      *binding
	plan      plan
	templates eventTemplates
	// width is the number of cells in a row of the schema.
	width int

	// pending describes the rows in columns. Its Offset is -1 until a record has contributed.
	pending Changes
	// nestedElements counts the structs in the rows' lists and maps. Each gets a null when a member is added.
	nestedElements int
	// deleteOffset is the last delete's Kafka offset, and deletePosition its position in the source's log.
	deleteOffset, deletePosition int64
	// lenAfterDelete is the number of rows just after that delete, or 0.
	lenAfterDelete int
}

// begin readies an empty buffer for a chunk.
func (t *tableBuffer) begin(table *Table) {
	t.table = table
	t.halted = false
	t.plan = plan{}
	t.deleteOffset = -1
	t.pending = Changes{Batch: rows.Batch{Ops: t.pending.Batch.Ops[:0]}, Offsets: t.pending.Offsets[:0], Offset: -1}
	t.bind(table.Schema, t.shape)
}

// bind fits the columns to a schema, which may be nil, and to the shape of the rows to come.
func (t *tableBuffer) bind(schema *rows.Schema, shape *envelopes.Shape) {
	if t.root != nil && schema == t.schema && shape == t.shape {
		return
	}
	var fields []rows.Field
	if schema != nil {
		fields = schema.Fields
	}
	t.schema = schema
	t.shape = shape
	t.columns = columns.Evolve(t.columns, fields, t.len())
	t.root = t.bindRoot(fields)
	t.width = rows.Width(fields)
}

// justDeleted reports whether the last row is a delete.
func (t *tableBuffer) justDeleted() bool { return t.len() > 0 && t.len() == t.lenAfterDelete }

func (t *tableBuffer) len() int { return len(t.pending.Offsets) }

// appendUnchanged writes a null into the current row, and lists the cell as one to be filled from an earlier row.
func (t *tableBuffer) appendUnchanged(s *slot, notNull bool) {
	s.column.AppendNull()
	cell := Cell{Row: int32(t.len()), Field: s.field.ID, NotNull: notNull}
	t.pending.Unchanged = append(t.pending.Unchanged, cell)
}

// rollBack keeps the first length rows. It also removes the cells of a row that was written in part.
func (t *tableBuffer) rollBack(length int) {
	for i := range t.columns {
		t.columns[i].Truncate(length)
	}
	if length < t.lenAfterDelete {
		t.lenAfterDelete = 0
	}
	p := &t.pending
	p.Offsets = p.Offsets[:length]
	p.Batch.Ops = p.Batch.Ops[:length]
	for len(p.Unchanged) > 0 && int(p.Unchanged[len(p.Unchanged)-1].Row) >= length {
		p.Unchanged = p.Unchanged[:len(p.Unchanged)-1]
	}
	for len(p.Unlocated) > 0 && int(p.Unlocated[len(p.Unlocated)-1]) >= length {
		p.Unlocated = p.Unlocated[:len(p.Unlocated)-1]
	}
}

// memoryBytes estimates the memory that the buffer holds.
func (t *tableBuffer) memoryBytes() int {
	const overhead, offsetAndOpBytes = 1024, 9
	size := overhead + offsetAndOpBytes*cap(t.pending.Offsets) + t.templates.size()
	for i := range t.columns {
		size += t.columns[i].Capacity()
	}
	return size
}

// flush moves a buffer's rows to the result.
func (d *Decoder) flush(t *tableBuffer) {
	done := t.pending
	if done.Offset >= 0 {
		done.Table = t.table
		done.Offsets = slices.Clone(done.Offsets)
		done.Batch = rows.Batch{Schema: t.schema, Len: t.len(), Columns: make([]arrow.Array, len(t.columns))}
		for i := range t.columns {
			done.Batch.Columns[i] = t.columns[i].Array(t.schema.Fields[i].Type)
		}
		if slices.Contains(t.pending.Batch.Ops, rows.Delete) {
			done.Batch.Ops = slices.Clone(t.pending.Batch.Ops)
		}
		d.result.Changes = append(d.result.Changes, done)
	}
	// The result owns these two slices.
	t.pending.Unchanged, t.pending.Unlocated = nil, nil
	t.nestedElements = 0
	t.rollBack(0)
	t.pending = Changes{Batch: rows.Batch{Ops: t.pending.Batch.Ops}, Offsets: t.pending.Offsets, Offset: -1}
}
