package rows

import "github.com/apache/arrow-go/v18/arrow"

// Op says what a row does to its table.
type Op uint8

const (
	// Put appends the row or, in a keyed table, replaces the row with its key.
	Put Op = iota
	// Delete removes the row with this key. Its other columns are ignored.
	Delete
)

// Batch holds consecutive rows, in source order. Its arrays are immutable, start at
// offset 0 and belong to the garbage collector: nobody retains or releases them.
type Batch struct {
	Schema  *Schema
	Columns []arrow.Array // one per field of Schema
	// Ops has one entry per row, or is nil when every row is a Put.
	Ops []Op
	Len int
}

// Op returns the operation of one row.
func (b *Batch) Op(row int) Op {
	if b.Ops == nil {
		return Put
	}
	return b.Ops[row]
}

// Column returns the top-level column with this ID, or nil.
func (b *Batch) Column(id int) arrow.Array {
	if i := b.Schema.Index(id); i >= 0 {
		return b.Columns[i]
	}
	return nil
}

// Ref names one row among several batches.
type Ref struct{ Batch, Row int32 }
