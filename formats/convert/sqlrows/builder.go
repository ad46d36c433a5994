package sqlrows

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// decoder appends one value that is not null. After an error the column may hold part of it.
type decoder func(to *columns.Column, value []byte) error

// Fault is a value that its column cannot hold.
type Fault struct {
	Row    int
	Reason string
}

// Builder collects rows, for one goroutine.
type Builder struct {
	sources  []Column
	schema   *rows.Schema
	decoders []decoder
	columns  []columns.Column
	faults   []Fault
	rows     int
	bytes    int64
}

// NewBuilder takes a schema of the columns' Fields.
func NewBuilder(sources []Column, schema *rows.Schema) *Builder {
	b := &Builder{sources: sources, schema: schema, columns: columns.New(schema.Fields)}
	for _, source := range sources {
		_, decode := source.typeAndDecoder()
		b.decoders = append(b.decoders, decode)
	}
	return b
}

// Add copies a row, in which nil is null. A value that cannot be held becomes null and a Fault.
func (b *Builder) Add(values [][]byte) {
	for i, value := range values {
		to := &b.columns[i]
		b.bytes += int64(8 + len(value))
		if value == nil {
			to.AppendNull()
		} else if err := b.decoders[i](to, value); err != nil {
			to.Truncate(b.rows)
			to.AppendNull()
			b.addFault(i, value, err)
		}
	}
	b.rows++
}

func (b *Builder) addFault(column int, value []byte, cause error) {
	source := b.sources[column]
	shown := fmt.Sprintf("%.200q", value)
	if source.Binary {
		shown = "the value"
	}
	reason := fmt.Sprintf("column %q: %s does not fit the type %v: %v",
		source.Name, shown, b.schema.Fields[column].Type, cause)
	b.faults = append(b.faults, Fault{b.rows, reason})
}

// Bytes estimates the memory of the rows so far.
func (b *Builder) Bytes() int64 { return b.bytes }

// Take returns the rows so far, and starts again.
func (b *Builder) Take() (rows.Batch, []Fault) {
	batch := rows.Batch{Schema: b.schema, Len: b.rows, Columns: make([]arrow.Array, len(b.columns))}
	faults := b.faults
	for i := range b.columns {
		batch.Columns[i] = b.columns[i].Array(b.schema.Fields[i].Type)
		b.columns[i].Truncate(0)
	}
	b.faults, b.rows, b.bytes = nil, 0, 0
	return batch, faults
}
