package files

import (
	"io"
	"iter"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/orc"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
)

// columnarFile is an open Parquet or ORC file.
type columnarFile struct {
	footer
	// parts counts the row groups of Parquet, or the stripes of ORC.
	parts    int
	partRows func(part int) int64
	// withNanos returns a reader that treats digits below a microsecond as the policies say.
	withNanos func(nanos.Policies) columnarReader
}

// footer is what a file's footer says about its columns.
type footer struct {
	rows int64
	// fields have no IDs, and a kind of 0 where the file has the null type.
	fields []rows.Field
	// holdsNanos says, by position, whether the column's type can store digits below a microsecond.
	holdsNanos []bool
	// microsOnly says that the program which wrote the file always leaves those digits at zero.
	microsOnly bool
	// durationUnits holds, by position, the unit of each column of durations.
	durationUnits map[int]string
	// transactional marks the events of a Hive ACID table.
	transactional bool
}

// columnarReader is what the readers of Parquet and ORC have in common.
type columnarReader interface {
	Schema() *rows.Schema
	Rows() int64
	HoldsNanos(position int) bool
	MicrosOnly() bool
	Read(part int, positions []int) iter.Seq2[rows.Batch, error]
}

func (c *columnarFormat) open(content io.ReaderAt, size int64) (*columnarFile, error) {
	if c.isORC {
		r, err := orc.Open(content, size)
		if err != nil {
			return nil, err
		}
		file := &columnarFile{footer: describe(r, nil), parts: r.Stripes(), partRows: r.StripeRows}
		file.transactional = r.Transactional()
		file.withNanos = func(p nanos.Policies) columnarReader { return r.WithZone(c.zone).WithNanos(p) }
		return file, nil
	}
	r, err := external.Open(content, size)
	if err != nil {
		return nil, err
	}
	file := &columnarFile{footer: describe(r, r.NullFields()), parts: r.RowGroups(), partRows: r.RowGroupRows}
	file.durationUnits = map[int]string{}
	for position := range file.fields {
		if unit := r.DurationUnit(position); unit != "" {
			file.durationUnits[position] = unit
		}
	}
	file.withNanos = func(p nanos.Policies) columnarReader { return r.WithZone(c.zone).WithNanos(p) }
	return file, nil
}

// describe reads a footer. nullIDs are the fields that have the null type.
func describe(r columnarReader, nullIDs map[int]bool) footer {
	f := footer{rows: r.Rows(), fields: comparableFields(r.Schema().Fields, nullIDs), microsOnly: r.MicrosOnly()}
	for position := range f.fields {
		f.holdsNanos = append(f.holdsNanos, r.HoldsNanos(position))
	}
	return f
}

// comparableFields copies fields without their IDs, which differ from file to file.
func comparableFields(fields []rows.Field, nullIDs map[int]bool) (copies []rows.Field) {
	for _, field := range fields {
		if nullIDs[field.ID] {
			field.Type = rows.Type{}
		}
		field.ID = 0
		field.Type.Fields = comparableFields(field.Type.Fields, nullIDs)
		copies = append(copies, field)
	}
	return copies
}
