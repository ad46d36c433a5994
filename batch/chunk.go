package batch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// chunk is a run of one object's records on its way to the writer.
type chunk struct {
	batch rows.Batch
	// object is the source's address, and place says where a row of batch was in it.
	object string
	place  func(row int) (entry string, line int64)

	rejects []Reject
	// blank counts skipped records of nothing but delimiters.
	blank int
	// bytes is what the records count against a rate limit.
	bytes int64
	// text is the batch as a text writer prepared it.
	text text.Encoded
}

// numbered places rows by their number in the object, where there are no lines.
func numbered(before int64) func(int) (string, int64) {
	return func(row int) (string, int64) { return "", before + int64(row) + 1 }
}

// reject records faulty rows as dirty, each once, and removes them from next,
// which is the batch converted and takes its place.
func (c *chunk) reject(faults []text.Fault, next rows.Batch) {
	before, place := c.batch, c.place
	if c.batch = next; len(faults) == 0 {
		return
	}
	slices.SortStableFunc(faults, func(a, b text.Fault) int { return cmp.Compare(a.Row, b.Row) })
	faults = slices.CompactFunc(faults, func(a, b text.Fault) bool { return a.Row == b.Row })
	kept := make([]rows.Ref, 0, next.Len-len(faults))
	for row := range next.Len {
		if len(faults) == 0 || faults[0].Row != row {
			kept = append(kept, rows.Ref{Row: int32(row)})
			continue
		}
		entry, line := place(row)
		c.rejects = append(c.rejects, Reject{c.object, entry, line, faults[0].Reason, string(rows.AppendJSON(nil, &before, row))})
		faults = faults[1:]
	}
	c.batch = rows.Gather([]rows.Batch{next}, kept)
	c.place = func(row int) (string, int64) { return place(int(kept[row].Row)) }
}

// mapping makes the columns of one schema out of another's.
type mapping struct {
	to      *rows.Schema
	sources []columnSource // one for each field of to
	// required are the IDs of columns that need a value even if their field does not say so.
	required []int
}

type columnSource struct {
	// index is the position in the batch, or negative for a constant.
	index int
	// constant holds the one value of every row. Nil means null.
	constant arrow.Array
	options  text.CastOptions
}

// check says why batches of this schema can never be mapped.
func (m *mapping) check(from *rows.Schema) error {
	for i, source := range m.sources {
		if source.index < 0 {
			continue
		}
		have, want := from.Fields[source.index], m.to.Fields[i]
		if _, _, err := text.Cast(rows.Nulls(have.Type, 0), have.Type, want.Type, source.options); err != nil {
			return fmt.Errorf("column %q: %w", want.Name, err)
		}
	}
	return nil
}

// apply converts the chunk, and rejects the rows that do not fit.
func (m *mapping) apply(c *chunk) error {
	out := rows.Batch{Schema: m.to, Columns: make([]arrow.Array, len(m.sources)), Len: c.batch.Len}
	var all []text.Fault
	for i, source := range m.sources {
		var faults []text.Fault
		var err error
		want := m.to.Fields[i]
		switch {
		case source.index >= 0 && c.batch.Schema.Fields[source.index].Type.Equal(want.Type) && source.options.NullFormat == nil:
			out.Columns[i] = c.batch.Columns[source.index]
		case source.index >= 0:
			out.Columns[i], faults, err = text.Cast(c.batch.Columns[source.index], c.batch.Schema.Fields[source.index].Type, want.Type, source.options)
		case source.constant != nil:
			out.Columns[i] = rows.GatherColumn(want.Type, []arrow.Array{source.constant}, make([]rows.Ref, out.Len))
		default:
			out.Columns[i] = rows.Nulls(want.Type, out.Len)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", want.Name, err)
		}
		required := want.Required || slices.Contains(m.required, want.ID)
		for row := 0; required && out.Columns[i].NullN() > 0 && row < out.Len; row++ {
			if out.Columns[i].IsNull(row) {
				faults = append(faults, text.Fault{Row: row, Reason: "it is required, but null"})
			}
		}
		for _, fault := range faults {
			all = append(all, text.Fault{Row: fault.Row, Reason: fmt.Sprintf("column %q: %s", want.Name, fault.Reason)})
		}
	}
	c.reject(all, out)
	return nil
}

func batchesOf(chunks []*chunk) []rows.Batch {
	batches := make([]rows.Batch, len(chunks))
	for i, c := range chunks {
		batches[i] = c.batch
	}
	return batches
}
