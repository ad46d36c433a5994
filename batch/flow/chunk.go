package flow

import (
	"cmp"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// Chunk is some consecutive records of one object, table or query, on their way to the writer.
type Chunk struct {
	Batch rows.Batch
	// Object is the address of the file, or the name of the table or query.
	Object string
	// Locate returns the position in Object of a row of Batch, as Reject.Entry and Reject.Line.
	Locate func(row int) (entry string, line int64)

	// Rejects are the chunk's dirty rows, which Batch does not have.
	Rejects []Reject
	// Blank counts the records that were skipped for holding nothing but delimiters.
	Blank int
	// Bytes is the size of the records, for the rate limit.
	Bytes int64
	// Text is Batch as a text writer's Prepare has encoded it.
	Text text.Encoded
}

// NumberRows returns a Chunk.Locate for input without lines. before is the number of rows that precede the chunk.
func NumberRows(before int64) func(row int) (entry string, line int64) {
	return func(row int) (string, int64) { return "", before + int64(row) + 1 }
}

// Replace sets the chunk's batch to converted, which must have the same number of rows. Rows with a fault are left out
// and become rejects, which quote them as they were before the conversion. Replace reorders and overwrites faults.
func (c *Chunk) Replace(converted rows.Batch, faults []text.Fault) {
	original := c.Batch
	c.Batch = converted
	if len(faults) == 0 {
		return
	}
	// Only the first fault of each row counts.
	slices.SortStableFunc(faults, func(a, b text.Fault) int { return cmp.Compare(a.Row, b.Row) })
	faults = slices.CompactFunc(faults, func(a, b text.Fault) bool { return a.Row == b.Row })

	locate := c.Locate
	kept := make([]rows.Ref, 0, converted.Len-len(faults))
	for row := range converted.Len {
		if len(faults) == 0 || faults[0].Row != row {
			kept = append(kept, rows.Ref{Row: int32(row)})
			continue
		}
		entry, line := locate(row)
		record := string(rows.AppendJSON(nil, &original, row))
		c.Rejects = append(c.Rejects, Reject{c.Object, entry, line, faults[0].Reason, record})
		faults = faults[1:]
	}
	c.Batch = rows.Gather([]rows.Batch{converted}, kept)
	c.Locate = func(row int) (string, int64) { return locate(int(kept[row].Row)) }
}

// Reject moves the rows that have a fault from the batch to the rejects.
func (c *Chunk) Reject(faults []text.Fault) { c.Replace(c.Batch, faults) }

// Slice copies the rows from start up to end. The slice that starts at 0 takes the chunk's rejects and counts.
func (c *Chunk) Slice(start, end int) *Chunk {
	slice := &Chunk{Object: c.Object}
	if start == 0 {
		*slice = *c
	}
	picks := make([]rows.Ref, end-start)
	for i := range picks {
		picks[i].Row = int32(start + i)
	}
	locate := c.Locate
	slice.Batch = rows.Gather([]rows.Batch{c.Batch}, picks)
	slice.Locate = func(row int) (string, int64) { return locate(start + row) }
	return slice
}
