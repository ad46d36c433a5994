package decode

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

const (
	// BatchRows and BatchBytes are the usual limits of a batch. The bytes are approximate, and one row may exceed them.
	BatchRows  = 8192
	BatchBytes = 4 << 20
	// MinEntryBytes is what even a null is taken to need in a batch.
	MinEntryBytes = 8
	// memoryPerStoredByte is added to Options.BaseMemoryBytes for each byte that the row group has in the file.
	memoryPerStoredByte = 16
)

// Selection says which columns to read, and as what.
type Selection struct {
	// Columns are distinct members of File.Fields.
	Columns []*Field
	// Schema is that of the batches. Its fields go with Columns, and are nested in the same way.
	Schema *rows.Schema
	// Converter returns a new converter for a leaf, or nil if the leaf needs no conversion.
	Converter func(leaf *Field) Converter
	// MaxRows bounds a batch, and must be positive.
	MaxRows int
}

// Read yields the rows of one row group. It fetches only the selected columns. An error ends the sequence.
func (f *File) Read(rowGroup int, selection Selection) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		s, err := f.newScan(rowGroup, selection)
		for err == nil && s.doneRows < s.totalRows {
			var batch rows.Batch
			batch, err = s.nextBatch()
			if err == nil && !yield(batch, nil) {
				return
			}
		}
		if err != nil {
			yield(rows.Batch{}, fmt.Errorf("row group %d of the Parquet file: %w", rowGroup, err))
		}
	}
}

// scan is one pass over some columns of a row group.
type scan struct {
	Selection
	// leaves are those of all the selected columns, in their order.
	leaves              []scannedLeaf
	doneRows, totalRows int64
	maxRowBytes         int
	// expectedRowBytes is the usual size of the previous batch's rows, without any very large one.
	expectedRowBytes int
	assembler        assembler
}

type scannedLeaf struct {
	column
	// top is the top-level column that the leaf belongs to.
	top     *Field
	convert Converter
	// batch is the leaf's part of the batch that is being made.
	batch entries
}

func (f *File) newScan(rowGroup int, selection Selection) (*scan, error) {
	if rowGroup < 0 || rowGroup >= len(f.RowGroups) {
		return nil, fmt.Errorf("there are %d row groups", len(f.RowGroups))
	}
	chunks, err := f.readChunks(f.RowGroups[rowGroup])
	if err != nil {
		return nil, err
	}
	s := &scan{Selection: selection, totalRows: f.RowGroups[rowGroup].Rows, maxRowBytes: f.options.MaxRowBytes}
	var wanted []chunk
	for _, top := range selection.Columns {
		for _, c := range chunks[top.FirstLeaf:top.EndLeaf] {
			if err := c.check(f.source.size); err != nil {
				return nil, fmt.Errorf("column %q: %w", top.Name, err)
			}
			wanted = append(wanted, c)
		}
	}
	groupBytes := storedBytes(chunks, f.source.size)
	sources := slices.Repeat([]source{f.source}, len(wanted))
	if groupBytes <= f.options.WholeGroupBytes {
		sources, err = f.fetchWhole(wanted)
		if err != nil {
			return nil, err
		}
	}
	shared := &memory{left: f.options.BaseMemoryBytes + memoryPerStoredByte*groupBytes}
	s.leaves = make([]scannedLeaf, 0, len(wanted))
	for _, top := range selection.Columns {
		for _, leaf := range f.Leaves[top.FirstLeaf:top.EndLeaf] {
			i := len(s.leaves)
			c := f.newColumn(leaf, wanted[i], sources[i], shared)
			s.leaves = append(s.leaves, scannedLeaf{column: c, top: top, convert: selection.Converter(leaf)})
			s.expectedRowBytes += c.entryBytes
		}
	}
	return s, nil
}

func (f *File) newColumn(leaf *Field, of chunk, from source, m *memory) column {
	in := from.stream(of.span(f.source.size), f.options.WindowBytes, m, errShortColumn)
	c := column{
		leaf:        leaf,
		pages:       pageReader{leaf: leaf, codec: of.codec, in: in, memory: m, entries: of.entries},
		entryBytes:  max(MinEntryBytes, leaf.width()),
		maxRowBytes: f.options.MaxRowBytes,
	}
	c.decoded.values.Reset(leaf.width())
	return c
}

func (s *scan) nextBatch() (rows.Batch, error) {
	count, err := s.decodeRows()
	if err != nil {
		return rows.Batch{}, err
	}
	batch := rows.Batch{Schema: s.Schema, Columns: make([]arrow.Array, len(s.Columns)), Len: count}
	for i := range s.leaves {
		s.leaves[i].batch = s.leaves[i].head(count)
	}
	leaves := s.leaves
	for i, top := range s.Columns {
		data, err := s.assembler.array(top, s.Schema.Fields[i].Type.Arrow(), leaves)
		if err != nil {
			return rows.Batch{}, s.withPlace(err, top, 0)
		}
		batch.Columns[i] = array.MakeFromData(data)
		leaves = leaves[top.EndLeaf-top.FirstLeaf:]
	}
	for i := range s.leaves {
		s.leaves[i].dropHead(s.leaves[i].batch, count)
		s.leaves[i].batch = entries{}
	}
	s.doneRows += int64(count)
	if s.doneRows == s.totalRows {
		err = s.checkExhausted()
		s.leaves = nil // frees the buffers while the caller still works on the last batch
	}
	return batch, err
}

// decodeRows fills the leaves one after another, and returns how many rows they all have.
//
// The size of the rows shows only as they are decoded, so each leaf may lower the count for the leaves after it.
// Those before it keep their surplus for the next batch.
func (s *scan) decodeRows() (int, error) {
	count := int(min(s.totalRows-s.doneRows, int64(s.MaxRows), int64(rowsPerBatch(s.expectedRowBytes))))
	// usualRowBytes excludes what a leaf holds beyond BatchBytes. That is one large row, which says little of others.
	rowBytes, usualRowBytes := 0, 0
	for i := range s.leaves {
		leaf := &s.leaves[i]
		if err := leaf.fill(count); err != nil {
			return 0, s.withPlace(err, leaf.top, leaf.rows())
		}
		rowBytes += leaf.size() / leaf.rowStarts
		if rowBytes > s.maxRowBytes {
			return 0, s.withPlace(errHugeRow(s.maxRowBytes), leaf.top, 0)
		}
		usualRowBytes += min(leaf.size(), BatchBytes) / leaf.rowStarts
		count = min(count, leaf.rows(), rowsPerBatch(usualRowBytes))
	}
	s.expectedRowBytes = usualRowBytes
	return count, nil
}

func rowsPerBatch(rowBytes int) int { return max(BatchBytes/max(rowBytes, 1), 1) }

// withPlace names the column and row of a failure. row counts from the batch's start, unless err has its own.
func (s *scan) withPlace(err error, top *Field, row int) error {
	if inRow, ok := errors.AsType[*rowError](err); ok {
		row = inRow.row
	}
	return fmt.Errorf("row %d, column %q: %w", s.doneRows+int64(row)+1, top.Name, err)
}

// checkExhausted fails if a leaf has entries beyond the last row.
func (s *scan) checkExhausted() error {
	for i := range s.leaves {
		leaf := &s.leaves[i]
		if leaf.decoded.count > 0 || !leaf.isExhausted() {
			return fmt.Errorf("column %q: it has more rows than the footer counts", leaf.leaf.Primitive.Path())
		}
	}
	return nil
}
