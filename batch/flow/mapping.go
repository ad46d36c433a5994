package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

// Mapping converts batches of one schema to another schema, column by column.
type Mapping struct {
	To *rows.Schema
	// Sources has an entry for each field of To.
	Sources []ColumnSource
	// Required are the IDs of the columns that need a value even if their field does not say so.
	Required []int
}

// ColumnSource says where a mapped column gets its values.
type ColumnSource struct {
	// Index is the position of a column in the batch, or negative for Constant.
	Index int
	// Constant holds the one value of every row. Nil means null.
	Constant arrow.Array
	Options  text.CastOptions
}

// Check fails if a column of from has a type that cannot be cast to its target's.
func (m *Mapping) Check(from *rows.Schema) error {
	for i, source := range m.Sources {
		if source.Index < 0 {
			continue
		}
		have := from.Fields[source.Index].Type
		want := m.To.Fields[i]
		if _, _, err := text.Cast(rows.Nulls(have, 0), have, want.Type, source.Options); err != nil {
			return fmt.Errorf("column %q: %w", want.Name, err)
		}
	}
	return nil
}

// Apply converts the chunk, and rejects the rows that do not fit.
func (m *Mapping) Apply(c *Chunk) error {
	mapped := rows.Batch{Schema: m.To, Columns: make([]arrow.Array, len(m.Sources)), Len: c.Batch.Len}
	var all []text.Fault
	for i, source := range m.Sources {
		field := m.To.Fields[i]
		column, faults, err := source.column(&c.Batch, field.Type)
		if err != nil {
			return fmt.Errorf("column %q: %w", field.Name, err)
		}
		if field.Required || slices.Contains(m.Required, field.ID) {
			faults = appendNullFaults(faults, column)
		}
		for _, fault := range faults {
			fault.Reason = fmt.Sprintf("column %q: %s", field.Name, fault.Reason)
			all = append(all, fault)
		}
		mapped.Columns[i] = column
	}
	c.Replace(mapped, all)
	return nil
}

// column returns the source's values for a batch, in the given type.
func (s ColumnSource) column(batch *rows.Batch, to rows.Type) (arrow.Array, []text.Fault, error) {
	switch {
	case s.Index >= 0:
		from := batch.Schema.Fields[s.Index].Type
		if from.Equal(to) && s.Options.NullFormat == nil {
			return batch.Columns[s.Index], nil, nil
		}
		return text.Cast(batch.Columns[s.Index], from, to, s.Options)
	case s.Constant != nil:
		return Repeat(s.Constant, to, batch.Len), nil, nil
	default:
		return rows.Nulls(to, batch.Len), nil, nil
	}
}

// appendNullFaults adds a fault for each null in a required column.
func appendNullFaults(faults []text.Fault, column arrow.Array) []text.Fault {
	if column.NullN() == 0 {
		return faults
	}
	for row := range column.Len() {
		if column.IsNull(row) {
			faults = append(faults, text.Fault{Row: row, Reason: "it is required, but null"})
		}
	}
	return faults
}

// Constant converts a literal from a script to an array of one row.
func Constant(spelling string, to rows.Type, options text.CastOptions) (arrow.Array, error) {
	column := columns.New([]rows.Field{{Type: StringType}})[0]
	column.AppendString(spelling)
	value, faults, err := text.Cast(column.Array(StringType), StringType, to, options)
	if len(faults) > 0 {
		err = errors.New(faults[0].Reason)
	}
	return value, err
}

// Repeat returns a column that has a Constant in each of count rows.
func Repeat(constant arrow.Array, t rows.Type, count int) arrow.Array {
	// The zero Ref picks the first row of the first array.
	return rows.GatherColumn(t, []arrow.Array{constant}, make([]rows.Ref, count))
}
