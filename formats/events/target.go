package events

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// target collects one table's rows. When the schema grows, the rows so far grow with it.
type target struct {
	table   *Table
	options *Options
	// hasPaths says that the options may name members of nested values.
	hasPaths bool
	halted   bool

	// schema is the table's, or one being tried for a record. root fills its columns from rows of shape.
	schema  *rows.Schema
	shape   *envelopes.Shape
	columns []columns.Column
	root    *binding
	plan    plan
	like    likeEvents
	// width is the number of cells in a row of the schema.
	width int

	run Changes
	// elements counts those of the run's lists and maps that have members of their own.
	elements int
	// deletedAt and deletedPosition place the last delete in Kafka and in the source's log.
	deletedAt, deletedPosition int64
	// deletedRows is the length of the run just after that delete, or 0.
	deletedRows int
}

func (t *target) begin(table *Table) {
	t.table, t.halted, t.plan, t.deletedAt = table, false, plan{}, -1
	t.run = Changes{Batch: rows.Batch{Ops: t.run.Batch.Ops[:0]}, Offsets: t.run.Offsets[:0], Offset: -1}
	t.use(table.Schema, t.shape)
}

// use fits the columns to a schema, which may be nil, and to the shape of the rows to come.
func (t *target) use(schema *rows.Schema, shape *envelopes.Shape) {
	if t.root != nil && schema == t.schema && shape == t.shape {
		return
	}
	var fields []rows.Field
	if schema != nil {
		fields = schema.Fields
	}
	t.schema, t.shape, t.columns = schema, shape, columns.Evolve(t.columns, fields, t.len())
	t.root, t.width = t.bindRoot(fields), rows.Width(fields)
}

// justDeleted reports whether the run's last row is a delete.
func (t *target) justDeleted() bool { return t.len() > 0 && t.len() == t.deletedRows }

func (t *target) len() int { return len(t.run.Offsets) }

func (t *target) rollBack(length int) {
	for i := range t.columns {
		t.columns[i].Truncate(length)
	}
	if length < t.deletedRows {
		t.deletedRows = 0
	}
	run := &t.run
	run.Offsets, run.Batch.Ops = run.Offsets[:length], run.Batch.Ops[:length]
	for len(run.Unchanged) > 0 && int(run.Unchanged[len(run.Unchanged)-1].Row) >= length {
		run.Unchanged = run.Unchanged[:len(run.Unchanged)-1]
	}
	for len(run.Unlocated) > 0 && int(run.Unlocated[len(run.Unlocated)-1]) >= length {
		run.Unlocated = run.Unlocated[:len(run.Unlocated)-1]
	}
}

func (t *target) capacity() int {
	size := 1024 + 9*cap(t.run.Offsets) + t.like.size()
	for i := range t.columns {
		size += t.columns[i].Capacity()
	}
	return size
}

// endRun adds what a target holds to the result, and empties it.
func (d *Decoder) endRun(t *target) {
	done := t.run
	if done.Offset >= 0 {
		done.Table, done.Offsets = t.table, slices.Clone(done.Offsets)
		done.Batch = rows.Batch{Schema: t.schema, Len: t.len(), Columns: make([]arrow.Array, len(t.columns))}
		for i := range t.columns {
			done.Batch.Columns[i] = t.columns[i].Array(t.schema.Fields[i].Type)
		}
		if slices.Contains(t.run.Batch.Ops, rows.Delete) {
			done.Batch.Ops = slices.Clone(t.run.Batch.Ops)
		}
		d.result.Changes = append(d.result.Changes, done)
	}
	t.run.Unchanged, t.run.Unlocated, t.elements = nil, nil, 0
	t.rollBack(0)
	t.run = Changes{Batch: rows.Batch{Ops: t.run.Batch.Ops}, Offsets: t.run.Offsets, Offset: -1}
}
